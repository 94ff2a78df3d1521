"""The Dagster instance of each study, and its recovery from runs that were killed."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import causes_of
from meetmix_assets.store.files import locked, locked_if_free, write_text
from meetmix_assets.store.folder import StudyFolder

UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
_DAMAGED_SQLITE = re.compile(r"file is not a database|database disk image is malformed")

# This tag names the run's marker file, if the launcher created the marker before the run had an id.
MARKER_TAG = "meetmix/marker"
# This tag is set on a run whose launcher will update the database itself.
PUBLISH_LATER_TAG = "meetmix/publish-later"
# This tag is set on a run that a command or the Python API launched, and not the UI.
COMMAND_TAG = "meetmix/command"
# This tag names the run of the job that launched this one.
JOB_TAG = "meetmix/job"
_RUN_LAUNCHER = {"module": "meetmix_assets.defs.terminating", "class": "RunLauncher"}
# A run without MARKER_TAG has no marker while its process starts or ends. It counts as dead after this much silence.
_SECONDS_WITHOUT_MARKER = 180


@contextmanager
def explaining_damaged_history(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except MeetMixError:
        raise
    except Exception as error:
        if isinstance(error, yaml.YAMLError) or _DAMAGED_SQLITE.search(causes_of(error)):
            raise MeetMixError(
                f"Dagster's history of runs in {folder.dagster} is damaged. Move that folder away and run again: no "
                "result depends on it."
            ) from error
        raise


def open_instance(folder: StudyFolder, max_runs: int | None = None) -> dg.DagsterInstance:
    with explaining_damaged_history(folder):
        return _open_instance(folder, max_runs)


def _open_instance(folder: StudyFolder, max_runs: int | None) -> dg.DagsterInstance:
    folder.create()
    # Two processes would conflict if they created the instance's tables at the same time.
    with locked(folder.lock("dagster")):
        folder.dagster.mkdir(exist_ok=True)
        settings = folder.dagster / "dagster.yaml"
        if not settings.exists():
            write_text(settings, (BUNDLED / "dagster.yaml").read_text(encoding="utf-8"))
        # Read the settings here: Dagster treats their path as a glob pattern, and misses them if it contains a `[`.
        overrides = yaml.safe_load(settings.read_bytes()) or {}
        if max_runs:
            overrides.setdefault("run_launcher", _RUN_LAUNCHER)
            overrides.setdefault("concurrency", {}).setdefault("runs", {})["max_concurrent_runs"] = max_runs
            write_text(settings, yaml.safe_dump(overrides))
        instance = dg.DagsterInstance.local_temp(str(folder.dagster), overrides)
    fail_dead_runs(instance, folder)
    return instance


def marker_of(run: dg.DagsterRun) -> str | None:
    """Return the marker of a run that a job or command launched. One that is re-executed only inherits the tag."""
    return None if run.parent_run_id else run.tags.get(MARKER_TAG)


@contextmanager
def running(run_id: str, folder: StudyFolder) -> Iterator[None]:
    """Mark a run as alive with a marker file and a lock. If the process is killed, only the marker remains."""
    with locked(folder.lock(f"run.{run_id}")):
        _marker(run_id, folder).touch()
        try:
            yield
        finally:
            _marker(run_id, folder).unlink()
    folder.lock(f"run.{run_id}").unlink(missing_ok=True)


def fail_dead_runs(instance: dg.DagsterInstance, folder: StudyFolder, no_ui_is_up: bool = False) -> None:
    """Mark killed runs as failed. Dagster would show them as running forever, and count them in the queue's limit.

    With `no_ui_is_up`, nothing can still be starting a run for the UI, so such a run is failed without waiting.
    """
    for run in instance.get_runs(dg.RunsFilter(statuses=[*UNDER_WAY, dg.DagsterRunStatus.NOT_STARTED])):
        name = marker_of(run) or run.run_id
        if _marker(name, folder).exists():
            with locked_if_free(folder.lock(f"run.{name}")) as dead:
                if dead and _marker(name, folder).exists():
                    _close(instance, run, "The run's process is gone. Its finished work is kept.")
                    for owner in {name, run.run_id}:
                        _marker(owner, folder).unlink(missing_ok=True)
        elif marker_of(run) or no_ui_is_up or _seconds_of_silence(instance, run) > _SECONDS_WITHOUT_MARKER:
            _close(instance, run, "The run's process never started, or is gone.")


def _close(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    latest = instance.get_run_by_id(run.run_id)  # It may have ended since it was listed.
    if latest and latest.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(latest)
    elif latest and not latest.is_finished:
        instance.report_run_failed(latest, why)


def _seconds_of_silence(instance: dg.DagsterInstance, run: dg.DagsterRun) -> float:
    newest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return time.time() - newest[0].timestamp if newest else 0


def _marker(run_id: str, folder: StudyFolder) -> Path:
    return folder.lock(f"run.{run_id}").with_suffix(".started")
