"""The claim that lets one folder at a time write to a study's copy. It lapses if its machine stops renewing it."""

import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.object_storage import OutageError
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import read_derived_json, write_json
from meetmix_assets.store.remote.bucket import ConflictError, Index, Reading, Upload
from meetmix_assets.store.remote.fetching import fetch
from meetmix_assets.store.remote.remote import Remote

SECONDS_TO_LAPSE = 60.0
_RENEWALS_BEFORE_IT_LAPSES = 6


class TakenOverError(MeetMixError):
    """Another machine has written to the copy since this one did."""


class Claim:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.lost: TakenOverError | None = None
        self._file = remote.folder.storage / "writer.json"

    @contextmanager
    def held(self, despite_an_outage: bool) -> Iterator[None]:
        """Fetch what is new and hold the claim. After an outage, the first renewal that arrives takes it."""
        remote, ended = self.remote, threading.Event()
        renewing = threading.Thread(target=self._keep_renewing, args=[ended], daemon=True)
        with ExitStack() as writing:
            with remote.locked():
                if not remote.has_writers():
                    self._take_or_go_on(despite_an_outage)
                writing.enter_context(remote.among_the_writers())
            renewing.start()
            try:
                yield
            finally:
                ended.set()
                renewing.join()
                with remote.locked(), suppress(MeetMixError, OSError):  # Otherwise it lapses.
                    writing.close()
                    if not remote.has_writers():
                        self._replace(self._read_as_ours(), {}, is_claimed=False)

    def commit(self, changes: Mapping[str, Upload | None]) -> Index:
        """Put these uploads in the index and take out the items given as None. Then delete what they replace."""
        with self.remote.locked():
            old = self._read_as_ours()
            new = self._replace(old, changes)
        bucket = self.remote.bucket
        bucket.delete(bucket.addresses_of(old.index.items[name] for name in changes if name in old.index.items))
        return new

    def _take_or_go_on(self, despite_an_outage: bool) -> None:
        remote = self.remote
        if not self._writer.startswith(self._place):  # A folder that was copied has no right to its original's claim.
            self._become_a_new_writer()
        try:
            try:
                self._take()
            except ConflictError:  # Two machines started together. The second attempt sees the other's claim.
                self._take()
        except OutageError as outage:
            if not despite_an_outage:
                raise
            if not remote.seen().index.serial:
                raise MeetMixError(
                    f"{outage} Nothing was started, because the work may be there already. Try again, or take "
                    "[storage] out of the study file for now."
                ) from outage
            log.warning(f"{outage} The work goes on in {remote.folder.root}, and is copied when that is possible.")

    def _take(self) -> None:
        reading = self._read_once_free()
        fetch(self.remote, reading.index)
        self._become_a_new_writer()
        self._replace(reading, {})

    def _read_once_free(self) -> Reading:
        """A machine that is alive renews its claim, and one that was killed lets it lapse. Wait to see which."""
        first = reading = self.remote.bucket.read_index()
        if self._is_anothers(first):
            seconds = SECONDS_TO_LAPSE - first.age
            log.info(f"waiting up to {seconds:.0f} s to see whether {_place_of(first.index)} is still running")
        while self._is_anothers(reading):
            if reading.etag != first.etag:
                raise MeetMixError(
                    f"Another machine is writing to {self.remote.bucket.address}: {_place_of(reading.index)}. Wait "
                    "until it ends, or stop it. `sql`, `advise` and `report` work meanwhile."
                )
            time.sleep(SECONDS_TO_LAPSE / 60)
            reading = self.remote.bucket.read_index()
        return reading

    def _read_as_ours(self) -> Reading:
        reading = self.remote.bucket.read_index()
        index = reading.index
        if index.writer != self._writer:
            seen = self.remote.seen().index
            if self._is_anothers(reading) or (index.id, index.items) != (seen.id, seen.items):
                self.lost = TakenOverError(
                    f"{self.remote.bucket.address} was changed by {_place_of(index)} while this machine was out of "
                    "touch. The work here is kept. Run again once that machine has ended, to bring the two together."
                )
                raise self.lost
        return reading

    def _replace(self, old: Reading, changes: Mapping[str, Upload | None], is_claimed: bool = True) -> Index:
        items = {name: upload for name, upload in {**old.index.items, **changes}.items() if upload}
        fields = {"serial": old.index.serial + 1, "writer": self._writer, "is_claimed": is_claimed, "items": items}
        self.remote.bucket.replace_index(old, new := old.index.model_copy(update=fields))
        self.remote.remember(new, self.remote.seen().erased)
        return new

    def _keep_renewing(self, ended: threading.Event) -> None:
        while not ended.wait(SECONDS_TO_LAPSE / _RENEWALS_BEFORE_IT_LAPSES):
            with suppress(MeetMixError, OSError):  # Whoever uploads reports it.
                self.commit({})

    def _is_anothers(self, reading: Reading) -> bool:
        return reading.index.is_claimed and reading.index.writer != self._writer and reading.age < SECONDS_TO_LAPSE

    @property
    def _place(self) -> str:
        return f"{socket.gethostname()}:{self.remote.folder.root.resolve()} "

    @property
    def _writer(self) -> str:
        return str(read_derived_json(self._file))

    def _become_a_new_writer(self) -> None:
        write_json(self._file, self._place + uuid.uuid4().hex)


def _place_of(index: Index) -> str:
    return index.writer.rpartition(" ")[0] or "another program"
