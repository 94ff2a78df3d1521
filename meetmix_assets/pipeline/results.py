"""Keeping results.duckdb in step with the stored partitions and with the study file."""

import json
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest
from meetmix_assets.pipeline.exhaustion import explaining_exhaustion
from meetmix_assets.pipeline.plan import Planner, State, Status
from meetmix_assets.pipeline.selection import all_partitions
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.store.database import layout_digest
from meetmix_assets.store.files import locked
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.publishing import write_snapshot
from meetmix_assets.store.snapshots import newest_contents, publish_snapshot
from meetmix_assets.store.tables import TABLES

States = dict[Partition, State]
Rows = dict[str, list[dict[str, Any]]]


def refresh_database(workspace: Workspace, anew: bool = False) -> Path:
    """Builds a new snapshot unless the newest one already shows what is stored, so queued publishes become one."""
    folder = workspace.folder
    # Looked at first without the lock, so that an up-to-date study can be queried where it is read-only.
    shown = newest_contents(folder)
    contents, rows, files = _survey(workspace)
    if anew or shown != contents:
        with explaining_exhaustion(folder.root), locked(folder.lock("database")):
            if (latest := newest_contents(folder)) != shown:  # Another process has published, and may have seen more.
                contents, rows, files = _survey(workspace)
            if anew or latest != contents:
                frames = {table: TABLES[table].frame(own) for table, own in rows.items()}
                publish_snapshot(folder, contents, partial(write_snapshot, folder, frames, files, anew))
    return folder.database


def _survey(workspace: Workspace) -> tuple[str, Rows, dict[str, list[Path]]]:
    """A digest of what the database should hold, the rows that come from the plan, and each table's files."""
    workspace = _as_the_file_now_stands(workspace)
    planner = Planner(workspace)
    states = {partition: planner.state(partition) for partition in all_partitions(workspace)}
    files = defaultdict(list)
    for state in states.values():
        for file in state.output.table_files() if state.output else ():
            files[file.stem].append(file)
    rows = _plan_rows(workspace, states)
    return digest([layout_digest(), rows]), rows, files


def _as_the_file_now_stands(workspace: Workspace) -> Workspace:
    """A long run keeps the settings that it began with, but must not hide a seed that was added since."""
    try:
        latest = Workspace.open(workspace.origin, workspace.folder.root.parent)
    except MeetMixError:
        return workspace
    return latest if latest.folder == workspace.folder else workspace


def _plan_rows(workspace: Workspace, states: States) -> Rows:
    return {
        "mixtures": [
            {"mixture": key, **asdict(mixture), "status": states[Partition("mixtures", key)].status}
            for key, mixture in workspace.mixtures.items()
        ],
        "systems": [
            asdict(system)
            | {
                "system": key,
                "status": _system_status(key, states),
                "kind": system.kind,
                "mixture": system.mixture and system.mixture.key,
            }
            for key, system in workspace.systems.items()
        ],
        "partitions": [_partition_row(workspace, partition, state) for partition, state in states.items()],
        "checks": [
            {"asset": partition.asset, "partition": partition.key, "name": name, **asdict(finding)}
            for partition, state in states.items()
            if state.output
            for name, finding in state.output.manifest.findings.items()
        ],
    }


def _system_status(key: str, states: States) -> Status:
    """Current once it is scored; outdated as soon as its adapter, minutes or scores are."""
    own = [states.get(Partition(asset, key)) for asset in ("adapters", "predictions", "metric_scores")]
    statuses = {state.status for state in own if state}
    return "outdated" if "outdated" in statuses else "missing" if "missing" in statuses else "current"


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
