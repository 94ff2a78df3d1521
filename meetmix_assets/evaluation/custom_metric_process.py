"""The script that calls a custom metric's function. It imports nothing from MeetMix, so that it starts at once.

It writes a line of JSON once the function is loaded, then one for each meeting up to the first problem, and last
one with the files that were read.
"""

import difflib
import inspect
import json
import math
import os
import reprlib
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

# The statistics square and add up the scores, which must not overflow.
MAX_SCORE = 1e15
_WANTED = f"It must return a number within ±{MAX_SCORE:g}, or None for a meeting that it cannot score."
_OPTIONAL = "It may also take domain, meeting_id and language."


class OpenedFiles:
    """Records every file that Python opens from now on, which includes each module however it is imported."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            is_written = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            (self._written if is_written else self._read).add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100
        elif event == "sqlite3.connect":
            self._read.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100

    def own_files(self, folder: Path) -> list[str]:
        """Return the files that were only read, apart from the system's and the libraries', relative to `folder`."""
        modules = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
        libraries = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()]
        elsewhere = [*libraries, "/proc", "/sys", "/dev"]
        files = map(Path, filter(None, (self._read | modules) - self._written - {__file__}))
        return sorted(
            os.path.relpath(file, folder)
            for file in files
            if file.suffix != ".pyc" and not file.is_dir() and not any(map(file.is_relative_to, elsewhere))
        )


def _results(file: Path, name: str, meetings: list[list[Any]]) -> Iterator[dict[str, Any]]:
    opened = OpenedFiles()
    sys.addaudithook(opened.note)
    try:
        names = run_file(file)
    except (Exception, SystemExit) as error:
        yield {"problem": f"could not be loaded. Its file raised {_describe(error, file)}"}
        return
    function = names.get(name)
    if not callable(function):
        close = difflib.get_close_matches(name, [key for key, value in names.items() if callable(value)], 1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        yield {"problem": f"could not be loaded: its file has no function '{name}'.{hint}"}
        return
    yield {}
    asked_for = _further_parameters(function)
    for *texts, about in meetings:
        try:
            value = function(*texts, **{key: about[key] for key in asked_for if key in about})
            score = float(value) if isinstance(value, SupportsFloat) and not isinstance(value, str) else math.nan
        except (Exception, SystemExit) as error:
            yield {"problem": f"raised {_describe(error, file)}"}
            return
        if value is not None and not abs(score) <= MAX_SCORE:
            yield {"problem": f"returned {reprlib.repr(value)}. {_WANTED}"}
            return
        yield {"score": None if value is None else score}
    yield {"read": opened.own_files(file.parent)}


def _further_parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)[3:]
    except ValueError:  # A function that is written in C may have no signature.
        return []


def run_file(file: Path) -> dict[str, Any]:
    sys.path.insert(0, str(file.parent))
    module = sys.modules["custom_metric"] = ModuleType("custom_metric")
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return vars(module)


def _describe(error: BaseException, file: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    said = f"{type(error).__name__}: {error!s:.500}"
    if lines:
        return f"{said} (line {lines[-1]})."
    return f"{said}. It must take three arguments: minutes, references and transcript. {_OPTIONAL}"


def main() -> None:
    file, name, arguments, results = sys.argv[1:]
    with Path(results).open("w", encoding="utf-8") as stream:
        for result in _results(Path(file), name, json.loads(Path(arguments).read_bytes())):
            print(json.dumps(result), file=stream, flush=True)


if __name__ == "__main__":
    main()
