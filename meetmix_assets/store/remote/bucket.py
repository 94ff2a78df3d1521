"""A study's objects, and the index that lists them.

Each upload has a folder of its own and counts only once the index names it, so no object is ever overwritten, and one
that was cut short is never read. The index also holds the claim, and is replaced only by conditional writes. So a
machine that has lost its claim can change nothing.
"""

import hashlib
import re
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import DIGEST_PREFIX
from meetmix_assets.core.object_storage import OutageError, object_path, reaching
from meetmix_assets.store.history import HistoryEntry
from meetmix_assets.store.placeholders import Stored
from meetmix_assets.store.remote.items import belongs_to, is_item, versioned_file

TRANSFERS_AT_ONCE = 8
_UPLOAD_ID = "[0-9a-f]{32}"
_CHUNK_BYTES = 2**20


class ConflictError(OutageError):
    """The index changed between its reading and its writing."""


class Upload(BaseModel):
    id: Annotated[str, Field(pattern=f"^{_UPLOAD_ID}$")]
    files: dict[str, str]
    """The digest of each of an item's files, by its path within the study's folder."""


class Index(BaseModel):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """Tells a copy from one that was later made in its place."""
    serial: int = 0
    """Counts the writes, so that each has another ETag."""
    writer: str = ""
    is_claimed: bool = False
    items: dict[str, Upload] = {}

    @model_validator(mode="after")
    def _stays_inside_the_folder(self) -> Self:
        for name, upload in self.items.items():
            are_inside = all(belongs_to(name, file) for file in upload.files)
            if not (is_item(name) and versioned_file(name) in upload.files and are_inside):
                raise ValueError(f"{name!r:.200} has files that are no part of a study")
        return self

    def version(self, name: str) -> str | None:
        return self.items[name].files[versioned_file(name)] if name in self.items else None


@dataclass(frozen=True)
class Reading:
    index: Index
    etag: str | None = None
    age: float = 0
    """Seconds since the index was written, by the server's clock alone."""


class Bucket:
    def __init__(self, address: str) -> None:
        self.address, self.filesystem = address, object_path(address).fs
        self.filesystem.retries = 2  # The copier tries again by itself, and a laptop should not wait for minutes.
        self.erased_address = f"{address}/erased.json"
        self._name, self._index_key, _ = self.filesystem.split_path(f"{address}/index.json")

    def read_index(self) -> Reading:
        from fsspec.asyn import sync

        try:
            with reaching(self.address):
                response = self.filesystem.call_s3("get_object", Bucket=self._name, Key=self._index_key)
                index = Index.model_validate_json(sync(self.filesystem.loop, response["Body"].read))
        except FileNotFoundError:
            return Reading(Index())
        except ValidationError as error:
            raise MeetMixError(
                f"{self.address}/index.json is damaged, or a newer MeetMix wrote it ({error.errors()[0]['msg']})."
            ) from error
        now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Reading(index, response["ETag"], (now - response["LastModified"]).total_seconds())

    def replace_index(self, old: Reading, new: Index) -> None:
        condition = {"IfMatch": old.etag} if old.etag else {"IfNoneMatch": "*"}
        body = new.model_dump_json().encode()
        with reaching(self.address):
            try:
                self.filesystem.call_s3("put_object", Bucket=self._name, Key=self._index_key, Body=body, **condition)
            except OSError as error:
                if re.search("PreconditionFailed|ConditionalRequestConflict|NoSuchKey", str(error.__cause__)):
                    raise ConflictError(f"{self.address} was changed at the same moment by another.") from error
                raise

    def read_erased(self) -> set[str]:
        try:
            with reaching(self.address):
                return TypeAdapter(set[str]).validate_json(self.filesystem.cat_file(self.erased_address))
        except FileNotFoundError:
            return set()
        except ValidationError as error:
            raise MeetMixError(f"{self.erased_address} is damaged.") from error

    def write_erased(self, digests: set[str]) -> None:
        with reaching(self.address):
            self.filesystem.pipe_file(self.erased_address, TypeAdapter(set[str]).dump_json(digests))

    def write_undo(self, entry: HistoryEntry) -> None:
        """An undo cannot wait for the claim, so its entry in the history is an object of its own, outside the index."""
        with reaching(self.address):
            self.filesystem.pipe_file(f"{self.address}/undos/{uuid.uuid4().hex}.json", entry.model_dump_json().encode())

    def read_undos(self) -> list[HistoryEntry]:
        try:
            with reaching(self.address):
                found = map(self.filesystem.cat_file, self.filesystem.find(f"{self.address}/undos/"))
                return list(map(HistoryEntry.model_validate_json, found))
        except ValidationError as error:
            raise MeetMixError(f"A file in {self.address}/undos/ is damaged.") from error

    def objects_of(self, upload: Upload) -> dict[str, Stored]:
        return {file: Stored(self._address(upload.id, file), digest) for file, digest in upload.files.items()}

    def upload(self, root: Path, files: Iterable[str]) -> Upload:
        """The digests are those of the bytes that were sent, because a training replaces its checkpoint meanwhile."""
        upload = Upload(id=uuid.uuid4().hex, files={})
        for file in files:
            sent, address = hashlib.sha256(), self._address(upload.id, file)
            with reaching(self.address), (root / file).open("rb") as source, self.filesystem.open(address, "wb") as to:
                while chunk := source.read(_CHUNK_BYTES):
                    sent.update(chunk)
                    to.write(chunk)
            upload.files[file] = DIGEST_PREFIX + sent.hexdigest()
        return upload

    def addresses_of(self, uploads: Iterable[Upload]) -> set[str]:
        return {stored.address for upload in uploads for stored in self.objects_of(upload).values()}

    def list_objects(self) -> set[str]:
        with reaching(self.address):
            found = (f"s3://{key}" for key in self.filesystem.find(f"{self.address}/objects/"))
            return set(filter(re.compile(f"{re.escape(self.address)}/objects/{_UPLOAD_ID}/").match, found))

    def delete(self, addresses: Iterable[str]) -> None:
        """One request each, because s3fs does not report the failures of a bulk deletion."""
        with reaching(self.address), ThreadPoolExecutor(TRANSFERS_AT_ONCE) as pool:
            list(pool.map(self.filesystem.rm_file, addresses))

    def _address(self, upload_id: str, file: str) -> str:
        return f"{self.address}/objects/{upload_id}/{file}"
