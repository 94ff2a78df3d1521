"""Starts the process that sends to MLflow, and ends it. Whatever happens to that process, the run goes on."""

import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log

_SENDER = "meetmix_assets.engine.tracking.sender"
_SECONDS_TO_FINISH = 30


@contextmanager
def tracking(workspace: Workspace) -> Iterator[None]:
    if not workspace.study.tracking.mlflow:
        yield
        return
    if not find_spec("mlflow"):
        raise MeetMixError(
            "tracking.mlflow is set, and MLflow's client is not installed. Install MeetMix with its extra `tracking`."
        )
    sender = subprocess.Popen(
        [sys.executable, "-m", _SENDER, workspace.origin, str(workspace.folder.root.parent)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # MLflow's own messages can quote a request with its credentials.
        bufsize=0,
        start_new_session=True,  # After Ctrl-C, it still marks the interrupted trainings.
    )
    relay = threading.Thread(target=_warn_of, args=[sender.stdout], daemon=True)
    relay.start()
    with sender:
        try:
            yield
        finally:
            _finish(sender)
            relay.join()


def _warn_of(problems: Iterable[bytes]) -> None:
    for problem in problems:
        log.warning(f"MLflow is not up to date, because {problem.decode().strip()}. The next run sends the rest.")


def _finish(sender: subprocess.Popen[bytes]) -> None:
    assert sender.stdin
    try:
        with suppress(BrokenPipeError):
            sender.stdin.write(b"\n")
        if sender.wait(_SECONDS_TO_FINISH):
            _warn_of([b"the process that sends to it failed"])
    except subprocess.TimeoutExpired:
        _warn_of([b"it is slow"])
    finally:
        sender.kill()
