"""Running Dagster's web server and daemon on the study's Dagster instance, for as long as this process lives."""

import glob
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.children import run_kept, temporary_folder
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.defs.liveness import close_runs_of_an_earlier_server
from meetmix_assets.defs.report_server import HOST, REPORT_URL_VARIABLE, serving_report
from meetmix_assets.engine.executors.registry import slots_of
from meetmix_assets.store.files import locked_if_free

_SECONDS_FOR_THE_PORT = 3


def serve_ui(workspace: Workspace, port: int) -> NoReturn:
    workspace.require_study_file("start the UI")
    _require_free(port)
    folder = workspace.folder
    # Allow one more run than there are GPUs, so that the next run is ready and a step that needs no GPU can proceed.
    with (
        open_instance(folder, max_runs=slots_of(workspace.study) + 1) as instance,
        locked_if_free(folder.lock("ui")) as is_the_only_ui,
        serving_report(workspace, port + 1) as report_url,
        _without_wildcards(folder.dagster) as dagster_home,
    ):
        if is_the_only_ui:
            close_runs_of_an_earlier_server(instance, folder)
        environment = os.environ | {
            "DAGSTER_HOME": str(dagster_home),
            "MEETMIX_HOME": str(folder.root.parent),
            "MEETMIX_STUDY": workspace.origin,
            REPORT_URL_VARIABLE: report_url,
        }
        log.info(f"The study '{workspace.study.name}' is starting at http://{HOST}:{port}")
        options = ["--host", HOST, "--port", str(port), "--workspace", str(BUNDLED / "workspace.yaml")]
        status = _run_until_stopped([sys.executable, "-m", "dagster", "dev", *options], environment)
    sys.exit(status)


def _require_free(port: int) -> None:
    """Raise an error if the port is taken. The server of a UI that was just killed gets a moment to end."""
    deadline = time.monotonic() + _SECONDS_FOR_THE_PORT
    while True:
        try:
            return socket.create_server((HOST, port)).close()
        except OSError as error:
            if time.monotonic() > deadline:
                raise MeetMixError(
                    f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Try --port."
                ) from error
        time.sleep(0.1)


def _run_until_stopped(command: list[str], environment: dict[str, str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Dagster cancels a run with SIGINT. A script's background job ignores that signal, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return run_kept(command, env=environment)


@contextmanager
def _without_wildcards(folder: Path) -> Iterator[Path]:
    """Yield `folder`, or a temporary symlink to it if its path contains glob wildcards.

    Dagster treats the path of its settings file as a glob pattern. It would miss the file and use its defaults.
    """
    if glob.escape(str(folder)) == str(folder):
        yield folder
        return
    with temporary_folder() as links:
        (links / folder.name).symlink_to(folder)
        yield links / folder.name
