"""Running a corpus's query with DuckDB, in a process of its own that starts in the study file's folder.

DuckDB looks for a relative path in the working directory first, where another file could have the same name.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import object_path

_PREPARING = (duckdb.StatementType.ATTACH, duckdb.StatementType.SET)
_SETTINGS = {"autoinstall_known_extensions": "false", "temp_directory": ""}


def query_as_json_lines(query: str, folder: Path, max_mb: int) -> bytes:
    """Return the query's rows in sorted order, since DuckDB's own order can differ from run to run."""
    command = [sys.executable, "-P", "-m", __name__, str(folder), str(max_mb)]
    done = subprocess.run(command, input=query.encode(), capture_output=True, check=False)
    if done.returncode:
        raise MeetMixError(done.stderr.decode(errors="replace").strip() or "It was killed. Did the memory run out?")
    return b"".join(sorted(done.stdout.splitlines(keepends=True)))


def _rows(query: str, empty_database: Path) -> Iterator[str]:
    # A connection that is read-only attaches other databases in the same way, and so never creates or changes one.
    duckdb.connect(empty_database).close()
    with duckdb.connect(empty_database, read_only=True, config=dict(_SETTINGS)) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if "s3://" in query.lower():
            database.register_filesystem(object_path("s3://bucket").fs)
        statements = database.extract_statements(query)
        kinds = [statement.type for statement in statements]
        if kinds[-1:] != [duckdb.StatementType.SELECT] or any(kind not in _PREPARING for kind in kinds[:-1]):
            raise MeetMixError("It must be one SELECT, which ATTACH, USE and SET may come before.")
        for statement in statements[:-1]:
            database.execute(statement)
        result = database.sql(statements[-1])
        if twice := sorted({name for name in result.columns if result.columns.count(name) > 1}):
            raise MeetMixError(f"It gives the column '{twice[0]}' twice. Leave one out, or rename it with AS.")
        rows = result.set_alias("meetmix_row").select("to_json(meetmix_row)")
        for batch in rows.to_arrow_reader(100):
            yield from batch.column(0).to_pylist()


def _main(folder: str, max_mb: str) -> None:
    os.chdir(folder)
    room = int(max_mb) * 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for row in _rows(sys.stdin.buffer.read().decode(), Path(scratch, "meetmix_query.duckdb")):
                if (room := room - sys.stdout.buffer.write(f"{row}\n".encode())) < 0:
                    raise MeetMixError(f"Its rows are over the limit of {int(max_mb):,} MB.")
        except (duckdb.Error, MeetMixError, OSError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
