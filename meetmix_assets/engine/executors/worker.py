"""The process that builds one partition on this machine or on a cluster's node. Its argument is its lease."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log, log_to_standard_error
from meetmix_assets.core.time_limit import time_is_nearly_up
from meetmix_assets.engine.building import Order, build
from meetmix_assets.engine.executors.gpus import take_gpus
from meetmix_assets.engine.executors.lease import Lease


def main() -> NoReturn:
    # This stack is never closed, because a GPU is free only after the process that used its memory has exited.
    claims = ExitStack()
    lease = Lease(Path(sys.argv[1]))
    if not lease.is_held:
        sys.exit(f"The run is gone, or this machine does not share {lease.folder} and its locks with the run's.")
    threading.Thread(target=_die_with_the_run, args=[lease], daemon=True).start()
    try:
        order = lease.take_order()
        log_to_standard_error()
        lease.log_to_the_run()
        _choose_devices(order, claims)
        # Slurm sends this to all of a job's processes before its time limit. Any other step leaves it ignored,
        # because vLLM's processes inherit that, and would otherwise die of it.
        if STEPS[order.partition.asset].training:
            signal.signal(signal.SIGUSR2, lambda *_: time_is_nearly_up.set())
        build(order)
    except MeetMixError as error:
        lease.report(str(error), is_users_mistake=True)
    except Exception:
        lease.report(traceback.format_exc(), is_users_mistake=False)
    sys.stdout.flush()
    _end(0)


def _choose_devices(order: Order, claims: ExitStack) -> None:
    if not order.gpus or order.workspace.study.executor.is_local:  # On a cluster, the GPUs have already been assigned.
        claims.enter_context(take_gpus(order.gpus or 0))
    devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    log.info(f"worker {os.getpid()} on {socket.gethostname()} has CUDA_VISIBLE_DEVICES={devices}")


def _die_with_the_run(lease: Lease) -> NoReturn:
    try:
        while lease.is_held:
            time.sleep(1)
    finally:
        _end(1)


def _end(status: int) -> NoReturn:
    """Kill every child process, then exit. vLLM holds its GPUs in child processes."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(status)


if __name__ == "__main__":
    main()
