"""The process that sends to MLflow. Its arguments are the study and its home, and it prints each problem once.

It sends a last time and exits when its input has a line, or is closed because the run was killed.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from select import select

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.files import locked

_LEAST_SECONDS_BETWEEN_ROUNDS = 5
_MOST_SHARE_OF_TIME = 0.05
_MLFLOW_SETTINGS = {
    # MLflow starts its telemetry as it is imported.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # The next round is the retry.
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # A step must have arrived before it is marked as sent.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def main() -> None:
    os.environ.update(_MLFLOW_SETTINGS)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    from meetmix_assets.engine.tracking.mlflow_runs import problem_of, send_adapters

    # Like a worker, it reads no warehouse: the stored meetings stand for it.
    workspace = replace(Workspace.at(sys.argv[1], Path(sys.argv[2])), fetched=None)
    said, pause = None, 0.0
    while True:
        is_last, started = _run_ends_within(pause), time.monotonic()
        try:
            with locked(workspace.folder.lock("tracking")):  # Two processes would each create an adapter's run.
                send_adapters(workspace.with_recorded_seeds())
            said = None
        except Exception as error:
            if (problem := problem_of(error)) != said:
                print(said := problem, flush=True)
            is_last = _run_ends_within(0)  # The run does not wait for a second timeout.
        if is_last:
            return
        pause = max(_LEAST_SECONDS_BETWEEN_ROUNDS, (time.monotonic() - started) / _MOST_SHARE_OF_TIME)


def _run_ends_within(seconds: float) -> bool:
    return bool(select([sys.stdin], [], [], seconds)[0])


if __name__ == "__main__":
    main()
