"""Studies in a code location and on an instance that are the user's."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import dagster as dg
import pytest

from meetmix_assets import MeetMixError
from meetmix_assets.defs.jobs import AUTOMATIC_TAG
from meetmix_assets.defs.liveness import alive, close_dead_runs
from meetmix_assets_tests.defs.postgres import postgres
from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import BALANCED, SmallStudy, builds_on, eventually
from meetmix_assets_tests.ui_server import Ui

DEFINITIONS = """
import shutil
from pathlib import Path

import dagster as dg
import meetmix_assets as mm

pytestmark = pytest.mark.services

ROOT = Path(__file__).parents[1]

@dg.asset
def transcripts():
    shutil.copy(ROOT / "warehouse.jsonl", ROOT / "weekly/design.jsonl")

@dg.asset
def report():
    pass

defs = dg.Definitions.merge(
    dg.Definitions(assets=[transcripts, report], executor=dg.multiprocess_executor.configured({"max_concurrent": 1})),
    mm.dagster_definitions(ROOT / "other/study.toml", key_prefix="other", home=ROOT / "other/home"),
    dg.load_from_defs_folder(path_within_project=ROOT),
)
"""
COMPONENT = """
type: meetmix_assets.StudyComponent
attributes:
  study: weekly/study.toml
  home: weekly/home
  key_prefix: minutes
  upstream: {design: transcripts}
"""
PROJECT = '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "theirs"'
NODES = """{ assetNodes {
    assetKey { path } dependencyKeys { path }
    assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }
} }"""


@contextmanager
def dagster_dev(project, environment, study):
    port = free_port()
    command = [sys.executable, "-m", "dagster", "dev", "-m", "theirs.definitions", "-h", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, cwd=project, env=environment, process_group=0) as process:
        try:
            ui = Ui(study, port, process)
            assert eventually(lambda: (ui.ask("{ assetNodes { id } }") or {}).get("assetNodes"))
            yield ui
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_new_ingestion_builds_the_study_on_an_instance_in_postgresql(tmp_path, tiny_model):
    project = tmp_path / "project"
    (project / "theirs/defs/weekly").mkdir(parents=True)
    weekly, other = (SmallStudy.create(project / name, tiny_model) for name in ("weekly", "other"))
    (weekly.folder / "design.jsonl").rename(project / "warehouse.jsonl")
    files = {"pyproject.toml": PROJECT, "theirs/definitions.py": DEFINITIONS, "theirs/defs/weekly/defs.yaml": COMPONENT}
    for name, text in (files | {"theirs/__init__.py": "", "theirs/defs/__init__.py": ""}).items():
        (project / name).write_text(text)
    environment = os.environ | {"DAGSTER_HOME": str(tmp_path)}

    with postgres() as address:
        settings = f"telemetry: {{enabled: false}}\nstorage: {{postgres: {{postgres_url: '{address}'}}}}"
        (tmp_path / "dagster.yaml").write_text(settings)
        with dg.DagsterInstance.from_config(str(tmp_path)) as instance, dagster_dev(project, environment, weekly) as ui:
            assert instance.get_runs() == []
            ingest = ["asset", "materialize", "-m", "theirs.definitions", "--select", "transcripts"]
            subprocess.run([sys.executable, "-m", "dagster", *ingest], cwd=project, env=environment, check=True)
            assert eventually(lambda: len(builds_on(instance)) == 2 and builds_on(instance)[0].is_finished, 600)

            build = builds_on(instance)[0]
            assert (build.job_name, build.status.value) == ("minutes_build_what_is_missing", "SUCCESS")
            trained = instance.get_latest_materialization_event(dg.AssetKey(["minutes", "adapters"]))
            assert (trained.run_id, trained.asset_materialization.partition) == (build.run_id, BALANCED)
            assert instance.get_latest_materialization_event(dg.AssetKey("report")) is None
            nodes = {"/".join(node["assetKey"]["path"]): node for node in ui.ask(NODES)["assetNodes"]}

    assert {"report", "minutes/report", "other/report"} <= nodes.keys()
    assert nodes["minutes/corpora"]["dependencyKeys"] == [{"path": ["transcripts"]}]
    checks = nodes["minutes/adapters"]["assetChecksOrError"]["checks"]
    assert {check["name"]: check["executionForLatestMaterialization"]["status"] for check in checks} == dict.fromkeys(
        ("up_to_date", "dev_loss_fell", "examples_fit_window"), "SUCCEEDED"
    )
    assert weekly.to_do() == {}
    assert not weekly.workspace.folder.dagster.exists()
    assert not other.home.exists()


@pytest.fixture
def instance(tmp_path):
    with dg.DagsterInstance.local_temp(str(tmp_path), {"telemetry": {"enabled": False}}) as instance:
        yield instance


class Sensor:
    def __init__(self, study, instance, **options):
        self.definition = study.definitions("minutes", upstream={"design": "raw/calls"}, **options).resolve_sensor_def(
            "minutes_build_on_new_meetings"
        )
        self.instance, self.cursor = instance, None

    def ingest(self):
        self.instance.report_runless_asset_event(dg.AssetMaterialization(["raw", "calls"]))

    def starts_a_build(self):
        tick = self.definition.evaluate_tick(dg.build_sensor_context(self.instance, cursor=self.cursor))
        self.cursor = tick.cursor
        return bool(tick.run_requests)


def test_each_new_materialization_starts_one_build(study, instance):
    sensor = Sensor(study, instance)
    assert not sensor.starts_a_build()
    for _ in range(2):
        sensor.ingest()
        assert [sensor.starts_a_build(), sensor.starts_a_build()] == [True, False]


def test_meetings_that_come_during_a_build_start_the_next_one(study, instance):
    sensor = Sensor(study, instance)
    run = instance.add_run(dg.DagsterRun("minutes_retrain_one_adapter", status=dg.DagsterRunStatus.STARTED))
    sensor.ingest()
    assert not sensor.starts_a_build()
    instance.report_run_failed(run)
    with alive(study.workspace.folder, "a-command", "step"):
        assert not sensor.starts_a_build()
    assert sensor.starts_a_build()


def test_no_build_starts_while_the_upstream_asset_is_being_written(study, instance):
    sensor, selection = Sensor(study, instance), frozenset([dg.AssetKey(["raw", "calls"])])
    sensor.ingest()
    run = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED, asset_selection=selection))
    [schedule] = study.definitions("minutes", upstream={"design": "raw/calls"}, schedule="@daily").schedules
    assert not sensor.starts_a_build()
    assert run.run_id in schedule.evaluate_tick(dg.build_schedule_context(instance)).skip_message
    instance.report_run_failed(run)
    assert sensor.starts_a_build()


def test_an_automatic_run_waits_for_a_build_that_began_while_it_was_queued(built, instance):
    job = built.definitions().resolve_job_def("build_what_is_missing")
    with ThreadPoolExecutor() as threads:
        with alive(built.workspace.folder, "a-command", "step"):
            result = threads.submit(job.execute_in_process, instance=instance, tags={AUTOMATIC_TAG: "true"})
            assert eventually(built.workspace.folder.lock("automatic-build").exists, 60)
            assert not eventually(instance.get_asset_keys, 3)
        assert result.result().success


def test_a_killed_step_does_not_fail_a_run_that_has_the_users_steps_too(study, instance):
    @dg.op
    def nothing():
        pass

    @dg.job
    def theirs():
        nothing()
        nothing()

    run = instance.create_run_for_job(theirs, status=dg.DagsterRunStatus.STARTED)
    study.workspace.folder.locks.mkdir(parents=True)
    study.workspace.folder.lock(f"run.{run.run_id}.nothing").touch()
    close_dead_runs(instance, study.workspace.folder)
    assert not instance.get_run_by_id(run.run_id).is_finished


def test_the_schedule_skips_its_turn_while_a_build_runs(study, instance):
    [schedule] = study.definitions("minutes", schedule="0 6 * * 1").schedules
    assert schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
    instance.add_run(dg.DagsterRun(schedule.job_name, status=dg.DagsterRunStatus.STARTING))
    assert not schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests


@pytest.mark.parametrize(("retrain", "status"), [(False, "outdated"), (True, "current")])
def test_an_automatic_build_retrains_only_if_the_user_says_so(built, instance, retrain, status):
    definitions = built.definitions("minutes", schedule="@weekly", upstream={"design": "calls"}, retrain=retrain)
    job = definitions.schedules[0].job_name
    assert definitions.resolve_sensor_def("minutes_build_on_new_meetings").job_name == job
    built.edit("learning_rate = 0.01", "learning_rate = 0.02")  # A code location stays loaded for weeks.
    assert (
        definitions.resolve_job_def(job).execute_in_process(instance=instance, raise_on_error=False).success == retrain
    )
    assert built.sql("SELECT status FROM systems WHERE kind = 'adapter'") == [(status,)]


def test_a_corpus_can_be_downstream_of_a_partitioned_asset(study):
    daily = dg.AssetSpec("calls", partitions_def=dg.DailyPartitionsDefinition("2026-01-01"))
    definitions = dg.Definitions.merge(dg.Definitions([daily]), study.definitions(None, upstream={"design": daily}))
    dg.Definitions.validate_loadable(definitions)
    assert definitions.resolve_asset_graph().get(dg.AssetKey(["small", "corpora"])).parent_keys == {daily.key}
    assert (definitions.executor, definitions.resources) == (None, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upstream": {"desing": "calls"}}, "Did you mean 'design'"),
        ({"upstream": "calls"}, "must map a corpus"),
        ({"upstream": {"design": ["calls", "raw/calls"]}}, "name one asset"),
        ({"retrain": "false"}, "True or False"),
        ({"key_prefix": "our minutes"}, "may hold only letters"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(study, options, message):
    with pytest.raises(MeetMixError, match=message):
        study.definitions(**options)
