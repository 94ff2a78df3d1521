"""Replacing this process with Dagster's web server and daemon, on the study's Dagster instance."""

import glob
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.defs.instance import open_instance
from meetmix_assets.executors.registry import slots_of

_HOST = "127.0.0.1"


def serve_ui(workspace: Workspace, port: int) -> NoReturn:
    workspace.require_study_file("start the UI")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise MeetMixError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Try --port.") from error
    # Allow one more run than there are GPUs, so that the next run is ready and a step that needs no GPU can proceed.
    open_instance(workspace.folder, max_runs=slots_of(workspace.study) + 1).dispose()
    environment = os.environ | {
        "DAGSTER_HOME": str(_without_wildcards(workspace.folder.dagster)),
        "MEETMIX_HOME": str(workspace.folder.root.parent),
        "MEETMIX_STUDY": workspace.origin,
    }
    log.info(f"The study '{workspace.study.name}' is starting at http://{_HOST}:{port}")
    options = ["--host", _HOST, "--port", str(port), "--workspace", str(BUNDLED / "workspace.yaml")]
    # Dagster turns SIGTERM into SIGINT. A script's background job ignores SIGINT, so `kill` would do nothing unless the
    # default handler is restored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *options], environment)


def _without_wildcards(folder: Path) -> Path:
    """Return `folder`, or a temporary symlink to it if its path contains glob wildcards.

    Dagster treats the path of its settings file as a glob pattern. It would miss the file and use its defaults.
    """
    if glob.escape(str(folder)) == str(folder):
        return folder
    link = Path(tempfile.mkdtemp(prefix="meetmix-")) / folder.name
    link.symlink_to(folder)
    return link
