"""The local executor. It starts a worker for each free GPU, or builds in the run's process if there are no GPUs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import dagster as dg

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import MEMORY_ADVICE
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.executors.gpus import usable_gpus
from meetmix_assets.engine.executors.lease import WORKER_MODULE, leased
from meetmix_assets.engine.executors.orders import carry_out_here
from meetmix_assets.study.settings import ExecutorSettings


class LocalExecutor:
    def gpus_by_machine(self) -> list[int]:
        return [len(usable_gpus())]

    def execute(self, context: dg.AssetExecutionContext, order: Order) -> None:
        if not usable_gpus():
            carry_out_here(order)
            return
        with leased(order) as lease:
            channels = (dg.PipesEnvContextInjector(), dg.PipesTempFileMessageReader())
            with dg.open_pipes_session(context, *channels, extras={"lease": str(lease.folder)}) as session:
                status = _run_worker(os.environ | dict(session.get_bootstrap_env_vars()))
            lease.raise_what_was_reported()
        if status == -signal.SIGKILL:
            raise MeetMixError(f"The worker was killed, as happens when the machine's memory runs out. {MEMORY_ADVICE}")
        if status:
            raise RuntimeError(f"The worker ended with status {status}. Its finished work is kept.")


def create_executor(_settings: ExecutorSettings) -> LocalExecutor:
    return LocalExecutor()


def _run_worker(environment: dict[str, str]) -> int:
    # The worker gets a new process group, so that its children can be killed even after the worker has died.
    command = [sys.executable, "-m", WORKER_MODULE]
    worker = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=2, process_group=0)
    try:
        while worker.poll() is None:  # Once polars is imported, Ctrl-C does not interrupt a plain wait().
            time.sleep(0.2)
        return worker.returncode
    finally:
        with suppress(ProcessLookupError, PermissionError):  # macOS raises PermissionError for an empty group.
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
