"""This machine's GPUs, and a lock for each. Dagster's pools can limit concurrent steps, but do not assign devices."""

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
    """The GPU's index or UUID, as written in CUDA_VISIBLE_DEVICES."""
    name: str
    """A name that is the same in every process, even though Slurm numbers each job's GPUs from 0."""


def installed_gpus() -> dict[str, str]:
    """Return each GPU's UUID by its index.

    This asks nvidia-smi, because asking torch would freeze the set of visible devices before they are chosen.
    """
    return _ask_nvidia_smi("uuid")


def gpu_product_name() -> str:
    """Return the name of this machine's first GPU, such as `NVIDIA H100 PCIe`, or nothing if it has none."""
    return next(iter(_ask_nvidia_smi("name").values()), "")


def smallest_gpu_gb() -> float:
    """Return the memory of the smallest usable GPU in GB, or 0 if there is none."""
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
    """Claim `count` GPUs and hide all others from this process. Call this before the process first uses CUDA."""
    with ExitStack() as held:
        gpus = held.enter_context(claim_gpus(count)) if count else []
        # Restore the variable afterwards, so that later runs in a notebook still see every GPU.
        held.callback(_set_visible_devices, os.environ.get("CUDA_VISIBLE_DEVICES"))
        if "CUDA_VISIBLE_DEVICES" not in os.environ:
            os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # Number the GPUs as nvidia-smi does.
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.device for gpu in gpus)
        yield


def _set_visible_devices(devices: str | None) -> None:
    if devices is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = devices


@contextmanager
def claim_gpus(count: int) -> Iterator[list[Gpu]]:
    """Wait until `count` GPUs are free, and lock them. All studies on this machine share these locks."""
    gpus = usable_gpus()
    if count > len(gpus):
        raise MeetMixError(f"The step needs {count} GPUs, and this machine has {len(gpus)}. Lower the model's gpus.")
    folder = Path(tempfile.gettempdir()) / f"meetmix-gpus-{os.getuid()}"
    with ExitStack() as held:
        claimed: list[Gpu] = []
        # Only the step at the head of the queue claims GPUs, so a step that needs several cannot starve or deadlock.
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
