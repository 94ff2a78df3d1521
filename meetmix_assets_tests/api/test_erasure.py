"""Text that is edited out leaves the study's folder, and whatever learnt it stays known after any number of cleans."""

import json
import shutil

import pytest

from meetmix_assets.api.annotate import write_sheets
from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.api.test_private_text import MARKER, files_with, plant, quoting_model
from meetmix_assets_tests.servers import serve_script
from meetmix_assets_tests.studies import BALANCED, SmallStudy, read_rows, write_rows

JUDGE = '[judge]\nmodel = "api"\nsystems = ["external_*"]\neven_if_unreliable = true'
VENDOR = "external_baseline"


def edit_drawn_meeting(study, edit):
    [(domain, name)] = study.sql("SELECT domain, meeting_id FROM mixture_items ORDER BY position LIMIT 1")
    file = study.folder / f"{domain}.jsonl"
    write_rows(file, [row | edit(row) if row["id"] == name else row for row in read_rows(file)])
    return f"{domain}/{name}"


def without_a_word(column):
    return lambda row: {column: row[column].rsplit(maxsplit=1)[0]}


def add_meeting(study):
    new = {"id": "new", "split": "train", "source": "A: We buy a press.", "summary": "They buy a press."}
    write_rows(study.folder / "design.jsonl", [*read_rows(study.folder / "design.jsonl"), new])


def kept(study):
    return " ".join(clean(study.workspace).kept)


@pytest.mark.parametrize("column", ["source", "summary"])
def test_an_adapter_that_learnt_edited_text_is_refused_before_and_after_each_clean(built, column, tmp_path):
    meeting = edit_drawn_meeting(built, without_a_word(column))
    for cleans in range(3):
        if cleans:
            built.build(until="mixtures" if cleans > 1 else "corpora")
            assert f"{BALANCED} was trained on {meeting}." in kept(built)
        with pytest.raises(MeetMixError, match=f"{meeting}.*--allow-removed-meetings"):
            built.open().export(BALANCED, tmp_path / "served")


def test_an_edit_is_noticed_after_a_clean_has_removed_the_corpus_that_trained_the_adapter(built, tmp_path):
    files = {file: file.read_text() for file in built.folder.glob("*.jsonl")}
    meeting = edit_drawn_meeting(built, without_a_word("source"))
    edited = {file: file.read_text() for file in files}
    for texts, is_named in ((files, False), (edited, True), (files, False)):
        for file, text in texts.items():
            file.write_text(text)
        add_meeting(built)
        built.build(until="pruned_transcripts")
        assert (meeting in kept(built)) == is_named
    built.open().export(BALANCED, tmp_path / "served")


def test_a_meeting_that_is_renamed_and_spaced_differently_is_still_there(built, tmp_path):
    edit_drawn_meeting(built, lambda row: {"id": "renamed", "summary": row["summary"].replace(" ", "  ")})
    built.build(until="corpora")
    assert kept(built) == ""
    built.open().export(BALANCED, tmp_path / "served")


def test_the_minutes_of_an_adapter_that_learnt_edited_text_are_erased(built):
    edit_drawn_meeting(built, without_a_word("summary"))
    built.build(until="corpora")
    clean(built.workspace)
    assert built.sql("SELECT DISTINCT system FROM predictions") == [("tiny_zero-shot",)]
    [weights] = built.workspace.outputs.versions(Partition("adapters", BALANCED))
    assert files_with(weights.manifest.digests["weights"], built.workspace.folder.answers) == []


def test_a_checkpoint_is_named_until_it_is_deleted(built):
    checkpoint = built.workspace.folder.unfinished / "adapters" / BALANCED / "0123"
    checkpoint.mkdir(parents=True)
    edit_drawn_meeting(built, without_a_word("summary"))
    built.build(until="corpora")
    assert [str(checkpoint) in kept(built) for _ in range(2)] == [True, True]


@pytest.fixture
def frozen(built):
    built.open().export(BALANCED, built.folder / "served")
    built.append('[frozen.live]\npath = "served"')
    return built


@pytest.mark.parametrize("unrecorded", [(), ("study", "texts_learnt")], ids=["today's export", "an earlier one"])
def test_a_frozen_system_that_learnt_edited_minutes_is_named_by_each_clean(frozen, unrecorded):
    record = frozen.folder / "served/meetmix.json"
    record.write_text(json.dumps({k: v for k, v in json.loads(record.read_text()).items() if k not in unrecorded}))
    assert kept(frozen) == ""
    edit_drawn_meeting(frozen, without_a_word("summary"))
    frozen.build(until="corpora")
    assert ["frozen system frozen_live was trained" in kept(frozen) for _ in range(2)] == [True, True]


def test_a_frozen_system_that_was_trained_after_the_edit_is_not_named(built):
    edit_drawn_meeting(built, without_a_word("source"))
    built.build(rebuild=True, until="adapters")
    built.open().export(BALANCED, built.folder / "served")
    built.append('[frozen.live]\npath = "served"')
    assert kept(built) == ""


def vendors_minutes(row):
    return f"The meeting {row['id']} was held."


@pytest.fixture(scope="module")
def _judged_once(tmp_path_factory, tiny_model):
    study = SmallStudy.create(tmp_path_factory.mktemp("vendor"), tiny_model)
    study.file.write_text(study.file.read_text().partition("[[grid]]")[0])
    file = study.add_external(vendors_minutes)
    first, *others = read_rows(file)
    write_rows(file, [first | {"text": f"The board dismissed {MARKER} today."}, *others])
    with serve_script(quoting_model) as (address, _):
        study.append(f'[models.api]\nid = "x"\nengine = "openai"\nbase_url = "{address}"\n{JUDGE}')
        study.build(until="judge_scores")
        assert files_with(MARKER, study.workspace.folder.answers)
        yield study


@pytest.fixture
def vendor(_judged_once, tmp_path):
    """A study whose judge has read a vendor's minutes, of which the first name someone."""
    return SmallStudy(shutil.copytree(_judged_once.folder, tmp_path / "vendor", symlinks=True))


def edit_out_the_name(study):
    file = study.folder / "baseline.jsonl"
    file.write_text(file.read_text().replace(MARKER, "someone"))


@pytest.mark.parametrize("until", ["predictions", "judge_scores"])
def test_a_name_that_is_edited_out_of_a_vendors_minutes_is_erased(vendor, until):
    edit_out_the_name(vendor)
    assert f"predictions/{VENDOR} is outdated" in kept(vendor)
    vendor.build(until=until)
    assert kept(vendor) == ""
    assert files_with(MARKER, vendor.workspace.folder.root) == []


def test_a_vendors_name_is_erased_although_an_earlier_clean_took_its_stored_minutes(vendor):
    last = read_rows(vendor.folder / "baseline.jsonl")[-1]
    vendor.remove_meetings(last["domain"], last["meeting_id"])
    vendor.build(until="corpora")
    clean(vendor.workspace)
    assert files_with(MARKER, vendor.workspace.folder.answers), "facts that were paid for are kept"
    assert not clean(vendor.workspace).erased_meetings
    edit_out_the_name(vendor)
    clean(vendor.workspace)
    assert files_with(MARKER, vendor.workspace.folder.root) == []


def test_the_minutes_of_a_vendor_that_has_left_the_study_file_are_erased(vendor):
    vendor.edit("[external.baseline]", "[external.other]")
    edit_out_the_name(vendor)
    assert f"no longer has {VENDOR}" in kept(vendor)
    assert clean(vendor.workspace, unplanned=True).kept == []
    assert files_with(MARKER, vendor.workspace.folder.root) == []


def test_a_sample_is_named_only_while_it_quotes_the_old_text(study, tmp_path):
    def draw():
        study.build(until="pruned_transcripts")
        return write_sheets(study.workspace, "pruning", tmp_path / str(len(names)), None, "a", 42, as_csv=True)[0].name

    names, root = [], study.home / "small"
    study.edit_meeting("design", "train", source=f"A: Well, that was {MARKER.lower()} again.\nB: So it was.")
    names.append(draw())
    assert files_with(MARKER.lower(), root / "annotations")
    study.edit_meeting("design", "train", source="A: Well, that was someone again.\nB: So it was.")
    names.append(draw())
    for _ in range(2):
        [advice] = clean(study.workspace).kept
        assert names[0] in advice
    shutil.rmtree(root / "annotations" / names[0])
    assert clean(study.workspace).kept == []
    assert files_with(MARKER.lower(), root) == []


def test_a_clean_that_finds_nothing_removed_keeps_dagsters_history(built):
    file = built.add_external(vendors_minutes)
    rows = read_rows(file)
    for known in (rows[1:], rows):
        write_rows(file, known)
        built.build(until="predictions", only=[VENDOR])
    add_meeting(built)
    built.build(until="corpora")
    assert not clean(built.workspace).erased_meetings
    assert any(built.workspace.folder.dagster.glob("*/"))


def test_text_that_another_study_file_still_uses_is_named(study):
    plant(study, "test")
    shutil.copy(study.folder / "design.jsonl", study.folder / "whole.jsonl")
    (study.folder / "other.toml").write_text(study.file.read_text().replace("design.jsonl", "whole.jsonl"))
    study.build(until="corpora")
    study.edit_meeting("design", "test", source="A: Someone is dismissed.")
    study.build(until="corpora")
    assert "is kept for" in kept(study)


def test_a_value_that_is_edited_out_of_another_column_is_erased(study):
    for customer in (MARKER, "someone"):
        study.edit_meeting("design", "test", customer=customer)
        study.build(until="corpora")
        study.sql("FROM meetings")
    assert files_with(MARKER, study.workspace.folder.root)
    assert clean(study.workspace).erased_meetings
    assert files_with(MARKER, study.workspace.folder.root) == []


def test_a_pruners_remarks_are_erased_and_its_line_numbers_are_kept(study):
    removed = plant(study, "train")
    study.edit('method = "lexicon"', 'method = "llm"\nmodel = "api"')
    with serve_script(lambda prompt: {"delete": [], "why": MARKER * (MARKER in prompt)}) as (address, requests):
        study.add_served(address)
        study.build(until="pruned_transcripts")
        assert files_with(MARKER, study.workspace.folder.answers)
        study.remove_meetings("design", removed)
        study.build(until="corpora")
        clean(study.workspace)
        assert files_with(MARKER, study.workspace.folder.root) == []
        requests.clear()
        assert "pruned_transcripts/design" in study.build(until="pruned_transcripts")
    assert requests == []
