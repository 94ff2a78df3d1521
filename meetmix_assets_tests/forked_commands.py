"""Runs `meetmix` in a process of its own, forked from one that has already imported the slow libraries.

Importing torch, transformers and Dagster takes longer than most commands do on a tiny study. MeetMix itself is imported
anew by each command. Tests of signals and of import times start a real interpreter instead.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from subprocess import CompletedProcess, TimeoutExpired

_SECONDS_FOR_A_COMMAND = 600

_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload(["meetmix_assets_tests.slow_imports"])


def run_command(arguments, environment):
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _forking.Process(target=_run, args=(arguments, dict(environment), Path.cwd(), outputs))
        process.start()
        process.join(_SECONDS_FOR_A_COMMAND)
        if process.is_alive():
            process.kill()
            raise TimeoutExpired(arguments, _SECONDS_FOR_A_COMMAND)
        return CompletedProcess(arguments, process.exitcode, *(file.read_text() for file in outputs))


@contextmanager
def started_command(arguments, environment):
    """Yields the process and its standard error, to be read line by line. The process is killed at the end."""
    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(pipe := Path(folder, "stderr"))
        process = _forking.Process(target=_run, args=(arguments, dict(environment), Path.cwd(), [os.devnull, pipe]))
        process.start()
        with pipe.open() as lines:
            try:
                yield process, lines
            finally:
                process.kill()
                process.join()


def _run(arguments, environment, folder, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, file in enumerate(outputs, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    tempfile.tempdir = None
    sys.argv = ["meetmix", *arguments]
    runpy.run_module("meetmix_assets", run_name="__main__")
