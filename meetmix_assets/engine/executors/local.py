"""The local executor. It starts a worker for each free GPU, or builds in the run's process if there are no GPUs."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import MEMORY_ADVICE
from meetmix_assets.engine.building import Order, build_here
from meetmix_assets.engine.executors.gpus import usable_gpus
from meetmix_assets.engine.executors.lease import WORKER_MODULE, Lease, leased
from meetmix_assets.study.settings import ExecutorSettings


class LocalExecutor:
    def gpus_by_machine(self) -> list[int]:
        return [len(usable_gpus())]

    def execute(self, order: Order) -> None:
        if not usable_gpus():
            build_here(order)
            return
        with leased(order) as lease:
            status = _run_worker(lease)
            lease.raise_what_was_reported()
        if status == -signal.SIGKILL:
            raise MeetMixError(f"The worker was killed, as happens when the machine's memory runs out. {MEMORY_ADVICE}")
        if status:
            raise RuntimeError(f"The worker ended with status {status}. Its finished work is kept.")


def create_executor(_settings: ExecutorSettings) -> LocalExecutor:
    return LocalExecutor()


def _run_worker(lease: Lease) -> int:
    # The worker gets a new process group, so that its children can be killed even after the worker has died.
    command = [sys.executable, "-m", WORKER_MODULE, str(lease.folder)]
    worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2, process_group=0)
    try:
        return worker.wait()
    finally:
        with suppress(ProcessLookupError, PermissionError):  # macOS raises PermissionError for an empty group.
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
