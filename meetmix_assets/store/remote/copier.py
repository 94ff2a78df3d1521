"""Copying in the background while a study is built. No failure here stops a step that is under way."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.object_storage import OutageError
from meetmix_assets.core.progress import log
from meetmix_assets.store.remote import items
from meetmix_assets.store.remote.claim import Claim
from meetmix_assets.store.remote.uploading import not_copied, upload_changes

SECONDS_TO_WAIT_AT_THE_END = 60.0
_SECONDS_BETWEEN_LOOKS = 1
# A look takes longer in a larger study, and may use at most a twentieth of a core.
_PAUSE_PER_SECOND_OF_LOOKING = 20


class Copier:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self._failure: Exception | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        ended = threading.Event()
        thread = threading.Thread(target=self._keep_copying, args=[ended], daemon=True)
        thread.start()
        patience = 0.0
        try:
            yield
            patience = SECONDS_TO_WAIT_AT_THE_END  # Unlike an error or Ctrl-C, which get one attempt.
        finally:
            ended.set()
            thread.join()
            self._finish(time.monotonic() + patience)

    def left_behind(self) -> str | None:
        """Say what the copy lacks, and why."""
        remote = self.claim.remote
        if not self._failure or not (names := not_copied(remote)):
            return None
        work = ["/".join(name.split("/")[1:3]) for name in names if items.is_output(name)]
        work += [f"the checkpoint of {name.split('/')[2]}" for name in names if items.matches(name, items.CHECKPOINTS)]
        cure = " Keep that folder, and run the same command again." if isinstance(self._failure, OutageError) else ""
        return f"Not yet copied, and only in {remote.folder.root}: {some_of(work or names, 20)}. {self._failure}{cure}"

    def _keep_copying(self, ended: threading.Event) -> None:
        pause = 0.0
        while not ended.wait(pause):
            started = time.thread_time()
            self._copy()
            pause = max(_SECONDS_BETWEEN_LOOKS, min(30, _PAUSE_PER_SECOND_OF_LOOKING * (time.thread_time() - started)))

    def _finish(self, deadline: float) -> None:
        self._copy()
        if isinstance(self._failure, OutageError) and time.monotonic() < deadline:
            log.info(f"waiting up to {deadline - time.monotonic():.0f} s for {self.claim.remote.bucket.address}")
        while isinstance(self._failure, OutageError) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            self._copy()

    def _copy(self) -> None:
        try:
            upload_changes(self.claim)
        except (MeetMixError, OSError) as failure:
            if not self._failure:
                log.warning(f"New work is not being copied. {failure}")
            self._failure = failure
        else:
            if self._failure:
                log.info(f"everything is copied to {self.claim.remote.bucket.address} again")
            self._failure = None
