"""The study's own Dagster instance, which commands and `meetmix ui` share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import dagster as dg
import yaml

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import causes_of
from meetmix_assets.defs.liveness import close_dead_runs
from meetmix_assets.store.files import locked, write_text
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.migrations import upgraded_dagster_settings

_DAMAGED_SQLITE = re.compile(r"file is not a database|database disk image is malformed")
# Dagster would capture a command's output, which then no longer goes straight to the terminal.
_NO_CAPTURE = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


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
    folder.create()
    # Two processes would conflict if they created the instance's tables at the same time.
    with explaining_damaged_history(folder), locked(folder.lock("dagster")):
        folder.dagster.mkdir(exist_ok=True)
        file = folder.dagster / "dagster.yaml"
        if not file.exists():
            write_text(file, (BUNDLED / "dagster.yaml").read_text(encoding="utf-8"))
        # Read the settings here: Dagster treats their path as a glob pattern, and misses them if it contains a `[`.
        stored = yaml.safe_load(file.read_bytes()) or {}
        settings = upgraded_dagster_settings(deepcopy(stored))
        if max_runs:
            settings.setdefault("concurrency", {}).setdefault("runs", {})["max_concurrent_runs"] = max_runs
        if settings != stored:
            write_text(file, yaml.safe_dump(settings))
        instance = dg.DagsterInstance.local_temp(str(folder.dagster), settings | _NO_CAPTURE)
        close_dead_runs(instance, folder)
    return instance
