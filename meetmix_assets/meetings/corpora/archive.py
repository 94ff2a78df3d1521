"""Reading selected files of an archive, or of its unpacked folder, into memory. Nothing is written to disk."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import visible_files

ARCHIVE_SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2")
MAX_UNPACKED_MB = 2000
MAX_MEMBERS = 500_000

_Member = tuple[str, int, Callable[[], bytes]]
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError)


class ArchiveError(MeetMixError):
    """An archive is damaged or too large. The message names it."""


def read_members(paths: Sequence[Path], pattern: str) -> list[tuple[re.Match[str], bytes]]:
    """Return the match and contents of each file whose path ends in `pattern`, at any depth, sorted by path."""
    wanted = re.compile(f"(?:^|/)(?:{pattern})$")
    found = []
    for path in paths:
        unpacked = 0
        try:
            for count, (name, size, read) in enumerate(_members(path), start=1):
                match = wanted.search(name)
                # A tar file has to be unpacked whole to get past a member.
                unpacked += size if match or path.suffix != ".zip" else 0
                if unpacked > MAX_UNPACKED_MB * 1_000_000 or count > MAX_MEMBERS:
                    raise ArchiveError(
                        f"{path} is over the limit of {MAX_UNPACKED_MB:,} MB unpacked or {MAX_MEMBERS:,} files."
                    )
                # macOS adds a ._ twin of each file to the archives that it packs.
                if match and not PurePosixPath(name).name.startswith("._"):
                    found.append((match, read()))
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0].rstrip(":") or "it ends too early"
            raise ArchiveError(f"{path} is damaged or is no archive ({cause}). Get a new copy of it.") from error
    return sorted(found, key=lambda member: member[0][0])


def _members(path: Path) -> Iterator[_Member]:
    if path.is_dir():
        for file in visible_files(path):
            yield file.as_posix(), file.stat().st_size, file.read_bytes
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                yield entry.filename, entry.file_size, partial(zipped.read, entry)
    else:
        with tarfile.open(path) as tarred:
            for member in tarred:
                stream = tarred.extractfile(member) if member.isfile() else None
                if stream:
                    yield member.name, member.size, stream.read
            # tarfile mistakes a bad header for the end of the archive. Reading the rest makes the decompressor verify
            # its checksum.
            while tarred.fileobj and (rest := tarred.fileobj.read(1 << 20)):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("data follows the last file that can be read")
