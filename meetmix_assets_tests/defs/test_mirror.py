"""What Dagster holds after the sensor has run, and what the jobs build. `test_ui.py` checks the same in a browser."""

import multiprocessing
import time

import dagster as dg
import pytest

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.defs import build_definitions
from meetmix_assets.defs.history import History
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.launch import launch
from meetmix_assets.defs.mirror import mirror_study
from meetmix_assets.engine.scheduling import build_in_order
from meetmix_assets.store.outputs import Partition
from meetmix_assets_tests.executors.backfills import is_gone
from meetmix_assets_tests.studies import BALANCED, eventually

pytestmark = pytest.mark.services


class Mirror:
    def __init__(self, study, instance):
        self.study, self.instance, self.reasons, self.history = study, instance, {}, History()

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
    assert built.run_statuses() == []


def test_a_failed_run_on_a_partition_that_is_current_again_is_cleared(built, mirror):
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    with pytest.raises(MeetMixError, match="click Jobs, retrain_outdated_adapters") as failure:
        launch(
            built.workspace,
            Partition("adapters", BALANCED),
            job=mirror.instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.SUCCESS)).run_id,
        )
    assert "--rebuild" not in str(failure.value)
    mirror.tick()
    assert not mirror.check("adapters", "up_to_date").passed
    built.edit("learning_rate = 0.02", "learning_rate = 0.01")
    mirror.tick()
    partitions = dg.StaticPartitionsDefinition([BALANCED])
    assert (
        mirror.instance.get_status_by_partition(dg.AssetKey("adapters"), [BALANCED], partitions)[BALANCED].value
        == "MATERIALIZED"
    )


def test_only_the_job_that_says_so_retrains(built, mirror):
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")
    definitions = build_definitions(built.workspace)
    assert {node.code_version for node in definitions.resolve_asset_graph().asset_nodes} >= {"1"}

    def run(name):
        return definitions.resolve_job_def(name).execute_in_process(instance=mirror.instance, raise_on_error=False)

    refused = run("build_what_is_missing")
    assert (
        "click Jobs, retrain_outdated_adapters"
        in refused.failure_data_for_node("build_partitions").user_failure_data.description
    )
    assert built.to_do()[f"adapters/{BALANCED}"][0] == "outdated"
    assert run("retrain_outdated_adapters").success
    assert built.sql("SELECT DISTINCT status FROM partitions") == [("current",)]


def test_one_adapter_is_retrained_with_its_upstreams_in_runs_that_are_named_for_them(built, mirror):
    built.edit("window = 400", "window = 390")
    definitions, earlier = build_definitions(built.workspace), set(mirror.instance.get_run_ids())

    def run(name):
        job = definitions.resolve_job_def(name)
        return job.execute_in_process(instance=mirror.instance, partition_key=BALANCED, raise_on_error=False)

    assert not run("build_one_adapter").success
    assert run("retrain_one_adapter").success
    assert f"adapters/{BALANCED}" not in built.to_do()
    assert f"predictions/{BALANCED}" in built.to_do()
    names = {run.job_name for run in mirror.instance.get_runs() if run.run_id not in earlier}
    assert names >= {"mixtures__balanced_2K_pruned_s42", f"adapters__{BALANCED}"}


def test_a_job_can_be_strict_and_warns_of_a_shared_folder(built, mirror):
    (built.folder / "copy.toml").write_text(built.file.read_text())
    built.add_external(lambda row: "")
    config = {"ops": {"build_partitions": {"config": {"strict": True, "skip_checks": True}}}}
    job = build_definitions(built.workspace).resolve_job_def("build_what_is_missing")
    result = job.execute_in_process(config, instance=mirror.instance, raise_on_error=False)
    assert "no_empty_minutes" in result.failure_data_for_node("build_partitions").user_failure_data.description
    assert "copy.toml has the same name" in built.run_logs()


def _never_ends(_workspace, _partition):
    time.sleep(600)


def test_cancelling_a_job_ends_the_partitions_that_it_builds_in_parallel(study, monkeypatch):
    def cancelled(*_, **__):
        started.extend(set(multiprocessing.active_children()) - others)
        raise dg.DagsterExecutionInterruptedError

    started, others = [], set(multiprocessing.active_children())
    monkeypatch.setattr("meetmix_assets.engine.scheduling.wait", cancelled)
    monkeypatch.setattr("meetmix_assets.engine.scheduling._SECONDS_TO_STOP", 0)
    with pytest.raises(dg.DagsterExecutionInterruptedError):
        build_in_order(study.workspace, study.partitions(until="corpora"), _never_ends, lambda: 2)
    assert len(started) == 2
    assert eventually(lambda: all(is_gone(process.pid) for process in started), 30)
