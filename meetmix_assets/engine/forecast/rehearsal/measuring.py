"""The outcome of a trial, and the clock and the memory gauge behind it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import psutil

from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed

T = TypeVar("T")


@dataclass(frozen=True)
class Tried:
    what: str
    tokens_per_second: float | None = None
    speed: RehearsedSpeed | None = None
    """Set if the work was typical enough for `plan` to rely on its speed."""


def timed(work: Callable[[], T]) -> tuple[T, float]:
    import torch

    started = time.perf_counter()
    result = work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def device_name() -> str:
    import torch

    return str(torch.cuda.get_device_name()) if torch.cuda.is_available() else "cpu"


@contextmanager
def watching_memory(on_gpu: bool) -> Iterator[list[float]]:
    """Yield a list that gets the GB in use. On a GPU that is the whole card's, because vLLM has its own processes."""
    import torch

    process, is_over = psutil.Process(), threading.Event()

    def in_use() -> float:
        if not on_gpu:
            return float(process.memory_info().rss / 1e9)
        free, total = torch.cuda.mem_get_info()
        return float((total - free) / 1e9)

    readings = [in_use()]

    def watch() -> None:
        while not is_over.wait(0.1):
            readings.append(in_use())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield readings
    finally:
        is_over.set()
