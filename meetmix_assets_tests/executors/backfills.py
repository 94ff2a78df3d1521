"""A backfill through the Dagster server that is cancelled, then killed, then finished."""

import signal
import time
from contextlib import suppress

import dagster as dg
import psutil

from meetmix_assets.defs.instance import open_instance
from meetmix_assets.engine.executors.lease import WORKER_MODULE
from meetmix_assets.store.files import locked_if_free
from meetmix_assets_tests.servers import free_port
from meetmix_assets_tests.studies import BALANCED, builds_on, eventually
from meetmix_assets_tests.ui_server import serving_ui

NEW = [BALANCED.replace("s42", f"s{seed}") for seed in (7, 8)]
_LAUNCH = """mutation($keys: [String!]) {
    launchPartitionBackfill(backfillParams: {assetSelection: [{path: ["adapters"]}], partitionNames: $keys}) {
        ... on LaunchBackfillSuccess { backfillId }
    }
}"""
_CANCEL = "mutation($id: String!) { cancelPartitionBackfill(backfillId: $id) { __typename } }"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def cancel_kill_and_finish(study, lock_folders, cluster=None):
    """`cluster` is the process under which the workers run, if they do not run under the UI."""
    study.edit("seeds = [42]", "seeds = [42, 7, 8]")
    study.build(until="mixtures")
    port = free_port()
    with open_instance(study.workspace.folder) as instance:

        def backfill(ui, keys):
            return ui.ask(_LAUNCH, keys=keys)["launchPartitionBackfill"]["backfillId"]

        def statuses():
            return [run.status.value for run in builds_on(instance)]

        with serving_ui(study, port) as ui:
            server = psutil.Process(ui.process.pid)
            first = backfill(ui, NEW)
            workers = _paused_workers(cluster or server, len(NEW))
            ui.ask(_CANCEL, id=first)
            assert eventually(lambda: statuses() == ["CANCELED"] * 2), statuses()
            assert eventually(lambda: all(is_gone(worker.pid) for worker in workers), 60)

            backfill(ui, NEW)
            workers = _paused_workers(cluster or server, len(NEW))
            children = server.children(recursive=True)
            server.kill()
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.send_signal(signal.SIGCONT)
            assert eventually(lambda: all(is_gone(process.pid) for process in [*children, *workers]), 60)

        starting = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTING))
        instance.report_engine_event("Launching.", starting)
        with serving_ui(study, port) as ui:
            assert sorted(statuses()) == ["CANCELED"] * 2 + ["FAILURE"] * 3
            backfill(ui, [BALANCED, *NEW])
            assert eventually(lambda: statuses().count("SUCCESS") == 3, 600), statuses()

        events = instance.fetch_materializations(dg.AssetKey("adapters"), limit=100).records
    trained = [event.partition_key for event in events if not event.asset_materialization.metadata["reused"].value]
    assert sorted(trained) == NEW
    assert study.sql("SELECT count(*) FROM training_runs") == [(3,)]
    root = study.workspace.folder.root
    assert [*root.glob("locks/run.*"), *root.glob("locks/lease.*"), *root.glob("unfinished/*/*/*")] == []
    for lock in (lock for folder in (root, *lock_folders) for lock in folder.rglob("*.lock")):
        with locked_if_free(lock) as is_free:
            assert is_free, lock


def _paused_workers(parent, count):
    """Pauses each worker as it appears, because so small a model would be trained before Dagster acts on a cancel."""
    paused, deadline = set(), time.monotonic() + 300
    while len(paused) < count:
        assert time.monotonic() < deadline
        for process in parent.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.cmdline()[-3:-1] == ["-m", WORKER_MODULE] and process not in paused:
                    process.send_signal(signal.SIGSTOP)
                    paused.add(process)
        time.sleep(0.3)
    return paused
