"""Writing the next DuckDB file with as little work as the last one allows."""

from pathlib import Path

import polars as pl

from meetmix_assets.store.database import Files, build_database, layout_digest, update_database
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.snapshots import Sources, copy_newest
from meetmix_assets.store.tables import TABLES


def write_snapshot(
    folder: StudyFolder, frames: dict[str, pl.DataFrame], files: Files, anew: bool, path: Path
) -> Sources:
    """Most publishes add one partition, so the last file is copied and only the tables that differ are touched."""
    stamps = {table: {_stamp(folder, file): file for file in files.get(table, ())} for table in TABLES}
    sources = {"layout": layout_digest(), "files": {table: list(own) for table, own in stamps.items()}}
    earlier = None if anew else copy_newest(folder, path)
    if earlier is None or earlier["layout"] != sources["layout"]:
        path.unlink(missing_ok=True)
        build_database(path, frames, files)
        return sources
    replaced, added = {}, {}
    for table, own in stamps.items():
        if (held := set(earlier["files"][table])) <= own.keys():
            added[table] = [file for stamp, file in own.items() if stamp not in held]
        else:
            replaced[table] = list(own.values())
    update_database(path, frames, replaced, added)
    return sources


def _stamp(folder: StudyFolder, file: Path) -> str:
    """With its time, since an output that was removed and built again has the same name."""
    stat = file.stat()
    return f"{file.relative_to(folder.root).as_posix()} {stat.st_size} {stat.st_mtime_ns}"
