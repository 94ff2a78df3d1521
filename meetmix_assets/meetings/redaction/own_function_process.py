"""The script that calls a user's own recogniser, and writes the names or a problem as JSON."""

import inspect
import json
import operator
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from meetmix_assets.evaluation.custom_metric_process import OpenedFiles, run_file

_PACKAGE = Path(__file__).resolve().parents[2]
_WANTED = "It must return a list of the names, each as a string or as a pair (start, end) within the text."


class _WrongAnswerError(Exception):
    pass


def _result(file: Path, name: str, texts: list[tuple[str, str]], are_private: bool) -> dict[str, Any]:
    opened = OpenedFiles()
    sys.addaudithook(opened.note)
    try:
        if not callable(function := run_file(file).get(name)):
            return {"problem": f"could not be loaded: its file has no function '{name}'."}
        takes_language = "language" in inspect.signature(function).parameters
        names = [
            _checked(function(text, language=language) if takes_language else function(text), text)
            for text, language in texts
        ]
    except _WrongAnswerError:
        return {"problem": f"gave a wrong kind of answer. {_WANTED}"}
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        said = ". Its message is not shown, as it may hold a name" if are_private else f": {error!s:.500}"
        return {"problem": f"raised {type(error).__name__}{f' on line {lines[-1]}' if lines else ''}{said}."}
    read = opened.own_files(file.parent)
    return {"names": names, "read": [p for p in read if not (file.parent / p).resolve().is_relative_to(_PACKAGE)]}


def _checked(answer: object, text: str) -> list[str | tuple[int, int]]:
    if isinstance(answer, str) or not isinstance(answer, Iterable):
        raise _WrongAnswerError
    return [name if isinstance(name, str) else _span(name, text) for name in answer]


def _span(pair: Any, text: str) -> tuple[int, int]:
    try:
        start, end = map(operator.index, pair)
    except (TypeError, ValueError):
        raise _WrongAnswerError from None
    if not 0 <= start < end <= len(text):
        raise _WrongAnswerError
    return start, end


if __name__ == "__main__":
    arguments, results = map(Path, sys.argv[1:])
    path, *others = json.loads(arguments.read_bytes())
    results.write_text(json.dumps(_result(Path(path), *others)), encoding="utf-8")
