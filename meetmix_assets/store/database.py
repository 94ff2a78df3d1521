"""Building one DuckDB file: real tables from the partitions' Parquet files, and the views in sql/views."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow
import pyarrow.parquet

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.hashing import digest, path_digest
from meetmix_assets.store.migrations import FILL_IN_LANGUAGES
from meetmix_assets.store.outputs import damaged
from meetmix_assets.store.tables import TABLES

_VIEWS = BUNDLED / "sql" / "views"
_PUBLISHED_SCORES = BUNDLED / "data" / "published_scores.csv"
_BYTES_IN_A_TRANSACTION = 250_000_000

Files = Mapping[str, Sequence[Path]]
"""The Parquet files of each table, keyed by the table's name."""


def layout_digest() -> str:
    """Return a digest that changes when a release would build a different database from the same partitions."""
    columns = {name: [table.comment, table.columns] for name, table in TABLES.items()}
    return digest([columns, path_digest(_VIEWS), path_digest(_PUBLISHED_SCORES)])


def open_database(path: Path | str = ":memory:", **options: Any) -> duckdb.DuckDBPyConnection:
    """Connect to DuckDB with its progress bar off, because the bar would end up in a command's CSV or JSON output."""
    return duckdb.connect(path, **options).execute("SET enable_progress_bar = false")


def build_database(path: Path, frames: Mapping[str, pl.DataFrame], files: Files) -> None:
    with _open_to_write(path) as database:
        fill_database(database, frames, files)


def update_database(path: Path, frames: Mapping[str, pl.DataFrame], replaced: Files, added: Files) -> None:
    """Update a copy of an earlier database that has the same layout.

    A table that is not in `frames`, `replaced` or `added` keeps its rows.
    """
    with _open_to_write(path) as database:
        database.begin()
        for name in (*frames, *replaced):
            _create(database, name)
        _load(database, frames, {**replaced, **added})
        database.commit()


def fill_database(database: duckdb.DuckDBPyConnection, frames: Mapping[str, pl.DataFrame], files: Files) -> None:
    published = pl.read_csv(_PUBLISHED_SCORES, schema=TABLES["published_scores"].schema, glob=False)
    database.begin()
    for name in TABLES:
        _create(database, name)
    _load(database, {**frames, "published_scores": published}, files)
    for view in sorted(_VIEWS.glob("*.sql")):
        database.execute(view.read_text(encoding="utf-8"))
    database.commit()


def _open_to_write(path: Path) -> duckdb.DuckDBPyConnection:
    # Use the oldest storage format, so that DuckDB 1.x clients can open the file.
    return open_database(path, config={"storage_compatibility_version": "v1.0.0", "memory_limit": "2GB"})


def _create(database: duckdb.DuckDBPyConnection, name: str) -> None:
    table = TABLES[name]
    columns = ", ".join(f'"{column}" {kind}' for column, (kind, _) in table.columns.items())
    statements = [
        f"CREATE OR REPLACE TABLE {name} ({columns})",
        f"COMMENT ON TABLE {name} IS {_literal(table.comment)}",
        *(f'COMMENT ON COLUMN {name}."{column}" IS {_literal(about)}' for column, (_, about) in table.columns.items()),
    ]
    database.execute("; ".join(statements))


def _load(database: duckdb.DuckDBPyConnection, frames: Mapping[str, pl.DataFrame], files: Files) -> None:
    uncommitted = 0
    for name in TABLES:
        if name in frames:
            _insert(database, name, frames[name].to_arrow())
        for file in files.get(name, ()):
            rows = _read_parquet(file)
            _insert(database, name, rows)
            # Commit early, because DuckDB holds a transaction's rows in memory. Nobody reads the unfinished file.
            if (uncommitted := uncommitted + rows.nbytes) > _BYTES_IN_A_TRANSACTION:
                database.execute("COMMIT; CHECKPOINT; BEGIN")
                uncommitted = 0
    database.execute(FILL_IN_LANGUAGES)
    for name, table in TABLES.items():
        if table.status_from:
            status = f"(SELECT status FROM partitions WHERE asset = {_literal(table.status_from)})"
            database.execute(f"UPDATE {name} SET status = {status} WHERE status IS DISTINCT FROM {status}")


def _read_parquet(file: Path) -> pyarrow.Table:
    # DuckDB's read_parquet would treat a * or [ in the study's path as a glob pattern.
    try:
        return pyarrow.parquet.ParquetFile(file).read()
    except (OSError, pyarrow.ArrowException) as error:
        raise damaged(file, error) from error


def _insert(database: duckdb.DuckDBPyConnection, table: str, rows: pyarrow.Table) -> None:
    # Insert by name, so that a partition stored before a column existed gets NULL in that column.
    database.register("incoming", rows)
    database.execute(f"INSERT INTO {table} BY NAME SELECT * FROM incoming")
    database.unregister("incoming")


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
