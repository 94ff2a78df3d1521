"""The process that runs a user's function. It imports only the standard library and a caller, so it starts at once.

A caller is a module for one kind of function. Its `call(function, *arguments)` returns the function's answer as a JSON
value, or raises `WrongAnswerError`. Its `USAGE` says which arguments the function must take. If it has a `prepare()`,
that runs before the user's file.

The process writes a line of JSON once the function is loaded, then one for each call up to the first problem, and last
one with the files that were read.
"""

import difflib
import json
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]


class WrongAnswerError(Exception):
    """Its message follows the function's name in a sentence."""


class _OpenedFiles:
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
        files = map(Path, filter(None, (self._read | modules) - self._written))
        return sorted(
            os.path.relpath(file, folder)
            for file in files
            if file.suffix != ".pyc" and not file.is_dir() and not any(map(file.is_relative_to, elsewhere))
            if not file.resolve().is_relative_to(_PACKAGE)
        )


def _results(file: Path, name: str, caller: ModuleType, calls: list[Any], is_private: bool) -> Iterator[dict[str, Any]]:
    def describe(error: BaseException, usage: str = "") -> str:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        if is_private:
            place = f" on line {lines[-1]}" if lines else ""
            return f"{type(error).__name__}{place}. Its message is not shown, as it may hold a name."
        said = f"{type(error).__name__}: {error!s:.500}"
        return f"{said} (line {lines[-1]})." if lines else f"{said}. {usage}".strip()

    if hasattr(caller, "prepare"):
        caller.prepare()
    opened = _OpenedFiles()
    sys.addaudithook(opened.note)
    try:
        names = _run_file(file)
    except (Exception, SystemExit) as error:
        yield {"problem": f"could not be loaded. Its file raised {describe(error)}"}
        return
    if not callable(function := names.get(name)):
        close = difflib.get_close_matches(name, [key for key, value in names.items() if callable(value)], 1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        yield {"problem": f"could not be loaded: its file has no function '{name}'.{hint}"}
        return
    yield {}
    try:
        for arguments in calls:
            yield {"value": caller.call(function, *arguments)}
    except WrongAnswerError as error:
        yield {"problem": str(error)}
    except (Exception, SystemExit) as error:
        yield {"problem": f"raised {describe(error, caller.USAGE)}"}
    else:
        yield {"read": opened.own_files(file.parent)}


def _run_file(file: Path) -> dict[str, Any]:
    sys.path.insert(0, str(file.parent))
    module = sys.modules["user_function"] = ModuleType("user_function")
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return vars(module)


def main() -> None:
    request, results = map(Path, sys.argv[1:])
    file, name, caller, calls, is_private = json.loads(request.read_bytes())
    with results.open("w", encoding="utf-8") as stream:
        for result in _results(Path(file), name, import_module(caller), calls, is_private):
            print(json.dumps(result), file=stream, flush=True)
