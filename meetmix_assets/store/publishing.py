"""Writing the next DuckDB snapshot, reusing as much of the previous one as possible."""

from pathlib import Path

import polars as pl

from meetmix_assets.store.database import Files, build_database, layout_digest, update_database
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.snapshots import Sources, start_from_earlier
from meetmix_assets.store.tables import TABLES


def write_snapshot(
    folder: StudyFolder, frames: dict[str, pl.DataFrame], files: Files, anew: bool, path: Path
) -> Sources:
    """Write a snapshot to `path`, and return the layout and the files that it was built from.

    Most updates add one partition, so this starts from an earlier snapshot and changes only the tables that differ.
    """
    stamps = {table: {_stamp(folder, file): file for file in files.get(table, ())} for table in TABLES}
    sources = {"layout": layout_digest(), "files": {table: list(by_stamp) for table, by_stamp in stamps.items()}}
    earlier = None if anew else start_from_earlier(folder, path)
    if earlier is None or earlier["layout"] != sources["layout"]:
        path.unlink(missing_ok=True)
        build_database(path, frames, files)
        return sources
    replaced, added = {}, {}
    for table, by_stamp in stamps.items():
        if (held := set(earlier["files"][table])) <= by_stamp.keys():
            added[table] = [file for stamp, file in by_stamp.items() if stamp not in held]
        else:
            replaced[table] = list(by_stamp.values())
    update_database(path, frames, replaced, added)
    return sources


def _stamp(folder: StudyFolder, file: Path) -> str:
    """Identify a file by path, size and modification time, since a removed and rebuilt output has the same path."""
    stat = file.stat()
    return f"{file.relative_to(folder.root).as_posix()} {stat.st_size} {stat.st_mtime_ns}"
