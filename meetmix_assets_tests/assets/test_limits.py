"""Work that would take minutes or gigabytes is refused at once, and a run with nothing to do stays cheap."""

import pytest
from typer.testing import CliRunner

from meetmix_assets.assets.data import sources
from meetmix_assets.cli.commands import app
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.before_running import check_before_running
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets_tests.studies import BALANCED, read_rows


def test_a_budget_of_millions_of_examples_is_refused(built):
    built.edit('"2K"', '"2B"')
    with pytest.raises(MeetMixError, match="over the limit of 500,000"):
        Sizes(built.workspace).mixture("balanced_2000M_pruned_s42")


def test_minutes_and_references_of_megabytes_are_refused(built):
    built.add_external(lambda _: "word " * 50_000)
    with pytest.raises(MeetMixError, match=r"line 1 has .* over the limit of 200,000"):
        built.build(only=["external_*"])
    built.edit_meeting("design", "test", summary="word " * 50_000)
    with pytest.raises(MeetMixError, match="design/design-06 are over the limit of 200,000"):
        built.build(only=[BALANCED])


@pytest.mark.parametrize(("words", "cause"), [(190_000, "over the limit of 100,000"), (1000, "the prompt alone takes")])
def test_a_prompt_that_is_too_long_fails_the_checks(built, words, cause):
    (built.folder / "prompt.txt").write_text("word " * words + "{transcript}")
    built.append('[prompts]\nsummary = "prompt.txt"')
    with pytest.raises(MeetMixError, match=rf"(?s)Nothing was started.*{cause}"):
        check_before_running(built.workspace, built.partitions())


def test_a_run_with_nothing_to_do_reads_a_corpus_folder_once(study, monkeypatch):
    for row in read_rows(study.folder / "standup.jsonl"):
        (folder := study.folder / "standup" / row["split"]).mkdir(parents=True, exist_ok=True)
        (folder / f"{row['id']}.txt").write_text(row["source"])
        (folder / f"{row['id']}.minutes.txt").write_text("We met.")
    study.edit("standup.jsonl", "standup")
    study.edit("seeds = [42]", "seeds = [1, 2, 3]")
    study.build(until="mixtures")
    walks, paths_in = [], sources.paths_in
    monkeypatch.setattr(sources, "paths_in", lambda folder: walks.append(folder) or paths_in(folder))
    result = CliRunner().invoke(app, ["run", "--until", "mixtures"], env=study.environment)
    assert (result.exit_code, walks) == (0, [study.folder / "standup"])
