"""This machine's GPUs, and a lock for each. Dagster's pools can count steps, but assign no device."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.store.files import locked


@dataclass(frozen=True)
class Gpu:
    device: str
    """As CUDA_VISIBLE_DEVICES spells it."""
    name: str
    """The same in every process, although Slurm numbers each job's GPUs from 0."""


def installed_gpus() -> dict[str, str]:
    """Each UUID by its index. From nvidia-smi, since torch would fix the devices before they are chosen."""
    return _ask_nvidia_smi("uuid")


def smallest_gpu_gb() -> float:
    """Of the usable GPUs; 0 where there is none."""
    installed, megabytes = installed_gpus(), _ask_nvidia_smi("memory.total")
    usable = {gpu.name for gpu in usable_gpus()}
    return min(
        (int(mb) / 1024 for index, mb in megabytes.items() if mb.isdigit() and installed[index] in usable), default=0
    )


def _ask_nvidia_smi(column: str) -> dict[str, str]:
    if not shutil.which("nvidia-smi"):
        return {}
    query = ["nvidia-smi", f"--query-gpu=index,{column}", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return {index: value for index, _, value in (line.partition(", ") for line in lines) if index.isdigit()}


def usable_gpus() -> list[Gpu]:
    installed, visible = installed_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = installed if visible is None else [device.strip() for device in visible.split(",")]
    return [Gpu(d, installed.get(d, d)) for d in dict.fromkeys(devices) if d.isdigit() or d.startswith(("GPU", "MIG"))]


@contextmanager
def take_gpus(count: int) -> Iterator[None]:
    """Claims them, and makes them this process's only ones. For a process that has yet to use CUDA."""
    with ExitStack() as held:
        gpus = held.enter_context(claim_gpus(count)) if count else []
        # In a notebook, later runs must still see every GPU.
        held.callback(_set_visible_devices, os.environ.get("CUDA_VISIBLE_DEVICES"))
        if "CUDA_VISIBLE_DEVICES" not in os.environ:
            os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # As nvidia-smi numbers them.
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.device for gpu in gpus)
        yield


def _set_visible_devices(devices: str | None) -> None:
    if devices is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = devices


@contextmanager
def claim_gpus(count: int) -> Iterator[list[Gpu]]:
    """Waits until that many are free. The locks are the machine's, whichever study asks."""
    gpus = usable_gpus()
    if count > len(gpus):
        raise MeetMixError(f"The step needs {count} GPUs, and this machine has {len(gpus)}. Lower the model's gpus.")
    folder = Path(tempfile.gettempdir()) / f"meetmix-gpus-{os.getuid()}"
    with ExitStack() as held:
        claimed: list[Gpu] = []
        # Only the first in line collects, so a step that needs several neither starves nor deadlocks with another.
        with locked(folder / "queue.lock", "a free GPU"):
            for attempt in itertools.count():
                for gpu in gpus:
                    if len(claimed) < count and gpu not in claimed:
                        with suppress(Timeout):
                            held.enter_context(FileLock(folder / f"{quote(gpu.name, safe='')}.lock", timeout=0))
                            claimed.append(gpu)
                if len(claimed) == count:
                    break
                if not attempt:
                    log.info(f"waiting for {count - len(claimed)} of {count} GPUs")
                time.sleep(0.5)
        yield claimed
