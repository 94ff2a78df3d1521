"""Keeping results.duckdb up to date with the stored partitions and the study file."""

import atexit
import json
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from meetmix_assets.assets.answers.history import history_rows
from meetmix_assets.assets.estimates import Sampling, holds_scores, score_estimates
from meetmix_assets.assets.grid_tables import grid_rows
from meetmix_assets.assets.pins import Pins
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.children import temporary_folder
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import log
from meetmix_assets.engine.plan import Planner, State
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.store.database import build_database, layout_digest
from meetmix_assets.store.files import locked
from meetmix_assets.store.last_check import CheckedPartition, write_last_check
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.publishing import write_snapshot
from meetmix_assets.store.snapshots import newest_contents, publish_snapshot
from meetmix_assets.store.tables import TABLES

States = dict[Partition, State]
Rows = dict[str, list[dict[str, Any]]]

_LEAST_SECONDS_BETWEEN_UPDATES = 10
# After an update, wait 20 times as long as it took. Updates then use at most a twentieth of a run of short steps.
_WORK_PER_UPDATE = 20


@dataclass(frozen=True)
class _Contents:
    """What the database should hold at one moment."""

    workspace: Workspace
    states: States
    rows: Rows
    """The rows that come from the plan and not from a Parquet file, by table."""
    files: dict[str, list[Path]]

    @cached_property
    def digest(self) -> str:
        # The series come from the partitions, and the rest of what intervals depend on from these settings.
        metrics = self.workspace.study.metrics
        return digest([layout_digest(), self.rows, metrics.resamples, metrics.resample_by, metrics.seed])

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        frames = {table: TABLES[table].frame(rows) for table, rows in self.rows.items()}
        return frames | {"score_estimates": self._score_estimates()}

    def _score_estimates(self) -> pl.DataFrame:
        outputs = {partition: state.output for partition, state in self.states.items() if state.output}
        sampling = Sampling.of(self.workspace, outputs.get)
        found = [score_estimates(p.asset, output, sampling) for p, output in outputs.items() if holds_scores(output)]
        return pl.concat([TABLES["score_estimates"].frame([]), *found])


def refresh_database(workspace: Workspace, anew: bool = False) -> Path:
    """Build a new snapshot unless the newest one is up to date, and return the database's path.

    Several updates that wait for the lock therefore produce only one snapshot.
    """
    workspace.require_study_file("update its database")
    folder = workspace.folder
    # Check without the lock first, so that an up-to-date study can be queried on a read-only disk.
    shown = newest_contents(folder)
    contents = _survey(_as_the_file_now_stands(workspace))
    if anew or shown != contents.digest:
        with explaining_exhaustion(folder.root), locked(folder.lock("database")):
            # Another process has just published, and may have seen newer outputs.
            if (latest := newest_contents(folder)) != shown:
                contents = _survey(_as_the_file_now_stands(workspace))
            if anew or latest != contents.digest:
                write = partial(write_snapshot, folder, contents.frames, contents.files, anew)
                publish_snapshot(folder, contents.digest, write)
    record_check(contents.workspace, contents.states)
    with suppress(OSError):  # The disk may be read-only.
        _link_what_is_current(contents.workspace, contents.states)
    return folder.database


class Publisher:
    """Updates the database during a run. An update is slower in a larger study, so short steps share one update."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._due = workspace, time.monotonic() + _LEAST_SECONDS_BETWEEN_UPDATES
        self.is_behind = False

    def publish_if_due(self, before_long_step: bool = False) -> None:
        if before_long_step or time.monotonic() >= self._due:
            self.publish()

    def publish(self) -> None:
        if self.is_behind and self._workspace.folder.exists and not self._workspace.last_check:
            started = time.monotonic()
            try:
                refresh_database(self._workspace)
            except MeetMixError as error:  # The run goes on: the next command that reads the database tries again.
                log.warning(f"The database was not updated. {error}")
            pause = max(_LEAST_SECONDS_BETWEEN_UPDATES, _WORK_PER_UPDATE * (time.monotonic() - started))
            self.is_behind, self._due = False, time.monotonic() + pause


def temporary_database(workspace: Workspace) -> Path:
    """Build a database outside the study's folder, from its Parquet files. It lasts until this process ends.

    This is for a folder that was opened without its study file. The folder's DuckDB file is never opened, because a
    file from someone else can contain views and macros that read this machine's files.
    """
    contents = _survey(workspace)
    stamps = [(str(file), file.stat().st_mtime_ns) for files in contents.files.values() for file in files]
    path = Path(_temporary_folder(), short(digest([contents.digest, stamps])), workspace.folder.database.name)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with explaining_exhaustion(path.parent):
            unfinished = path.with_name(f"{uuid.uuid4().hex}.duckdb")
            build_database(unfinished, contents.frames, contents.files)
        unfinished.replace(path)
    return path


def _link_what_is_current(workspace: Workspace, states: States) -> None:
    """A link to an outdated page would go on showing its old answer."""
    for partition, state in states.items():
        if not STEPS[partition.asset].is_linked:
            continue
        if state.status == "current" and state.output:
            workspace.outputs.link(partition.asset, state.output)
        else:
            workspace.outputs.unlink(partition.asset)


def record_check(workspace: Workspace, states: States) -> None:
    """Record the settings and every partition's status, so that the folder can be opened without its study file."""
    with suppress(OSError):  # The earlier settings are about to be replaced, and `Pins` may need them.
        for model in workspace.served_models:
            Pins(workspace.folder, "pin").changed_style(model)
    prompts = {}
    for name, (kind, file) in workspace.study.prompt_files.items():
        with suppress(MeetMixError):  # The partitions that need this prompt are recorded as outdated.
            prompts[name] = load_prompt(kind, file).template
    partitions = {
        str(partition): CheckedPartition(
            status=state.status, reason=state.reason, contents=state.output.contents_digest if state.output else None
        )
        for partition, state in states.items()
    }
    write_last_check(workspace.folder, workspace.study.model_dump(mode="json", exclude_unset=True), prompts, partitions)


@cache
def _temporary_folder() -> Path:
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    return until_exit.enter_context(temporary_folder())


def _survey(workspace: Workspace) -> _Contents:
    planner = Planner(workspace)
    states = {partition: planner.state(partition) for partition in all_partitions(workspace)}
    files = defaultdict(list)
    for state in states.values():
        for file in state.output.table_files() if state.output else ():
            files[file.stem].append(file)
    return _Contents(workspace, states, _plan_rows(workspace, states), files)


def _as_the_file_now_stands(workspace: Workspace) -> Workspace:
    """Read the study file again, or return `workspace` if the file is now invalid or names a different folder.

    A long run keeps the settings that it began with, but the database must still show a seed that was added since.
    """
    try:
        latest = workspace.reopened()
    except MeetMixError:
        return workspace
    return replace(latest, fetched=workspace.fetched) if latest.folder == workspace.folder else workspace


def _plan_rows(workspace: Workspace, states: States) -> Rows:
    return {
        **grid_rows(workspace, {partition: state.status for partition, state in states.items()}),
        "decision_history": history_rows(workspace),
        "partitions": [_partition_row(workspace, partition, state) for partition, state in states.items()],
        "checks": [
            {"asset": partition.asset, "partition": partition.key, "name": name, **asdict(finding)}
            | {"severity": STEPS[partition.asset].severity_of(name)}
            for partition, state in states.items()
            if state.output
            for name, finding in state.output.manifest.findings.items()
        ],
    }


def _partition_row(workspace: Workspace, partition: Partition, state: State) -> dict[str, Any]:
    output = state.output
    return {
        "asset": partition.asset,
        "partition": partition.key,
        "status": state.status,
        "reason": state.reason,
        "folder": output and output.folder.relative_to(workspace.folder.root).as_posix(),
        "built_at": output and output.manifest.built_at,
        "seconds": output and output.manifest.seconds,
        "fingerprint": output and json.dumps(output.manifest.fingerprint),
    }
