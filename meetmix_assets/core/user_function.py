"""Calling a function from the user's own file, in a process of its own: a metric, a scheme or a name recogniser.

A new process always runs the code as it is on disk, even where a notebook has imported an earlier version. It also
keeps the function's prints, exits and changes of directory away from MeetMix.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

from meetmix_assets.core import user_function_process
from meetmix_assets.core.children import run_kept, temporary_folder
from meetmix_assets.core.formats.text import read_bytes
from meetmix_assets.core.hashing import path_digest

MAX_SOURCE_MB = 1

_MOST_BYTES_TO_HASH = 8_000_000

Stamps = dict[str, str | None]
"""For each file, by its path from a function's folder: a value that changes with the file, or None if it is absent."""


class UserFunctionError(Exception):
    """Its message follows the function's name in a sentence."""

    def __init__(self, problem: str, position: int | None = None) -> None:
        super().__init__(problem)
        self.position = position
        """Which of the calls failed, if the problem is with one of them."""


class Answers(NamedTuple):
    values: list[Any]
    files_read: Stamps


@dataclass(frozen=True)
class UserFunction:
    file: Path
    name: str

    @classmethod
    def of(cls, setting: str) -> Self:
        """`setting` is a path and a name, as in "/home/ana/mine.py:select"."""
        file, _, name = setting.rpartition(":")
        return cls(Path(file), name)

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    def call(
        self, caller: ModuleType, calls: Sequence[Sequence[Any]], is_private: bool = False, seconds: float | None = None
    ) -> Answers:
        """Load the function, and call it through `caller` with each list of arguments. They must be JSON values.

        `user_function_process` says what `caller` must define. If the calls are private, nothing that the function
        prints or raises is shown.
        """
        read_bytes(self.file, MAX_SOURCE_MB)
        with temporary_folder() as folder:
            request, results = folder / "request.json", folder / "results.jsonl"
            request.write_text(json.dumps([str(self.file), self.name, caller.__name__, calls, is_private]), "utf-8")
            results.touch()
            ended = {"problem": self._run(request, results, is_private, seconds)}
            lines = [*map(json.loads, results.read_text(encoding="utf-8").splitlines()), ended][: len(calls) + 2]
        for position, line in enumerate(lines, start=-1):
            if "problem" in line:
                raise UserFunctionError(line["problem"], position if 0 <= position < len(calls) else None)
        return Answers([line["value"] for line in lines[1:-1]], self.stamps_of(lines[-1]["read"]))

    def stamps_of(self, paths: Iterable[str]) -> Stamps:
        return {path: _stamp_of(self.file.parent / path) for path in paths}

    def _run(self, request: Path, results: Path, is_private: bool, seconds: float | None) -> str:
        """Return how the process ended."""
        program = f"from {user_function_process.__name__} import main; main()"
        command = [sys.executable, "-B", "-P", "-c", program, str(request), str(results)]
        output = subprocess.DEVNULL if is_private else 2  # Standard output is for results.
        environment = os.environ | {"PYTHONHASHSEED": "0"}  # A set of strings then has the same order in every run.
        try:
            status = run_kept(command, seconds, cwd=self.file.parent, env=environment, stdout=output, stderr=output)
        except subprocess.TimeoutExpired:
            return "did not finish within its time_limit, and was stopped."
        return f"ended its process with status {status}."


def changed_files(folder: Path, stamps: Mapping[str, str | None]) -> list[str]:
    return [path for path, stamp in stamps.items() if _stamp_of(folder / path) != stamp]


def _stamp_of(file: Path) -> str | None:
    """A large file, such as a model's weights, counts by its size and time, because every command checks this."""
    try:
        stat = file.stat()
        return path_digest(file) if stat.st_size <= _MOST_BYTES_TO_HASH else f"{stat.st_size} {stat.st_mtime_ns}"
    except OSError:
        return None
