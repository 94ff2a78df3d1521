"""Progress of long steps, as log lines: they read the same in a terminal, a file and the Dagster UI."""

import logging
import os
import re
import sys
import time
from datetime import timedelta

log = logging.getLogger("meetmix")

_SECONDS_BETWEEN_LINES = 15
# Escape sequences in a transcript or in minutes must not reach the terminal as commands.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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


class ForwardTo(logging.Handler):
    """Repeats each line in another log, such as a Dagster run's."""

    def __init__(self, other: logging.Logger) -> None:
        super().__init__()
        self._other = other

    def emit(self, record: logging.LogRecord) -> None:
        self._other.log(record.levelno, record.getMessage())


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return printable(level + super().format(record))


def log_to_standard_error(prefix: str = "") -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(f"{prefix}%(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    # Loading reports would drown the progress lines; what matters in them is checked and raised.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # On some CPUs, importing bitsandbytes warns about a kernel that MeetMix never uses.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)


def printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)
