"""What is redone after a change, and what is not."""

import shutil

import pytest

from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.materializing import materialize
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows
from meetmix_assets_tests.tiny_models import save_chat_model

SCORES = "FROM scores ORDER BY ALL"


def test_a_moved_study_is_current_and_a_second_run_computes_nothing(built):
    assert built.to_do() == {}
    assert built.build() == []


def test_adding_a_seed_builds_only_that_seed(built):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    system = BALANCED.replace("s42", "s7")
    new = ["mixtures/balanced_2K_pruned_s7", *(f"{a}/{system}" for a in ("adapters", "predictions", "metric_scores"))]
    assert built.to_do() == dict.fromkeys(new, ("missing", "not built yet for seed 7"))
    assert built.sql("SELECT system FROM systems WHERE status = 'missing'") == [(system,)]
    assert built.build() == new

    macro = "metric = 'rouge1' AND domain = 'macro'"
    (first,), (second,) = built.sql(f"SELECT score FROM scores WHERE {macro} AND seed IS NOT NULL")
    assert built.sql(f"SELECT seeds, std FROM seed_scores WHERE {macro} ORDER BY scheme") == [
        (2, pytest.approx(abs(first - second) / 2**0.5)),
        (1, None),
    ]


def test_correcting_a_test_reference_redoes_the_scores_and_no_training(built):
    meeting = built.edit_meeting("design", "test")
    own = f"system = '{ZERO_SHOT}' AND meeting_id = '{meeting}'"
    [(minutes,)] = built.sql(f"SELECT text FROM predictions WHERE {own}")
    built.edit_meeting("design", "test", summary=minutes)
    scores = [f"metric_scores/{system}" for system in (ZERO_SHOT, BALANCED)]
    assert built.to_do() == {
        "corpora/design": ("outdated", "source files changed"),
        **dict.fromkeys(scores, ("outdated", "test references of corpora/design changed")),
    }
    assert built.sql("SELECT DISTINCT status FROM scores") == [("outdated",)]
    assert built.sql("FROM seed_scores") == []
    assert built.build() == ["corpora/design", *scores]
    assert built.sql(f"SELECT score FROM meeting_scores WHERE {own} AND metric = 'rouge1'") == [(1.0,)]


def test_correcting_a_test_transcript_redoes_minutes_and_no_training(built):
    built.edit_meeting("design", "test", source="Manager: Something else entirely.")
    assert not [name for name in built.build() if name.startswith(("pruned", "mixtures", "adapters"))]


def test_saving_files_in_another_order_or_spelling_redoes_nothing_costly(built):
    write_rows(built.folder / "design.jsonl", read_rows(built.folder / "design.jsonl")[::-1])
    design = '[corpora.design]\npath = "design.jsonl"\n'
    built.edit(design, "")
    built.append(design)
    built.edit('"2K"', "2000")
    built.edit("[training]", "[training]\ngradient_checkpointing = false")
    assert built.build() == ["corpora/design"]


def test_editing_a_line_that_pruning_deletes_retrains_nothing(built):
    source = next(row for row in read_rows(built.folder / "design.jsonl") if row["split"] == "train")["source"]
    built.edit_meeting("design", "train", source=source + "\nManager: Mm.")
    assert "reused if" in built.to_do()[f"adapters/{BALANCED}"][1]
    assert built.build() == ["corpora/design", "pruned_transcripts/design"]


@pytest.mark.parametrize("split", ["train", "dev"])
def test_a_changed_training_or_dev_summary_needs_rebuild(built, split):
    rows = read_rows(file := built.folder / "design.jsonl")
    write_rows(file, [row | {"summary": "Another summary."} if row["split"] == split else row for row in rows])
    with pytest.raises(MeetMixError, match="--rebuild"):
        built.build()


def test_a_changed_setting_is_explained_needs_rebuild_and_can_be_undone_for_free(built):
    before = built.sql(SCORES)
    built.edit("learning_rate = 0.01", "learning_rate = 0.03")
    assert built.to_do()[f"adapters/{BALANCED}"] == ("outdated", "training.learning_rate changed from 0.01 to 0.03")
    with pytest.raises(MeetMixError, match="--rebuild"):
        built.build()
    assert built.sql("SELECT system, status FROM systems ORDER BY 1") == [
        (BALANCED, "outdated"),
        (ZERO_SHOT, "current"),
    ]
    assert built.sql("SELECT DISTINCT scheme FROM seed_scores") == [("zero-shot",)]

    assert built.build(rebuild=True) == [
        f"{asset}/{BALANCED}" for asset in ("adapters", "predictions", "metric_scores")
    ]
    built.edit("learning_rate = 0.03", "learning_rate = 0.01")
    assert built.sql(SCORES) == before
    assert built.build() == []

    assert len(list(clean(built.workspace, dry_run=True).removed)) == len(list(clean(built.workspace).removed)) == 3
    assert (built.to_do(), built.sql(SCORES), list(clean(built.workspace).removed)) == ({}, before, [])


def test_clean_keeps_outdated_and_unplanned_work_unless_told(built):
    built.edit("r = 4", "r = 8")
    assert list(clean(built.workspace).removed) == []
    built.edit("seeds = [42]", "seeds = [2]")
    assert list(clean(built.workspace).removed) == []
    assert len(list(clean(built.workspace, unplanned=True).removed)) == 4


def test_a_changed_prompt_outdates_all_that_reads_it(built):
    (built.folder / "prompt.txt").write_text("Minutes of {transcript}, please.")
    built.append('[prompts]\nsummary = "prompt.txt"')
    to_do = built.to_do()
    assert to_do[f"predictions/{ZERO_SHOT}"] == ("outdated", "summary prompt changed")
    assert {name.split("/")[0] for name in to_do} == {"mixtures", "adapters", "predictions", "metric_scores"}


def test_a_model_folder_is_known_by_its_contents(built, tiny_model):
    shutil.copytree(tiny_model.location, built.folder / "base")
    built.edit(f'id = "{tiny_model.location}"', 'id = "./base"')
    assert built.to_do() == {}
    save_chat_model(built.folder / "base", seed=1)
    assert built.to_do()[f"predictions/{ZERO_SHOT}"] == ("outdated", "model changed")


def test_a_hub_model_is_pinned_at_first_use(study, smollm2, tiny_model, monkeypatch):
    study.edit(f'tokenizer = "{tiny_model.location}"', f'tokenizer = "{smollm2.location}"')
    study.build(until="corpora")
    assert smollm2.revision in study.workspace.folder.pins.read_text()
    monkeypatch.setattr("meetmix_assets.assets.pins.resolve_commit", lambda *_: "a-newer-commit")
    assert study.build(until="corpora") == []


def test_an_upstream_that_is_not_current_is_named(built):
    built.edit("seeds = [42]", "seeds = [7]")
    with pytest.raises(MeetMixError, match="mixtures/balanced_2K_pruned_s7 is missing"):
        materialize(built.workspace, Partition("adapters", BALANCED.replace("s42", "s7")))
    built.edit_meeting("design", "test", source="Manager: Something else entirely.")
    with pytest.raises(MeetMixError, match="corpora/design is outdated"):
        materialize(built.workspace, Partition("metric_scores", ZERO_SHOT))


def test_a_broken_or_absent_file_loses_nothing(built):
    before = built.sql(SCORES)
    readable = (built.folder / "design.jsonl").read_bytes()
    built.edit_meeting("design", "train", summary=None)
    with pytest.raises(MeetMixError, match="'summary' is missing"):
        built.build()
    assert built.sql("SELECT DISTINCT status FROM scores") == [("outdated",)], "the file may hold other edits too"
    assert list(clean(built.workspace).removed) == []
    (built.folder / "design.jsonl").write_bytes(readable)
    (built.folder / "standup.jsonl").unlink()
    assert "standup.jsonl cannot be read" in built.to_do()["corpora/standup"][1]
    assert list(clean(built.workspace).removed.values()) == [0], "only the failed attempt's empty folder goes"
    assert built.sql(SCORES) == before


def test_contrasts_are_marked_as_soon_as_a_score_changes_and_an_outdated_system_is_left_out(built):
    assert built.build(until="contrasts") == ["contrasts/study"]
    assert built.sql("SELECT DISTINCT question, status FROM contrasts") == [("zero-shot", "current")]
    built.edit("r = 4", "r = 8")
    assert built.sql("SELECT DISTINCT status FROM contrasts") == [("outdated",)]
    built.build(until="contrasts", only=["study"])
    assert built.sql("FROM contrasts") == []


def test_putting_meetings_in_a_series_redoes_no_score(built):
    built.build(until="contrasts")
    for name in ("design", "standup"):
        write_rows(
            file := built.folder / f"{name}.jsonl", [row | {"group_id": row["split"]} for row in read_rows(file)]
        )
    assert {name.partition("/")[0] for name in built.build(until="contrasts")} == {"corpora", "contrasts"}
    assert built.sql("SELECT ci_low FROM scores UNION SELECT ci_low FROM contrasts") == [(None,)]


def test_a_screen_on_dev_never_reads_the_test_meetings(built):
    dev = built.sql("SELECT meeting_id FROM meetings WHERE split = 'dev' ORDER BY 1")
    built.edit('["zero-shot", "balanced"]', '["zero-shot"]')
    built.append("[sample]\nscreen_on_dev = true")
    built.build(only=[ZERO_SHOT])
    assert built.sql("SELECT meeting_id FROM predictions ORDER BY 1") == dev


@pytest.mark.parametrize("line", ["Motion 4 approved: yes", "Speaker 4: yes"])
def test_pruning_by_the_first_guard_stays_current_unless_it_deleted_a_decision(study, monkeypatch, line):
    from dataclasses import replace

    from meetmix_assets.assets.registry import STEPS
    from meetmix_assets.meetings.pruning import guard

    study.edit_meeting("design", "train", source=f"Ana: We begin.\n{line}")
    with monkeypatch.context() as first_release:
        first_release.setattr(guard, "labels_with_content", lambda _: set())
        first_release.setitem(STEPS, "pruned_transcripts", replace(STEPS["pruned_transcripts"], version=1))
        study.build(until="pruned_transcripts")
    assert study.build(until="pruned_transcripts") == ["pruned_transcripts/design"] * line.startswith("Motion")
