"""A study's folder together with its copy, and what the folder last saw there."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from pydantic import BaseModel, ValidationError

from meetmix_assets.store.files import locked, write_text
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.remote.bucket import Bucket, Index


class Seen(BaseModel):
    """The copy as it was when the folder last agreed with it. It shows which side has changed an item since."""

    address: str
    index: Index
    erased: set[str]


class Remote:
    def __init__(self, folder: StudyFolder, url: str) -> None:
        self.folder, self.bucket = folder, Bucket(f"{url.rstrip('/')}/{folder.root.name}")
        self._seen, self._writers = folder.storage / "seen.json", folder.storage / "writers.lock"

    def locked(self) -> AbstractContextManager[None]:
        """Held to fetch, to replace the index, and to join or leave the writers."""
        return locked(self.folder.storage / "index.lock")

    def seen(self) -> Seen:
        """The index is empty, with the serial 0, if the folder has never seen this copy."""
        with suppress(OSError, ValidationError):
            if (seen := Seen.model_validate_json(self._seen.read_bytes())).address == self.bucket.address:
                return seen
        return Seen(address=self.bucket.address, index=Index(), erased=set())

    def remember(self, index: Index, erased: set[str]) -> None:
        write_text(self._seen, Seen(address=self.bucket.address, index=index, erased=erased).model_dump_json())

    @contextmanager
    def among_the_writers(self) -> Iterator[None]:
        """The processes that write to one folder share its claim, as the runs of a backfill do."""
        with self._writers.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def has_writers(self) -> bool:
        with self._writers.open("a+") as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
        return True
