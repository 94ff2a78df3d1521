"""A search from before shares were tried at the full budget is kept if it is finished, and is never built that way."""

import shutil

import pytest

import meetmix_assets as mm
from meetmix_assets.engine.cleaning import superseded_folders
from meetmix_assets.engine.plan import NotCurrentError
from meetmix_assets.store.migrations import earlier_pilot_budgets
from meetmix_assets.study.searches import SEARCH_CAUTION
from meetmix_assets_tests.store.test_format_1 import stored_study

pytestmark = pytest.mark.services

SHARES = "searched_shares/best_2K_pruned"
FULL_RUN = "calibrations/best_2K_pruned_proposed_s42"


@pytest.fixture
def finished(tmp_path):
    return stored_study("format_1_in_progress", tmp_path)


def search_to_do(study):
    return {name: state for name, state in study.to_do().items() if "best" in name and "custom_scores" not in name}


def test_a_finished_search_builds_nothing(finished):
    assert finished.build(only=["tiny_best_*"], until="metric_scores") == []


def test_a_finished_search_stays_current_after_a_test_meeting_is_edited(finished):
    finished.edit_meeting("design", "test", summary="Nothing was decided.")
    assert {name.partition("/")[0] for name in search_to_do(finished)} == {"metric_scores", "likelihood_scores"}


def test_a_finished_search_stays_current_where_the_meetings_are_absent(finished):
    (finished.folder / "design.jsonl").unlink()
    assert search_to_do(finished) == {}


def test_a_finished_search_has_no_full_runs_in_a_folder_without_its_study_file(finished):
    shared = mm.open_study(finished.home / "stored")
    assert shared.sql("FROM partitions WHERE asset = 'calibrations'").is_empty()


def test_the_report_says_that_a_larger_budget_gains_more(finished):
    assert SEARCH_CAUTION in mm.open_study(finished.home / "stored").report().read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pilots = 5", "pilots = 6"),
        ("pilots = 5", "pilots = 5\nweights = { design = 3, standup = 1 }"),
        ("pilots = 5", "pilots = 5\nmax_repeats = 8"),
        ('pilot_budget = "1600"', 'pilot_budget = "1500"'),
        ("learning_rate = 0.01", "learning_rate = 0.02"),
        ("gradient_accumulation_steps = 2", "gradient_accumulation_steps = 3"),
    ],
)
def test_a_changed_setting_plans_todays_method(finished, old, new):
    finished.edit(old, new)
    to_do = finished.to_do()
    assert (to_do[SHARES][0], to_do[FULL_RUN][0]) == ("outdated", "missing")


@pytest.mark.parametrize("split", ["train", "dev"])
@pytest.mark.parametrize("column", ["source", "summary"])
def test_a_changed_meeting_plans_todays_method(finished, split, column):
    finished.edit_meeting("design", split, **{column: "Ana: We will buy the blue paint."})
    to_do = finished.to_do()
    assert (to_do[SHARES][0], to_do[FULL_RUN][0]) == ("outdated", "missing")


def test_a_changed_search_trains_nothing_unasked(finished):
    finished.edit("pilots = 5", "pilots = 5\nweights = { design = 3, standup = 1 }")
    with pytest.raises(NotCurrentError, match="--rebuild"):
        finished.build(until="searched_shares")


def test_undoing_a_change_brings_the_finished_search_back(finished):
    finished.edit("pilots = 5", "pilots = 6")
    assert finished.build(until="pilot_mixtures")
    finished.edit("pilots = 6", "pilots = 5")
    assert search_to_do(finished) == {}


def test_an_unfinished_search_goes_on_with_todays_method(finished):
    shutil.rmtree(finished.home / "stored/partitions" / SHARES)
    assert FULL_RUN in finished.build(rebuild=True, until="searched_shares")
    assert finished.sql("SELECT count(DISTINCT trial) FROM search_trials") == [(2,)]


def test_a_search_that_was_made_again_keeps_its_default_size_of_pilots_after_a_clean(finished):
    finished.edit("pilots = 5", "pilots = 5\nweights = { design = 3, standup = 1 }")
    assert FULL_RUN in finished.build(rebuild=True, until="searched_shares")
    workspace = finished.workspace
    for folder in superseded_folders([workspace], unplanned=False):
        shutil.rmtree(folder)
    assert len(list((workspace.folder.partitions / SHARES).glob("*/"))) == 1
    assert earlier_pilot_budgets(workspace.folder.partitions) == {"best_2K_pruned": 500}
