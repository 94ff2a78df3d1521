"""The files of a corpus that is no single path on this machine: a glob, an s3:// address or a query."""

import re
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from fsspec.utils import glob_translate

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import bytes_digest, digest, path_digest
from meetmix_assets.core.object_storage import object_path
from meetmix_assets.meetings.corpora.archive import ARCHIVE_SUFFIXES
from meetmix_assets.meetings.corpora.files import MAX_FILES, READ_SUFFIXES, File, file_at, is_ignored, paths_in
from meetmix_assets.meetings.corpora.tables import MAX_TABLE_MB
from meetmix_assets.store.corpus_query import query_as_json_lines

_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Gathered:
    files: list[File]
    digest: str
    is_table: bool
    """Whether it is one table of meetings. Other files are read as those of a folder are."""


def is_a_glob(path: Path) -> bool:
    return bool(_WILDCARD.search(str(_root_and_pattern(path)[1])))


def gather_glob(path: Path) -> Gathered:
    root, pattern = _root_and_pattern(path)
    try:
        names = set()
        for match in root.glob(str(pattern)):
            within = match.relative_to(root)
            if not any((root / folder / "format.json").exists() for folder in within.parents):  # A study's outputs.
                inside = paths_in(match) if match.is_dir() else [""]
                names |= {(within / name).as_posix() for name in inside}
            if len(names) > MAX_FILES:
                break
        kept = _kept(sorted(names), path)
        contents = {name: _is_read(name) and path_digest(root / name) for name in kept}
    except (OSError, ValueError) as error:
        raise MeetMixError(f"{path} cannot be read: {error}.") from error
    return Gathered([file_at(root / name, name) for name in kept], digest(contents), is_table=False)


def gather_objects(address: str) -> Gathered:
    """An object's ETag stands for its contents, so that telling whether a corpus has changed downloads nothing."""
    bucket, _, key = address.removeprefix("s3://").rstrip("/").partition("/")
    if key.lower().endswith(ARCHIVE_SUFFIXES):
        raise MeetMixError(f"{address} is an archive, which is read only from this machine. Unpack it, or download it.")
    plain, *wild = _WILDCARD.split(key, maxsplit=1)
    root = f"{bucket}/{plain.rpartition('/')[0] if wild else key}".rstrip("/")
    storage = object_path(f"s3://{bucket}").fs

    def ask(request: Any, name: str, **options: Any) -> Any:
        try:
            return request(name, **options)
        except Exception as error:  # s3fs lets through whatever botocore and aiohttp raise.
            raise MeetMixError(f"s3://{name} cannot be read: {error}") from error

    objects = ask(storage.find, root, detail=True)
    if is_table := not wild and root in objects and objects[root]["size"] > 0:
        objects, root = {root: objects[root]}, root.rpartition("/")[0]
    elif wild:
        matches = re.compile(glob_translate(f"{bucket}/{key}")).match
        objects = {name: o for name, o in objects.items() if any(map(matches, _with_folders(name)))}
    named = {name.removeprefix(f"{root}/"): found for name, found in objects.items() if not name.endswith("/")}
    kept = _kept(sorted(named), address)
    read = {name: named[name] for name in kept if is_table or _is_read(name)}
    if sum(found["size"] for found in read.values()) > MAX_TABLE_MB * 1e6:
        raise MeetMixError(f"{address} is over the limit of {MAX_TABLE_MB:,} MB. Choose fewer files with a glob.")
    files = [
        File(f"s3://{root}/{name}", PurePosixPath(name), cache(partial(ask, storage.cat_file, f"{root}/{name}")))
        for name in kept
    ]
    return Gathered(files, digest({name: name in read and read[name]["ETag"] for name in kept}), is_table)


def gather_query(name: str, query: str, folder: str) -> Gathered:
    try:
        rows = query_as_json_lines(query, Path(folder), MAX_TABLE_MB)
    except MeetMixError as error:
        raise MeetMixError(f"{name} failed. {error}") from error
    return Gathered([File(name, PurePosixPath("rows.jsonl"), lambda: rows)], bytes_digest(rows), is_table=True)


def _root_and_pattern(path: Path) -> tuple[Path, Path]:
    """A file or folder that exists is no pattern, even with a bracket in its name."""
    root = next(folder for folder in (path, *path.parents) if folder.exists())
    return root, path.relative_to(root)


def _with_folders(name: str) -> list[str]:
    return [name, *map(str, PurePosixPath(name).parents)]


def _is_read(name: str) -> bool:
    return name.lower().endswith(READ_SUFFIXES)


def _kept(names: list[str], where: object) -> list[str]:
    if len(names) > MAX_FILES:
        raise MeetMixError(f"{where} is over the limit of {MAX_FILES:,} files.")
    if kept := [name for name in names if not is_ignored(name)]:
        return kept
    raise MeetMixError(f"{where} matches no file.")
