"""The script that calls a custom metric's function. It imports nothing from MeetMix, so that it starts at once.

It writes a line of JSON once the function is loaded, and then one for each meeting, up to the first problem.
"""

import json
import math
import reprlib
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

# The statistics square and add up the scores, which must not overflow.
MAX_SCORE = 1e15


def _results(file: Path, name: str, meetings: list[list[Any]]) -> Iterator[dict[str, Any]]:
    try:
        function = _load(file, name)
    except (Exception, SystemExit) as error:
        yield {"problem": f"could not be loaded. Its file raised {_describe(error, file)}"}
        return
    yield {}
    for arguments in meetings:
        try:
            value = function(*arguments)
            score = float(value) if isinstance(value, SupportsFloat) and not isinstance(value, str) else math.nan
        except (Exception, SystemExit) as error:
            yield {"problem": f"raised {_describe(error, file)}"}
            return
        if not abs(score) <= MAX_SCORE:
            yield {"problem": f"returned {reprlib.repr(value)}. It must return a number within ±{MAX_SCORE:g}."}
            return
        yield {"score": score}


def _load(file: Path, name: str) -> Callable[..., object]:
    sys.path.insert(0, str(file.parent))
    module = sys.modules["custom_metric"] = ModuleType("custom_metric")
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    function: Callable[..., object] = getattr(module, name)
    return function


def _describe(error: BaseException, file: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    said = f"{type(error).__name__}: {error!s:.500}"
    if lines:
        return f"{said} (line {lines[-1]})."
    return f"{said}. It must take three arguments: minutes, references and transcript."


def main() -> None:
    file, name, arguments, results = sys.argv[1:]
    with Path(results).open("w", encoding="utf-8") as stream:
        for result in _results(Path(file), name, json.loads(Path(arguments).read_bytes())):
            print(json.dumps(result), file=stream, flush=True)


if __name__ == "__main__":
    main()
