"""What a weekly user meets around `gate`, `promote` and `promote --undo`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import meetmix_assets as mm
from meetmix_assets.api import promote
from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.assets.evaluation import predictions
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.store.service import ServiceFolder
from meetmix_assets.study import load_study, systems_of
from meetmix_assets_tests.scripted import literal_judge
from meetmix_assets_tests.servers import serve_script
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, read_rows, write_rows
from meetmix_assets_tests.weekly import ADAPTER, WeeklyStudy, meetings

pytestmark = pytest.mark.services


def copy_of(study, folder):
    return WeeklyStudy(shutil.copytree(study.folder, folder / "copy", symlinks=True))


@pytest.fixture(scope="module")
def _stages(tmp_path_factory, tiny_model):
    """A study with two recipes in its first week, and a copy that has promoted one and built its second week."""
    first = WeeklyStudy.create(tmp_path_factory.mktemp("first"), tiny_model)
    first.edit('budgets = ["1K"]', 'budgets = ["1K", "700"]')
    second = copy_of(first.run(), tmp_path_factory.mktemp("second"))
    second.open().promote()
    second.new_week(2)
    return first, second.run()


@pytest.fixture
def first_week(_stages, tmp_path):
    return copy_of(_stages[0], tmp_path)


@pytest.fixture
def second_week(_stages, tmp_path):
    return copy_of(_stages[1], tmp_path)


def test_with_nothing_in_service_the_gate_compares_with_zero_shot(first_week):
    done = first_week.cli("gate", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"], answer["baseline"]) == (0, "promote", "tiny_zero-shot")
    assert [candidate["gap"]["n"] for candidate in answer["candidates"]] == [8, 8]
    assert not first_week.served.exists()


def test_promote_ships_the_weights_that_were_judged_and_makes_them_the_baseline(first_week):
    result = first_week.open().promote()
    [(folder,)] = first_week.sql(
        f"SELECT folder FROM partitions WHERE asset = 'adapters' AND partition = '{result.system}'"
    )
    judged = first_week.workspace.folder.root / folder / "adapter/adapter_model.safetensors"
    assert (first_week.served / "current/adapter_model.safetensors").read_bytes() == judged.read_bytes()
    assert (result.promoted, first_week.workspace.study.baseline) == (first_week.served / "v1", "frozen_live")


def test_two_adapters_within_the_margin_do_not_take_turns(first_week):
    first_week.open().promote()
    assert first_week.cli("gate").returncode == 3
    again = first_week.run().open().promote()
    assert [found.reason for found in again.candidates] == ["promoted before", "passed over"]
    assert first_week.history() == [("promote", None, "v1", False)]


def test_the_same_answer_is_kept_once(first_week):
    first_week.open().gate()
    assert first_week.history() == [("promote", None, None, False)]


def test_new_meetings_that_were_not_run_leave_it_undecided(second_week):
    second_week.new_week(3)
    done = second_week.cli("promote")
    assert (done.returncode, second_week.current) == (4, "v1")
    assert "meetmix run --rebuild" in done.stdout


def test_an_adapter_whose_minutes_were_never_checked_is_not_promoted_on_its_likelihood(first_week):
    first_week.edit("max_new_tokens = 4", "max_new_tokens = 5")
    result = first_week.open().gate()
    assert (result.reason, result.max_loss) == ("not scored", 0)


def test_an_adapter_that_writes_empty_minutes_is_kept_out(first_week, monkeypatch):
    write = predictions.write_minutes
    monkeypatch.setattr(predictions, "write_minutes", lambda *given: [row | {"text": ""} for row in write(*given)])
    first_week.edit("max_new_tokens = 4", "max_new_tokens = 5")
    result = first_week.run().open().promote()
    assert (result.reason, result.candidates[0].about, first_week.current) == (
        "failed a check",
        ["no_empty_minutes"],
        None,
    )


@pytest.mark.parametrize(("inventing", "reason"), [("adapter", "judged worse"), ("zero-shot", "better")])
def test_the_judge_keeps_out_an_adapter_that_invents_and_not_one_whose_baseline_does(
    first_week, monkeypatch, inventing, reason
):
    write = predictions.write_minutes

    def write_minutes(job, engine, transcripts):
        texts = ["Pigs fly." if job.system.kind == inventing else text.splitlines()[0] for text in transcripts]
        return [row | {"text": text} for row, text in zip(write(job, engine, transcripts), texts, strict=True)]

    monkeypatch.setattr(predictions, "write_minutes", write_minutes)
    first_week.edit("max_new_tokens = 4", "max_new_tokens = 5")
    with serve_script(literal_judge) as (address, _):
        first_week.append(f'[models.api]\nid = "api"\nengine = "openai"\nbase_url = "{address}"')
        first_week.append('[judge]\nmodel = "api"\nsystems = ["*_s42"]')
        first_week.run()
    assert first_week.open().gate().reason == reason


def test_a_study_that_was_never_run_is_undecided(tmp_path, tiny_model):
    study = WeeklyStudy.create(tmp_path, tiny_model)
    assert (study.open().promote().reason, study.current) == ("not scored", None)


def test_a_test_meeting_that_is_in_training_too_holds_the_promotion_back(first_week):
    rows = read_rows(first_week.folder / "calls.jsonl")
    write_rows(first_week.folder / "calls.jsonl", [*rows, rows[0] | {"id": "again", "split": "test"}])
    assert first_week.run().open().gate().reason == "flawed meetings"


def test_the_version_in_service_is_not_scored_on_what_it_was_trained_on(second_week):
    learnt = next(meetings(1)) | {"split": "test"}
    write_rows(second_week.folder / "calls.jsonl", [*read_rows(second_week.folder / "calls.jsonl"), learnt])
    result = second_week.run().open().gate()
    assert result.candidates[0].gap.n == 16
    assert "no score on the other 1" in result.summary


def test_each_undo_goes_back_one_version(second_week):
    study = second_week.open()
    assert study.promote().promoted.name == "v2"
    assert (study.undo_promotion(allow_removed_meetings=True), second_week.current) == (second_week.served / "v1", "v1")
    assert (study.undo_promotion(), second_week.current) == (None, None)
    with pytest.raises(mm.MeetMixError, match="nothing to undo"):
        study.undo_promotion()


def test_an_undone_adapter_comes_back_only_if_it_is_named(second_week):
    study = second_week.open()
    undone = study.promote().system
    study.undo_promotion(allow_removed_meetings=True)
    assert (study.promote().reason, second_week.current) == ("undone", "v1")
    assert study.promote(undone).promoted.name == "v3"
    assert study.promote(undone).reason == "promoted before"


def test_a_damaged_version_can_be_undone(second_week):
    (second_week.open().promote().promoted / "adapter_model.safetensors").unlink()
    kept = [row for row in meetings(1) if row["split"] == "train"]
    write_rows(second_week.folder / "calls.jsonl", [*read_rows(second_week.folder / "calls.jsonl"), *kept])
    assert (second_week.cli("promote", "--undo").returncode, second_week.current) == (0, "v1")


def test_a_version_that_learnt_erased_text_is_named_by_clean_and_not_put_back(second_week):
    second_week.open().promote()
    assert any(f"Delete {second_week.served / 'v1'}." in advice for advice in clean(second_week.workspace).kept)
    with pytest.raises(mm.MeetMixError, match="v1 was trained on meetings that have since been removed"):
        second_week.open().undo_promotion()
    assert second_week.current == "v2"


def test_undo_does_not_point_at_a_version_that_was_deleted(second_week):
    second_week.open().promote()
    shutil.rmtree(second_week.served / "v1")
    with pytest.raises(mm.MeetMixError, match="v2 stays in service"):
        second_week.open().undo_promotion()


def test_of_two_promotions_at_once_one_promotes(second_week):
    with ThreadPoolExecutor() as threads:
        codes = sorted(threads.map(lambda _: second_week.cli("promote").returncode, range(2)))
    assert (codes, second_week.current) == ([0, 3], "v2")


class KilledError(BaseException):
    pass


def kill(*_arguments):
    raise KilledError


@pytest.mark.parametrize(
    ("owner", "step", "meanwhile"),
    [(promote, "export_system", "v1"), (ServiceFolder, "finish_version", "v1"), (promote, "_record", "v2")],
)
def test_a_promotion_that_is_cut_short_leaves_a_whole_version_in_service(
    second_week, monkeypatch, owner, step, meanwhile
):
    with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
        patch.setattr(owner, step, kill)
        second_week.open().promote()
    assert second_week.workspace.in_service == meanwhile
    second_week.open().promote()
    assert sorted(path.name for path in second_week.served.iterdir() if path.name != ".lock") == ["current", "v1", "v2"]
    alone = mm.open_study(second_week.workspace.folder.root)
    assert alone.sql("SELECT promoted FROM decision_history")["promoted"].to_list() == ["v1", "v2"]


@pytest.mark.parametrize("lost", [".", "current"])
def test_a_machine_without_the_version_in_service_does_not_fall_back_on_zero_shot(second_week, lost):
    (second_week.served / lost).rename(second_week.folder / "elsewhere")
    for action in (mm.OpenedStudy.gate, mm.OpenedStudy.promote, mm.OpenedStudy.undo_promotion):
        with pytest.raises(mm.MeetMixError, match="v1 is in service"):
            action(second_week.open())


def test_a_lost_version_is_replaced_under_a_new_name_and_not_under_its_own(second_week):
    shutil.rmtree(second_week.served)
    second_week.open().export(ADAPTER, second_week.served / "v1")
    (second_week.served / "current").symlink_to("v1")
    with pytest.raises(mm.MeetMixError, match=r"no promotion wrote.*served/v2"):
        second_week.open().gate()
    (second_week.served / "v1").rename(second_week.served / "v2")
    (second_week.served / "current").unlink()
    (second_week.served / "current").symlink_to("v2")
    assert second_week.open().gate().baseline_version == "v2"


def test_a_machine_without_the_version_in_service_still_reads_the_results(second_week):
    expected = second_week.open().advise().summary
    shutil.rmtree(second_week.served)
    assert second_week.open().advise().summary == expected
    assert len(second_week.open().sql("FROM decision_history")) == 2


def test_a_machine_without_the_version_in_service_does_not_score_the_base_model_in_its_place(second_week):
    shutil.rmtree(second_week.served)
    second_week.edit("max_new_tokens = 4", "max_new_tokens = 5")
    with pytest.raises(mm.MeetMixError, match="v1 is in service"):
        second_week.build(only=["frozen_live"])


@pytest.mark.parametrize("then_undone", [False, True])
def test_an_old_copy_of_the_served_folder_is_refused(second_week, then_undone):
    study, old = second_week.open(), second_week.folder / "old"
    changes = [study.promote, lambda: study.undo_promotion(allow_removed_meetings=True)][: 1 + then_undone]
    for change in changes:
        shutil.rmtree(old, ignore_errors=True)
        shutil.copytree(second_week.served, old, symlinks=True)
        change()
    shutil.rmtree(second_week.served)
    old.rename(second_week.served)
    with pytest.raises(mm.MeetMixError, match="Copy the folder that is served"):
        study.gate()


def test_a_promotion_on_a_rented_machine_reaches_a_laptop_through_the_storage(second_week, bucket, tmp_path):
    second_week.append(f'[storage]\nurl = "{bucket}/studies"')
    second_week.build()
    rented, laptop = (
        WeeklyStudy(shutil.copytree(second_week.folder, tmp_path / name, True, shutil.ignore_patterns(*left_out)))
        for name, left_out in (("rented", ["home"]), ("laptop", ["home", "served"]))
    )
    assert laptop.open().advise().summary == second_week.open().advise().summary
    assert rented.open().promote().promoted == rented.served / "v2"
    rented.open().undo_promotion(allow_removed_meetings=True)
    undone = laptop.open().sql("SELECT promoted FROM decision_history WHERE undone_at IS NOT NULL")
    assert undone["promoted"].to_list() == ["v2"]
    assert "v2, undone" in laptop.open().report().read_text()
    assert not list(laptop.home.rglob("*.safetensors"))


def test_the_guides_study_file_is_valid(tmp_path):
    settings = (BUNDLED / "docs/weekly.md").read_text().partition("```toml")[2].partition("```")[0]
    (tmp_path / "minutes.toml").write_text(settings)
    assert list(systems_of(load_study(tmp_path / "minutes.toml"))) == [
        "mistral-7b_zero-shot",
        "mistral-7b_natural_all_unpruned_s42",
    ]


def test_a_model_that_was_linked_by_hand_is_the_baseline(first_week):
    first_week.open().export(ADAPTER, first_week.served / "ours")
    (first_week.served / "current").symlink_to("ours")
    result = first_week.open().gate()
    assert (result.baseline, result.baseline_version, result.reason) == ("frozen_live", "ours", "not scored")


def test_a_service_path_that_is_itself_a_model_is_refused(first_week):
    first_week.open().export(ADAPTER, first_week.served)
    with pytest.raises(mm.MeetMixError, match="must be a folder of versions"):
        first_week.open().promote()


def test_clean_keeps_the_history_which_names_no_meeting(second_week):
    before = second_week.sql("FROM decision_history")
    assert clean(second_week.workspace, unplanned=True).erased_meetings
    assert second_week.sql("FROM decision_history") == before
    stored = "".join(file.read_text() for file in second_week.workspace.folder.history.iterdir())
    assert len(before) == 2
    assert not any(text in stored for text in ("w1-", "w2-", "council", "Ana"))


def test_a_study_file_may_name_the_live_system_before_there_is_one(study):
    study.edit('name = "small"', 'name = "small"\nbaseline = "frozen_live"')
    study.append('[service]\npath = "served"\n[judge]\nsystems = ["frozen_live", "*_s42"]')
    assert study.workspace.study.baseline is None


def test_the_baseline_is_judged_if_an_adapter_is(second_week):
    second_week.append(f'[judge]\nsystems = ["{ADAPTER}"]')
    assert second_week.workspace.judged_systems == ["frozen_live", ADAPTER]


def test_every_seed_of_a_judged_recipe_is_judged_since_any_may_ship(study):
    study.edit("seeds = [42]", "seeds = [42, 2]")
    study.edit('budgets = ["2K"]', 'budgets = ["2K", "1K"]')
    study.append('[service]\npath = "served"\n[judge]\nsystems = ["*_2K_*_s42"]')
    assert study.workspace.judged_systems == [ZERO_SHOT, BALANCED, BALANCED.replace("s42", "s2")]


def test_a_frozen_system_may_not_take_the_services_name(study):
    study.append('[service]\npath = "served"\n[frozen.live]\npath = "old"')
    with pytest.raises(mm.MeetMixError, match=r"frozen\.live: \[service\] needs that name"):
        study.open()
