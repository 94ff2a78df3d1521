"""Calling a user's metric function, in a process of its own.

A new process always runs the code as it is on disk, even where a notebook has imported an earlier version. It also
keeps the function's prints, exits and changes of directory away from MeetMix.
"""

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError

_SCRIPT = Path(__file__).with_name("custom_metric_process.py")


def call_on_meetings(
    file: Path, name: str, meetings: Mapping[str, tuple[str, list[str], str]], scratch: Path
) -> list[float]:
    """Return the function's score for each meeting's minutes, references and transcript, in order."""
    arguments, results = scratch / "arguments.json", scratch / "results.jsonl"
    arguments.write_text(json.dumps(list(meetings.values())), encoding="utf-8")
    results.write_bytes(b"")
    try:
        status = _run([sys.executable, "-B", "-P", str(_SCRIPT), str(file), name, str(arguments), str(results)], file)
    finally:
        arguments.unlink()

    ended: dict[str, Any] = {"problem": f"ended its process with status {status}"}
    loading, *calls = [*map(json.loads, results.read_text(encoding="utf-8").splitlines()), ended]
    if "problem" in loading:
        raise MeetMixError(f"The metric {file}:{name} {loading['problem']}")
    for meeting, call in zip(meetings, calls, strict=False):
        if "problem" in call:
            raise MeetMixError(f"On the meeting {meeting}, the metric {file}:{name} {call['problem']}")
    return [call["score"] for call in calls[: len(meetings)]]


def _run(command: list[str], file: Path) -> int:
    # What the function prints goes to standard error, because standard output is for results.
    with subprocess.Popen(command, cwd=file.parent, stdin=subprocess.DEVNULL, stdout=2) as process:
        try:
            while process.poll() is None:  # With polars loaded, Ctrl-C would not end a plain wait.
                time.sleep(0.02)
        finally:
            process.kill()
    return process.returncode
