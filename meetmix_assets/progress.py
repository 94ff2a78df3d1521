"""Progress of long steps, as log lines: they read the same in a terminal, a file and the Dagster UI."""

import logging
import time
from datetime import timedelta

log = logging.getLogger("meetmix")

_SECONDS_BETWEEN_LINES = 15


class Progress:
    def __init__(self, label: str, total: int, unit: str) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = 0
        self._started = self._last_line = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self._done += count
        now = time.monotonic()
        if now - self._last_line < _SECONDS_BETWEEN_LINES or self._done in (0, self._total):
            return
        self._last_line = now
        if self._done > self._total:  # The total was not known.
            log.info(f"{self._label}: {self._done:,} {self._unit}{note}")
            return
        left = timedelta(seconds=round((now - self._started) * (self._total - self._done) / self._done))
        log.info(f"{self._label}: {self._done:,} of {self._total:,} {self._unit}, {left} left{note}")
