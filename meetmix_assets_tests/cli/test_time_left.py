import io
import logging
import re

import pytest

from meetmix_assets.core import progress
from meetmix_assets.engine import time_left


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def logged_to(monkeypatch):
    def start(stream):
        monkeypatch.setattr("sys.stderr", stream)
        monkeypatch.setattr(progress.log, "handlers", [progress._Handler()])
        progress.log.setLevel(logging.INFO)
        return stream

    level = progress.log.level
    yield start
    progress.log.setLevel(level)


def test_a_quiet_run_tells_a_file_how_far_it_is_and_how_long_is_left(study, logged_to, monkeypatch):
    monkeypatch.setattr(time_left, "SECONDS_BETWEEN_FORECASTS", 0)
    file = logged_to(io.StringIO())
    with progress.progress_on_one_line():
        study.build(until="predictions", only=["*zero-shot"])
    assert re.findall(r"^(\d) of (\d) done, about \d+ (?:second|minute)s? left$", file.getvalue(), re.M) == [("2", "3")]
    assert "built in" not in file.getvalue()


def test_a_long_step_is_not_silent_in_a_quiet_runs_file(logged_to, monkeypatch):
    file = logged_to(io.StringIO())
    with progress.progress_on_one_line():
        progress.log.info("early")
        monkeypatch.setattr(progress, "_LONGEST_QUIET_SECONDS", 0)
        progress.log.info("a minute later")
    assert file.getvalue() == "a minute later\n"


def test_a_terminal_keeps_the_status_in_front_of_each_line(logged_to):
    terminal = logged_to(Terminal())
    with progress.progress_on_one_line():
        progress.log_status("1 of 9 done")
        progress.log.info("epoch 1")
    assert terminal.getvalue().split("\r\x1b[K") == ["", "1 of 9 done", "1 of 9 done | epoch 1", ""]
