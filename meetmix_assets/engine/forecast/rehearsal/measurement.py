"""Measures a rehearsed build in the process that does it, which may be on a cluster's node."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.model_loading import loaded_at
from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.outputs import Partition

MEASUREMENTS = "measurements"
"""Builds are measured only in a study's folder that has this subfolder."""


@dataclass(frozen=True)
class Measurement:
    device: str = "its server"
    peak_gb: float | None = None
    load_seconds: float = 0


@contextmanager
def measuring(workspace: Workspace, partition: Partition) -> Iterator[None]:
    file = _file(workspace, partition)
    if not file.parent.is_dir() or STEPS[partition.asset].needs(workspace, partition.key).gpus is None:
        yield
        return
    started, is_over = time.monotonic(), threading.Event()
    import torch

    def gb_in_use() -> float:
        if not torch.cuda.is_available():
            return float(psutil.Process().memory_info().rss / 1e9)
        free, total = torch.cuda.mem_get_info()  # Of the whole card, because vLLM has its own processes.
        return float((total - free) / 1e9)

    def watch() -> None:
        while not is_over.wait(0.1):
            readings.append(gb_in_use())

    readings = [gb_in_use()]
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu"
    write_json(file, asdict(Measurement(device, max(readings), max([started, *loaded_at]) - started)))


def measurement_of(workspace: Workspace, partition: Partition) -> Measurement:
    file = _file(workspace, partition)
    return Measurement(**read_json(file)) if file.exists() else Measurement()


def _file(workspace: Workspace, partition: Partition) -> Path:
    return workspace.folder.root / MEASUREMENTS / f"{partition.asset}.{partition.key}.json"
