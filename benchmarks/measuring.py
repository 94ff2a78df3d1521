"""What the benchmarks share: timing side by side, peak memory, and the machine's description."""

import argparse
import gc
import json
import multiprocessing
import os
import platform
import resource
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")


class OwnSeconds(float):
    """The seconds returned by a contender that times itself, to leave out set-up that real use pays only once."""


def in_fresh_process(work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` in a new process, so that the peak memory covers only this measurement."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peak_gigabytes(of: int = resource.RUSAGE_SELF) -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(of).ru_maxrss * unit / 1e9, 2)


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores"


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    result = work()
    return float(result) if isinstance(result, OwnSeconds) else time.perf_counter() - started


def race(contenders: Mapping[str, Callable[[], object]], rounds: int, drop_slower: bool = False) -> dict[str, Any]:
    """Time the contenders in turn, round after round, so that a slow period on the machine affects them all.

    One contender must be named `ours`, and the others are its peers. With `drop_slower`, only `ours` and the fastest
    peer continue after the first round.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    peaks = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, work in contenders.items():
            gc.collect()
            with _watching_memory() as peak:
                seconds[name].append(seconds_of(work))
            peaks[name] = max(peaks[name], *peak)
            print(f"{name}: {seconds[name][-1]:.2f} s", file=sys.stderr)
        if drop_slower:
            fastest = min((name for name in contenders if name != "ours"), key=lambda name: seconds[name][0])
            contenders = {name: contenders[name] for name in ("ours", fastest)}
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    ratios = {name: round(median / medians["ours"], 2) for name, median in medians.items() if name != "ours"}
    return {
        "ratio": min(ratios.values()),
        "ratios": ratios,
        "seconds": {
            name: {"median": round(medians[name], 3), "least": round(min(times), 3), "most": round(max(times), 3)}
            for name, times in seconds.items()
        },
        "peak_gb": {name: round(peak / 1e9, 2) for name, peak in peaks.items()},
    }


def require(is_same: bool, what: str) -> None:
    if not is_same:
        sys.exit(f"Ours and the peer differ in {what}, so their times cannot be compared.")


def options_parser(description: str | None, rounds: int | None = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def show(results: Mapping[str, Any], options: argparse.Namespace) -> None:
    print(json.dumps({**results, "hardware": hardware()}, indent=None if options.json else 2))


@contextmanager
def _watching_memory() -> Iterator[list[int]]:
    """Record the peak memory of the GPU if one is in use, or else of the process, which holds all the models."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        peak: list[int] = []
        yield peak
        peak.append(torch.cuda.max_memory_allocated())
        return
    process, is_over = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not is_over.wait(0.05):
            peak.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        is_over.set()
