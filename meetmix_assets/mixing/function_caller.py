"""Calls a scheme's function, in the process that `core.user_function` starts for it."""

import glob
import os
import random
import reprlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meetmix_assets.core.user_function_process import WrongAnswerError
from meetmix_assets.mixing.schemes import MAX_EXAMPLES

USAGE = "It must take three arguments: pool, budget and seed."

_KEY = ("domain", "meeting_id")
_WANTED = "It must return a list of (domain, meeting_id), or a frame with those two columns."
_read_pool = pl.read_parquet


def prepare() -> None:
    for name in dir(pl):
        if name.startswith(("read_", "scan_")) and not name.startswith("read_database"):
            setattr(pl, name, _reporting_its_files(getattr(pl, name)))
    _seed_libraries(0)


def call(function: Callable[..., object], pool_file: str, budget: int, seed: int) -> list[tuple[str, str]]:
    pool = _read_pool(pool_file, glob=False)
    _seed_libraries(seed)
    answer = function(pool, budget, seed)
    chosen = list(map(_pair, islice(_rows(answer), MAX_EXAMPLES + 1)))
    if len(chosen) > MAX_EXAMPLES:
        raise WrongAnswerError(f"returned more than the limit of {MAX_EXAMPLES:,} examples.")
    return chosen


def _seed_libraries(seed: int) -> None:
    """A function that draws without a seed of its own then still chooses the same meetings in every run."""
    random.seed(seed)
    np.random.seed(seed)
    pl.set_random_seed(seed)


def _reporting_its_files(read: Callable[..., Any]) -> Callable[..., Any]:
    """polars opens files in compiled code, where Python's audit hook does not see them."""

    @wraps(read)
    def reporting(*arguments: Any, **options: Any) -> Any:
        source = arguments[0] if arguments else options.get("source")
        for path in source if isinstance(source, list) else [source]:
            if isinstance(path, str | os.PathLike):
                for file in _files_at(Path(path).expanduser()):
                    sys.audit("open", file, "r", os.O_RDONLY)
        return read(*arguments, **options)

    return reporting


def _files_at(path: Path) -> Iterator[Path]:
    """polars takes a file, a pattern or a folder. A file's own name may look like a pattern."""
    for found in [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True)):  # noqa: PTH207
        yield from found.rglob("*") if found.is_dir() else [found]


def _rows(answer: Any) -> Iterable[Any]:
    answer = answer.collect() if isinstance(answer, pl.LazyFrame) else answer
    if hasattr(answer, "columns"):  # A frame of polars or of pandas.
        if lacking := [column for column in _KEY if column not in answer.columns]:
            raise WrongAnswerError(f"returned a frame without the column {lacking[0]}. {_WANTED}")
        return zip(*(answer[column] for column in _KEY), strict=True)
    if isinstance(answer, str | Mapping) or not isinstance(answer, Iterable):
        raise WrongAnswerError(f"returned {_described(answer)}. {_WANTED}")
    return answer


def _pair(row: Any) -> tuple[str, str]:
    is_named = isinstance(row, Mapping) and all(column in row for column in _KEY)
    pair = [row[column] for column in _KEY] if is_named else row
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != len(_KEY):
        raise WrongAnswerError(f"returned {_described(row)} in place of a meeting. {_WANTED}")
    return str(pair[0]), str(pair[1])


def _described(value: object) -> str:
    """A value is not quoted, because it may hold a meeting's text."""
    if value is None or isinstance(value, int | float):
        return reprlib.repr(value)
    return f"a {type(value).__name__}" + (f" of {len(value)} items" if isinstance(value, tuple | list) else "")
