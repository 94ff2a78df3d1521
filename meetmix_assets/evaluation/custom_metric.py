"""Calling a user's metric function, in a process of its own.

A new process always runs the code as it is on disk, even where a notebook has imported an earlier version. It also
keeps the function's prints, exits and changes of directory away from MeetMix.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from meetmix_assets.core.children import run_kept
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import read_bytes
from meetmix_assets.core.hashing import digest, path_digest

MAX_SOURCE_MB = 1

_MOST_BYTES_TO_HASH = 8_000_000
_SCRIPT = Path(__file__).with_name("custom_metric_process.py")


def call_on_meetings(
    file: Path, name: str, meetings: Mapping[str, tuple[str, list[str], str, Mapping[str, str]]], scratch: Path
) -> tuple[list[float | None], dict[str, str | None]]:
    """Return the function's score for each meeting's minutes, references and transcript, in order.

    A score is None where the function could not score the meeting.
    A meeting's last item holds what the function gets only if it has a parameter of that name.
    Also return a stamp of each file that it read or imported, by its path from the function's folder.
    """
    arguments, results = scratch / "arguments.json", scratch / "results.jsonl"
    arguments.write_text(json.dumps(list(meetings.values())), encoding="utf-8")
    results.write_bytes(b"")
    try:
        command = [sys.executable, "-B", "-P", str(_SCRIPT), str(file), name, str(arguments), str(results)]
        status = run_kept(command, cwd=file.parent, stdout=2)  # Standard output is for results.
    finally:
        arguments.unlink()

    ended: dict[str, Any] = {"problem": f"ended its process with status {status}"}
    loading, *calls = [*map(json.loads, results.read_text(encoding="utf-8").splitlines()), ended]
    if "problem" in loading:
        raise MeetMixError(f"The metric {file}:{name} {loading['problem']}")
    for meeting, call in zip(meetings, calls, strict=False):
        if "problem" in call:
            raise MeetMixError(f"On the meeting {meeting}, the metric {file}:{name} {call['problem']}")
    last = calls[len(meetings)]
    if "problem" in last:
        raise MeetMixError(f"The metric {file}:{name} {last['problem']}")
    stamps = {path: stamp_of(file.parent / path) for path in last["read"]}
    return [call["score"] for call in calls[: len(meetings)]], stamps


def require_function(file: Path, name: str) -> None:
    """Raise an error unless the function can be loaded."""
    read_bytes(file, MAX_SOURCE_MB)
    with TemporaryDirectory() as scratch:
        call_on_meetings(file, name, {}, Path(scratch))


def changed_files(folder: Path, stamps: Mapping[str, str | None]) -> list[str]:
    return [path for path, stamp in stamps.items() if stamp_of(folder / path) != stamp]


def installed_libraries() -> str:
    """Return a digest that changes when any library is installed, upgraded or removed."""
    return digest(sorted({found.name for folder in sys.path if folder for found in Path(folder).glob("*.dist-info")}))


def stamp_of(file: Path) -> str | None:
    """A large file, such as a model's weights, counts by its size and time, because every command checks this."""
    try:
        stat = file.stat()
        return path_digest(file) if stat.st_size <= _MOST_BYTES_TO_HASH else f"{stat.st_size} {stat.st_mtime_ns}"
    except OSError:
        return None
