"""Digests of the texts that `clean` has erased, so that a machine that still has them does not upload them again."""

from collections.abc import Iterable
from functools import lru_cache

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.outputs import Outputs, Partition
from meetmix_assets.store.remote.items import is_output, local_versions, matches
from meetmix_assets.store.remote.remote import Remote

# The outputs through which text enters a study, with their tables and columns. Every other one is built from them.
_SOURCES = {
    "partitions/corpora/*/*": (("meetings", "transcript"), ("reference_minutes", "text")),
    "partitions/predictions/external_*/*": (("predictions", "text"),),
}


def is_a_source(partition: Partition) -> bool:
    return any(matches(f"partitions/{partition}/", pattern) for pattern in _SOURCES)


def texts_in(folder: StudyFolder, but_for: Iterable[str] = ()) -> set[str]:
    """Return a digest of each of the user's texts in the folder, leaving out the items that are named."""
    sources = local_versions(folder.root, *_SOURCES)
    return {text for name in sources.keys() - but_for for text in texts_of(folder, name, sources[name])}


@lru_cache(maxsize=64)
def texts_of(folder: StudyFolder, name: str, _version: str) -> frozenset[str]:
    columns = next((columns for pattern, columns in _SOURCES.items() if matches(name, pattern)), None)
    if not (columns and is_output(name) and (output := Outputs(folder).whole(folder.root / name))):
        return frozenset()
    rows = (row for table, text in columns for row in output.read(table, "meeting_id", text).iter_rows())
    return frozenset(short(digest(row)) for row in rows)


def require_nothing_erased(remote: Remote) -> None:
    seen = remote.seen()
    if seen.erased and seen.erased & texts_in(remote.folder, but_for=seen.index.items):
        raise MeetMixError(
            f"{remote.folder.root} holds text that `meetmix clean` has erased from {remote.bucket.address}, so "
            "nothing is copied there. Take it out of this machine's files too, then run `meetmix run --until "
            f"corpora` and `meetmix clean`. To bring it back on purpose, delete {remote.bucket.erased_address}."
        )
