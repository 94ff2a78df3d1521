"""The first thing that a Slurm job runs. It imports little, since a signal to submitit would end the job."""

import json
import os
import signal
import sys
from pathlib import Path

INSTRUCTIONS = "next_worker.json"


def start_worker(folder: str) -> None:
    """Replace this process with the worker.

    The lease is read now and not at submission, so that a job which waited in the queue can serve a restarted run.
    """
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's warning of the time limit. Only training handles it.
    lease = json.loads(Path(folder, INSTRUCTIONS).read_bytes())
    command = [sys.executable, "-u", "-m", "meetmix_assets.engine.executors.worker", lease]
    os.execv(sys.executable, command)
