"""The table `turns`, and corpora that an earlier release stored without it."""

import json

import pytest

from meetmix_assets.core.formats import markdown
from meetmix_assets.store.migrations import Release
from meetmix_assets_tests.studies import read_rows, write_rows

NAME = "Ruiz: Ana (who chairs?)"


def as_an_earlier_release_stored_it(study):
    for file in study.home.glob("*/partitions/*/*/*/manifest.json"):
        manifest = json.loads(file.read_text()) | {"release": Release.LANGUAGES_AND_LAYOUTS}
        if manifest["files"].pop("turns.parquet", None):
            file.with_name("turns.parquet").unlink()
        file.write_text(json.dumps(manifest))


def test_the_stored_turns_make_up_the_transcripts_and_pruning_goes_by_them(study):
    said = [(NAME, "The roof leaks."), ("Li", "It is old."), (NAME, "Okay.")]
    name = study.edit_meeting("design", "train", source=[{"speaker": who, "text": text} for who, text in said])
    study.build(until="pruned_transcripts")
    assert study.sql(f"SELECT speaker, text FROM turns WHERE meeting_id = '{name}' ORDER BY line") == said
    joined = "SELECT string_agg(label || text, chr(10) ORDER BY line) FROM turns GROUP BY domain, meeting_id"
    assert sorted(study.sql(joined)) == sorted(study.sql("SELECT transcript FROM meetings"))
    assert study.sql(f"SELECT line FROM pruned_lines WHERE meeting_id = '{name}' AND NOT kept") == [(3,)]


def test_a_corpus_without_stored_turns_is_current_and_is_pruned_alike(study):
    study.build(until="pruned_transcripts")
    pruned = study.sql("FROM pruned_transcripts ORDER BY ALL")
    as_an_earlier_release_stored_it(study)
    assert study.build(until="pruned_transcripts") == []
    for output in study.workspace.folder.partitions.glob("pruned_transcripts/*/*/"):
        study.workspace.outputs.remove(output)
    assert study.build(until="pruned_transcripts") == ["pruned_transcripts/design", "pruned_transcripts/standup"]
    assert study.sql("FROM pruned_transcripts ORDER BY ALL") == pruned


@pytest.mark.parametrize(("minutes", "is_misread"), [("Pay ~~90~~ 60 euros.", True), ("Pay 60 euros.", False)])
def test_an_upgrade_outdates_a_corpus_only_if_it_was_misread(study, monkeypatch, minutes, is_misread):
    (folder := study.folder / "board").mkdir()
    write_rows(folder / "train.jsonl", [r for r in read_rows(study.folder / "design.jsonl") if r["split"] == "train"])
    (folder / "test").mkdir()
    (folder / "test/may.txt").write_text("Ana: We pay 60 euros.\nLi: Yes.")
    (folder / "test/may.minutes.md").write_text(minutes)
    study.edit('"design.jsonl"', '"board"')
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(markdown, "_STRUCK_OUT", markdown._COMMENT)
        study.build(until="pruned_transcripts")
    as_an_earlier_release_stored_it(study)
    assert study.build(until="pruned_transcripts") == ["corpora/design"] * is_misread
