"""What Dagster holds after the sensor has run, and what the jobs build. `test_ui.py` checks the same in a browser."""

import dagster as dg
import pytest

from meetmix_assets.defs.history import History
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.mirror import mirror_study
from meetmix_assets.defs.names import Names
from meetmix_assets_tests.studies import BALANCED, ZERO_SHOT, failure_of

pytestmark = pytest.mark.services


class Mirror:
    def __init__(self, study, instance):
        self.study, self.instance, self.reasons, self.history = study, instance, {}, History(Names(is_alone=True))

    def tick(self):
        """Also checks that a second tick finds nothing more to report."""
        self.reasons = mirror_study(self.instance, self.study.workspace, self.history, self.reasons)
        events = self.instance.event_log_storage.get_maximum_record_id()
        again = mirror_study(self.instance, self.study.workspace, self.history, self.reasons)
        # Refreshing the database can find damage, and so change what it must show.
        assert again | {"database": None} == self.reasons | {"database": None}
        assert self.instance.event_log_storage.get_maximum_record_id() == events

    def check(self, asset, name):
        """The result that Dagster's overview shows."""
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        return self.instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key].evaluation

    def by_partition(self, asset, name="up_to_date"):
        """The results that the check's list of partitions shows."""
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        partitions = self.study.definitions().resolve_asset_graph().get(key.asset_key).partitions_def
        subsets = self.instance.event_log_storage.get_asset_check_state([(key, partitions)])[key].subsets
        return {key: status.value for status, subset in subsets.items() for key in subset.value.get_partition_keys()}

    def dev_loss(self):
        event = self.instance.get_latest_materialization_event(dg.AssetKey("adapters"))
        return event.asset_materialization.metadata["dev loss"].value


@pytest.fixture
def mirror(built):
    with open_instance(built.workspace.folder) as instance:
        yield Mirror(built, instance)


def test_edits_undos_and_damage_reach_dagster_without_a_run(built, mirror):
    built.add_external(lambda row: row["source"][:50])
    built.build(until="report")
    mirror.tick()
    first = mirror.dev_loss()
    assert not mirror.check("predictions", "no_capped_minutes").passed  # Although the external minutes pass.

    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    mirror.tick()
    assert "training.learning_rate changed from 0.01 to 0.02" in mirror.check("adapters", "up_to_date").description
    assert [mirror.check(a, "up_to_date").passed for a in ("mixtures", "metric_scores", "report")] == [
        True,
        False,
        False,
    ]

    built.build(rebuild=True, until="adapters")
    mirror.tick()
    assert (mirror.check("adapters", "up_to_date").passed, mirror.dev_loss() != first) == (True, True)
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    mirror.tick()
    assert (mirror.check("report", "up_to_date").passed, mirror.dev_loss()) == (True, first)

    next(built.workspace.folder.root.glob("partitions/mixtures/*/*/mixture_items.parquet")).write_bytes(b"")
    mirror.tick()
    assert "damaged" in mirror.check("mixtures", "up_to_date").description
    assert {run.job_name for run in mirror.instance.get_runs()} == {"update_checks"}


def test_each_outdated_partition_fails_its_own_check(built, mirror):
    mirror.tick()
    assert mirror.by_partition("predictions") == {ZERO_SHOT: "SUCCEEDED", BALANCED: "SUCCEEDED"}
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    mirror.tick()
    assert mirror.by_partition("predictions") == {ZERO_SHOT: "SUCCEEDED", BALANCED: "FAILED"}
    assert "as the partition of retrain_one_adapter" in mirror.check("adapters", "up_to_date").description
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    mirror.tick()
    assert mirror.by_partition("predictions") == {ZERO_SHOT: "SUCCEEDED", BALANCED: "SUCCEEDED"}


def test_an_outdated_partition_that_leaves_the_study_no_longer_fails_the_overview(built, mirror):
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    mirror.tick()
    built.edit('"zero-shot", "balanced"', '"zero-shot"')
    mirror.tick()
    assert mirror.check("predictions", "up_to_date").passed


def test_an_outdated_report_names_the_setting_that_changed(built, mirror):
    built.build(until="report")
    built.edit("max_new_tokens = 12", "max_new_tokens = 11")
    for _ in ("before the minutes are written again", "and after"):
        mirror.tick()
        assert "max_new_tokens changed from 12 to 11" in mirror.check("report", "up_to_date").description
        built.build()


def test_an_outdated_report_shows_a_note_in_place_of_its_answer(built, mirror):
    def shown():
        mirror.tick()
        metadata = mirror.instance.get_latest_materialization_event(
            dg.AssetKey("report")
        ).asset_materialization.metadata
        return metadata.keys() & {"conclusion", "OUTDATED"}

    built.build(until="report")
    assert shown() == {"conclusion"}
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    assert shown() == {"OUTDATED"}
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    assert shown() == {"conclusion"}


def test_an_answer_that_is_outdated_twice_for_one_reason_gets_its_note_twice(built, mirror):
    for margin in ("0.1", "0.2"):
        built.run_job("build_what_is_missing")
        built.edit_meeting("design", "test", summary=f"We agreed on {margin}.")
        mirror.tick()
        event = mirror.instance.get_latest_materialization_event(dg.AssetKey("report"))
        assert "OUTDATED" in event.asset_materialization.metadata


def test_among_the_users_assets_an_outdated_answer_is_not_materialized(built, mirror):
    mirror.history = History(Names())
    built.build(until="report")
    mirror.tick()
    before = mirror.instance.get_latest_materialization_event(dg.AssetKey("report"))
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    mirror.tick()
    assert mirror.instance.get_latest_materialization_event(dg.AssetKey("report")) == before
    assert not mirror.check("report", "up_to_date").passed


def test_what_a_deleted_run_had_recorded_is_recorded_again_once(built, mirror):
    built.edit("seeds = [42]", "seeds = [42, 7]")
    mirror.tick()
    run_id = built.run_job("build_what_is_missing").run_id
    mirror.tick()
    mirror.instance.delete_run(run_id)
    for _ in range(2):
        mirror.reasons = mirror_study(mirror.instance, built.workspace, mirror.history, mirror.reasons)
    mirror.tick()
    assert set(mirror.by_partition("adapters").values()) == {"SUCCEEDED"}


def test_a_build_goes_on_while_dagster_cannot_record_it(built, monkeypatch):
    monkeypatch.setattr(dg.OpExecutionContext, "log_event", lambda *_: 1 / 0)
    assert built.run_job("build_what_is_missing").success
    assert built.sql("SELECT DISTINCT status FROM partitions") == [("current",)]


def test_the_report_says_why_automatic_seeds_stopped(built):
    built.edit("seeds = [42]", 'seeds = "auto"')
    [report] = [
        event.materialization
        for event in built.run_job("build_what_is_missing").get_asset_materialization_events()
        if event.asset_key == dg.AssetKey("report")
    ]
    lines = [record.data["text"] for record in report.metadata["automatic seeds"].records]
    assert "It needs more test meetings, and not seeds." in " ".join(lines)


def test_a_failed_run_on_a_partition_that_is_current_again_is_cleared(built, mirror):
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    problem = failure_of(built.materialize("adapters", BALANCED))
    assert ("click Jobs, retrain_outdated_adapters" in problem, "--rebuild" in problem) == (True, False)
    mirror.tick()
    assert not mirror.check("adapters", "up_to_date").passed
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    mirror.tick()
    partitions = dg.StaticPartitionsDefinition([BALANCED])
    assert (
        mirror.instance.get_status_by_partition(dg.AssetKey("adapters"), [BALANCED], partitions)[BALANCED].value
        == "MATERIALIZED"
    )


def test_only_the_job_that_says_so_retrains(built):
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    assert "click Jobs, retrain_outdated_adapters" in failure_of(built.run_job("build_what_is_missing"))
    assert built.to_do()[f"adapters/{BALANCED}"][0] == "outdated"
    assert built.run_job("retrain_outdated_adapters").success
    assert built.sql("SELECT DISTINCT status FROM partitions") == [("current",)]
    assert [status.value for status in built.run_statuses()] == ["SUCCESS", "FAILURE"]


def test_one_adapter_is_retrained_with_its_upstreams(built):
    built.edit("window = 400", "window = 390")
    assert not built.run_job("build_one_adapter", partition_key=BALANCED).success
    assert built.run_job("retrain_one_adapter", partition_key=BALANCED).success
    assert f"adapters/{BALANCED}" not in built.to_do()
    assert f"predictions/{BALANCED}" in built.to_do()


def test_a_job_can_be_strict(built):
    built.add_external(lambda row: "")
    config = {"ops": {"build_partitions": {"config": {"strict": True, "skip_checks": True}}}}
    assert "no_empty_minutes" in failure_of(built.run_job("build_what_is_missing", config))


def test_a_job_warns_of_a_shared_folder(built):
    (built.folder / "copy.toml").write_text(built.file.read_text())
    built.run_job("build_what_is_missing")
    assert "copy.toml has the same name" in built.run_logs()
