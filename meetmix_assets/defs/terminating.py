"""Makes Terminate in the UI stop a run's work, whichever process builds it.

Dagster sends one interrupt, and only to a process that it started. Python drops an interrupt that lands in a weakref
callback. So each step watches its run's status, and interrupts itself until it has stopped.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import dagster as dg

from meetmix_assets.core.exhaustion import chain_of
from meetmix_assets.defs.instance import JOB_TAG, marker_of

_SECONDS_BETWEEN_LOOKS = 0.5
_TERMINATED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


class PartitionTerminatedError(dg.DagsterExecutionInterruptedError):
    """A partition's own run was terminated, and not the job or command that launched it."""


class RunLauncher(dg.DefaultRunLauncher):
    """Also terminates the runs that a job or a command has launched in its own process."""

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run and not run.is_finished and marker_of(run):
            self._instance.report_run_canceling(run)
            return True
        return bool(super().terminate(run_id))


@contextmanager
def stopping_when_terminated(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
    is_over = threading.Event()
    error = _termination(instance, run)

    def watch() -> None:
        nonlocal error
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # The history may be locked for a moment.
                error = error or _termination(instance, run)
            if error and is_main_thread:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def interrupt(*_: object) -> None:
        if error and not is_over.is_set() and not _is_stopping():
            raise error

    def pass_on(*arguments: Any) -> None:
        """Dagster's own interrupt may come after ours."""
        if callable(dagsters_handler) and not (error and _is_stopping()):
            dagsters_handler(*arguments)

    is_main_thread = threading.current_thread() is threading.main_thread()
    dagsters_handler = signal.getsignal(signal.SIGINT)
    try:
        with _handling(signal.SIGUSR1, interrupt), _handling(signal.SIGINT, pass_on):
            try:
                threading.Thread(target=watch, daemon=True).start()
                interrupt()
                yield
            except Exception as failure:
                if error and _is_stopping():  # An interrupted library, such as torch.save, can fail in its own way.
                    raise error from failure
                raise
            finally:
                is_over.set()
    except dg.DagsterExecutionInterruptedError:
        if not _is_terminated(instance, run.run_id):  # Dagster would show it as failed.
            instance.report_run_canceling(run)
        raise


def left_to_the_partition() -> AbstractContextManager[None]:
    """Keep a job's interrupts out of Dagster's bookkeeping for a partition, whose own step watches the job too."""
    return _handling(signal.SIGUSR1, _ignore)


def _termination(instance: dg.DagsterInstance, run: dg.DagsterRun) -> type[BaseException] | None:
    job = run.tags.get(JOB_TAG) if marker_of(run) else None
    if job and _is_terminated(instance, job):
        return dg.DagsterExecutionInterruptedError
    if _is_terminated(instance, run.run_id):
        return PartitionTerminatedError if marker_of(run) else dg.DagsterExecutionInterruptedError
    return None


def _is_terminated(instance: dg.DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    return run is None or run.status in _TERMINATED


@contextmanager
def _handling(number: signal.Signals, handler: Callable[..., None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Only the main thread can handle a signal.
        yield
        return
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        # By default the signal ends the process, and a watcher may send it once more.
        signal.signal(number, earlier if callable(earlier) else _ignore)


def _ignore(*_: object) -> None:
    pass


def _is_stopping() -> bool:
    """Whether an interrupt is being handled. Another would cut short the cancelling of a cluster's job."""
    interrupts = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)
    return any(isinstance(cause, interrupts) for cause in chain_of(sys.exception()))
