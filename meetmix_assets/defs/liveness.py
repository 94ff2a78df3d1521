"""Which runs are alive. Dagster shows a run whose process was killed as running forever, and keeps its place taken."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg

from meetmix_assets.store.files import locked, locked_if_free
from meetmix_assets.store.folder import StudyFolder

UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


@contextmanager
def alive(folder: StudyFolder, run_id: str, step: str) -> Iterator[None]:
    """Hold a lock for a run's step. Only a killed process leaves the lock's file behind."""
    folder.create()
    lock = folder.lock(f"run.{run_id}.{step}")
    with ExitStack() as held:
        with locked(folder.lock("runs")):  # So that nobody finds the file before it is locked.
            held.enter_context(locked(lock))
        try:
            yield
        finally:
            with locked(folder.lock("runs")):
                lock.unlink(missing_ok=True)


def live_runs(folder: StudyFolder) -> set[str]:
    """Return the runs that are building the study, on any instance."""
    return {lock.stem.split(".")[1] for lock, is_held in _locks_of_steps(folder).items() if is_held}


def close_dead_runs(instance: dg.DagsterInstance, folder: StudyFolder) -> None:
    for lock in (lock for lock, is_held in _locks_of_steps(folder).items() if not is_held):
        _, run_id, step = lock.stem.split(".", 2)
        if run := instance.get_run_by_id(run_id):  # It may belong to another instance.
            # An executor that starts a process for each step outlives the step, and goes on with the user's steps.
            plan = run.execution_plan_snapshot_id and instance.get_execution_plan_snapshot(
                run.execution_plan_snapshot_id
            )
            has_other_steps = plan and len(plan.step_keys_to_execute) > 1
            if not has_other_steps and not any(stats.end_time for stats in instance.get_run_step_stats(run_id, [step])):
                _close(instance, run)
            lock.unlink(missing_ok=True)


def close_runs_of_an_earlier_server(instance: dg.DagsterInstance, folder: StudyFolder) -> None:
    """Call this while no server is up, so that nothing can be starting a run."""
    living = live_runs(folder)
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED[1:])):
        if run.run_id not in living:
            _close(instance, run)


def _locks_of_steps(folder: StudyFolder) -> dict[Path, bool]:
    """Return whether each is held."""
    found: dict[Path, bool] = {}
    if folder.locks.exists():
        with locked(folder.lock("runs")):
            for lock in folder.locks.glob("run.*.*.lock"):
                with locked_if_free(lock) as is_free:
                    found[lock] = not is_free
    return found


def _close(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    elif not run.is_finished:
        instance.report_run_failed(run, "The run's process is gone. Its finished work is kept.")
