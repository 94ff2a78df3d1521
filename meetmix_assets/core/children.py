"""Child processes and temporary folders that do not outlive this process, however it ends."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from meetmix_assets.core import keeper


def run_kept(command: Sequence[str], seconds: float | None = None, **options: Any) -> int:
    """Run the command and return its status, which is 128 plus the signal if one killed it.

    After `seconds`, the command is killed and `subprocess.TimeoutExpired` is raised.
    """
    words = [sys.executable, "-I", keeper.__file__, *command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True, **options) as process:
        return process.wait(seconds)


@contextmanager
def removed_afterwards(folder: Path) -> Iterator[Path]:
    """A shell removes the folder when its input closes, so that even a killed process leaves no meeting's text."""
    command = ["sh", "-c", 'read _; rm -rf -- "$0"', str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as shell:
        try:
            yield folder
        finally:
            shell.communicate(b"\n")  # A forked process may hold the input open.


def temporary_folder() -> AbstractContextManager[Path]:
    return removed_afterwards(Path(tempfile.mkdtemp(prefix="meetmix-")))
