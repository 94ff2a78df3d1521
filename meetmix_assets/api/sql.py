"""Read-only SQL queries on a study's up-to-date database."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.core.formats.text import read_text
from meetmix_assets.core.progress import log
from meetmix_assets.engine.database import refresh_database, temporary_database
from meetmix_assets.store.database import fill_database, open_database
from meetmix_assets.store.guarding import refuse_writing_to_studies

MAX_QUERY_FILE_MB = 10

Result = tuple[list[str], list[tuple[Any, ...]]]


def connect(workspace: Workspace) -> duckdb.DuckDBPyConnection:
    if not workspace.folder.exists:
        raise MeetMixError(
            f"The study '{workspace.study.name}' has no results in {workspace.folder.root}. Start it with "
            "`meetmix run`, or set MEETMIX_HOME to the folder that holds it."
        )
    if workspace.last_check:
        return open_database(temporary_database(workspace), read_only=True)
    try:
        return open_database(refresh_database(workspace), read_only=True)
    except duckdb.IOException:
        # Another program has the newest snapshot open for writing, which locks out readers. Build a new snapshot.
        return open_database(refresh_database(workspace, anew=True), read_only=True)


def bundled_queries() -> dict[str, Path]:
    return {file.stem: file for file in sorted((BUNDLED / "sql").glob("*.sql"))}


def list_queries() -> Result:
    """List the bundled queries, each with the first line of its comment."""
    files = bundled_queries().items()
    return ["name", "shows"], [(name, read_text(file, 1).partition("\n")[0].lstrip("- ")) for name, file in files]


def run_query(workspace: Workspace, query_or_file: str) -> Result:
    """Run the query, and return the column names and rows of its last statement."""
    with _last_statement(workspace, query_or_file) as (database, statement):
        result = database.execute(statement)
        return _distinct([column[0] for column in result.description]), result.fetchall()


def query_frame(workspace: Workspace, query_or_file: str) -> pl.DataFrame:
    """Run the query, and return its last statement's result as a polars frame (empty for a statement such as COPY)."""
    with _last_statement(workspace, query_or_file) as (database, statement):
        if (result := database.sql(statement)) is None:
            return pl.DataFrame()
        return pl.DataFrame(result.to_arrow_table().rename_columns(_distinct(result.columns)))


@contextmanager
def _last_statement(
    workspace: Workspace, query_or_file: str
) -> Iterator[tuple[duckdb.DuckDBPyConnection, duckdb.Statement]]:
    """Run every statement of the query except the last. Yield the connection and the last statement for the caller."""
    query = query_text(query_or_file)
    with _connect_for(workspace, query) as database:
        _warn_of_outdated(database, query)
        try:
            if not (statements := database.extract_statements(query)):
                raise MeetMixError("The query is empty.")
            for statement in statements[:-1]:
                refuse_writing_to_studies(database, statement, workspace.folder)
                database.execute(statement)
            refuse_writing_to_studies(database, statements[-1], workspace.folder)
            yield database, statements[-1]
        except duckdb.Error as error:
            if isinstance(error, duckdb.InterruptException):
                raise KeyboardInterrupt from None
            raise MeetMixError(f"The query failed. {error}") from error


def query_text(written: str) -> str:
    return read_text(file, MAX_QUERY_FILE_MB) if (file := query_file(written)) else written


def query_file(written: str) -> Path | None:
    """Return the user's file or the bundled query that `written` names, or None if it is SQL itself."""
    bundled, name = bundled_queries(), written.strip().lower().removeprefix("sql/").removesuffix(".sql")
    name = re.sub(r"table[-_]?0?(\d+)", lambda match: f"table_{match[1]:0>2}", name.replace("-", "_"))
    if name not in bundled and name.startswith("paper_table_"):  # Some tables already have the paper's layout.
        name = name.removeprefix("paper_")
    # Path.is_file would raise an error on a query that is too long to be a file name.
    if os.path.isfile(written):  # noqa: PTH113
        return Path(written)
    if name in bundled or (written.endswith(".sql") and " " not in written):
        return bundled.get(name, Path(written))
    if re.fullmatch(r"\w+", name):
        raise MeetMixError(f"No query is named '{written}'. {suggest(name, bundled)} `meetmix sql` lists them.")
    return None


def _connect_for(workspace: Workspace, query: str) -> duckdb.DuckDBPyConnection:
    """Connect to the study's database. A query on `published_scores` works even before the study has any results."""
    if workspace.folder.exists or "published_scores" not in query.lower():
        return connect(workspace)
    database = open_database()
    fill_database(database, {}, {})
    return database


def _warn_of_outdated(database: duckdb.DuckDBPyConnection, query: str) -> None:
    stale = dict(
        database.execute("SELECT asset, count(*) FROM partitions WHERE status = 'outdated' GROUP BY ALL").fetchall()
    )
    if count := sum(count for asset, count in stale.items() if STEPS[asset].is_partitioned):
        outdated = "1 partition is" if count == 1 else f"{count} partitions are"
        log.warning(f"{outdated} outdated. Filter on status = 'current' where a table has it; `meetmix plan` says why.")
    due = database.execute("FROM partitions WHERE asset = 'contrasts' AND status != 'current'").fetchall()
    if due and re.search(r"contrasts|\b(from|join)\s+(decision|ranking)\b", query, re.IGNORECASE):
        log.warning("The contrasts and the decision are missing or outdated. `meetmix report` builds them.")


def _distinct(names: list[str]) -> list[str]:
    """Add a number to repeated column names. A join can repeat a name, and a JSON object would keep only one column."""
    distinct: list[str] = []
    for name in names:
        candidates = (name, *(f"{name}_{number}" for number in range(1, len(names))))
        distinct.append(next(candidate for candidate in candidates if candidate not in distinct))
    return distinct
