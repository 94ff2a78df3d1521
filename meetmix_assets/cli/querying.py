"""`meetmix sql`: read-only queries on an up-to-date database."""

import os
from pathlib import Path
from typing import Any

import duckdb

from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline.results import refresh_database
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log
from meetmix_assets.textfiles import read_text

MAX_QUERY_FILE_MB = 10


def connect(workspace: Workspace) -> duckdb.DuckDBPyConnection:
    if not workspace.folder.exists:
        raise MeetMixError(
            f"The study '{workspace.study.name}' has no results in {workspace.folder.root}. Start it with "
            "`meetmix run`, or set MEETMIX_HOME to the folder that holds it."
        )
    try:
        return duckdb.connect(refresh_database(workspace), read_only=True)
    except duckdb.IOException:
        # Another program has the newest snapshot open for writing, which locks readers out of that one.
        return duckdb.connect(refresh_database(workspace, anew=True), read_only=True)


def run_query(workspace: Workspace, query_or_file: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The last statement's column names and rows."""
    # Not Path.is_file, which raises on a query too long to be a file's name.
    is_file = os.path.isfile(query_or_file) or (query_or_file.endswith(".sql") and " " not in query_or_file)  # noqa: PTH113
    query = read_text(Path(query_or_file), MAX_QUERY_FILE_MB) if is_file else query_or_file
    with connect(workspace) as database:
        if outdated := database.execute("SELECT count(*) FROM partitions WHERE status = 'outdated'").fetchall()[0][0]:
            log.warning(f"{outdated} partitions are outdated. Filter on status = 'current'; `meetmix plan` says why.")
        try:
            if not database.extract_statements(query):
                raise MeetMixError("The query is empty.")
            result = database.execute(query)
            return _distinct([column[0] for column in result.description]), result.fetchall()
        except duckdb.Error as error:
            raise MeetMixError(f"The query failed. {error}") from error


def _distinct(names: list[str]) -> list[str]:
    """A join can repeat a column's name, and a JSON object would keep only one of the two."""
    distinct: list[str] = []
    for name in names:
        candidates = (name, *(f"{name}_{number}" for number in range(1, len(names))))
        distinct.append(next(candidate for candidate in candidates if candidate not in distinct))
    return distinct
