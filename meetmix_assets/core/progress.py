"""Progress of long steps, as log lines: they read the same in a terminal, a file and the Dagster UI."""

import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

log = logging.getLogger("meetmix")

_SECONDS_BETWEEN_LINES = 15
_LONGEST_QUIET_SECONDS = 60
# This is an environment variable, so that the child processes of a parallel run inherit quiet mode.
_QUIET = "MEETMIX_QUIET"
_IS_STATUS = "is_status"
_CLEAR_LINE = "\r\x1b[K"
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
        with suppress(Exception):  # The other log may be in a database that is out of reach.
            self._other.log(record.levelno, self.format(record))


class _Formatter(logging.Formatter):
    reword: Callable[[str], str] = str

    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return printable(level + self.reword(super().format(record)))


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def __init__(self) -> None:
        super().__init__(sys.stderr)
        self._status, self._last_written = "", time.time()

    def emit(self, record: logging.LogRecord) -> None:
        is_progress = _QUIET in os.environ and record.levelno < logging.WARNING
        if _QUIET in os.environ and self.stream.isatty():
            self.stream.write(_CLEAR_LINE)
        if is_progress and self.stream.isatty():
            self._write_over_the_last(record)
        elif not is_progress or hasattr(record, _IS_STATUS) or self._ends_a_long_silence(record):
            self._last_written = record.created
            super().emit(record)

    def _write_over_the_last(self, record: logging.LogRecord) -> None:
        line = self.format(record).partition("\n")[0]
        if hasattr(record, _IS_STATUS):
            self._status = f"{line} | "
        elif line:
            line = self._status + line
        self.stream.write(line[: shutil.get_terminal_size().columns - 1])
        self.flush()

    def _ends_a_long_silence(self, record: logging.LogRecord) -> bool:
        return bool(record.msg) and record.created - self._last_written >= _LONGEST_QUIET_SECONDS


def log_status(status: str) -> None:
    """Log how far the whole run is. Unlike other progress, this shows in a quiet run's file too."""
    log.info(status, extra={_IS_STATUS: True})


@contextmanager
def progress_on_one_line() -> Iterator[None]:
    """On a terminal each line of progress replaces the last. A file gets the status, and a line a minute otherwise."""
    os.environ[_QUIET] = "1"
    try:
        yield
    finally:
        log.info("")
        del os.environ[_QUIET]


def log_to_standard_error() -> None:
    handler = _Handler()
    handler.setFormatter(_Formatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    # The model loading reports of transformers would bury the progress lines. MeetMix checks for the problems that
    # matter in them, and raises errors.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def reword_on_standard_error(reword: Callable[[str], str]) -> None:
    """Change the lines that the terminal gets from now on. Logs that are stored keep the original."""
    for handler in log.handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.reword = reword


def printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)
