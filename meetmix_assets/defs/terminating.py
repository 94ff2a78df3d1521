"""Makes Terminate in the UI stop a run's work.

Dagster sends one interrupt, and none to a command's run. Python drops an interrupt that lands in a weakref callback. So
each step watches its run, and interrupts itself until it has stopped.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from meetmix_assets.core.exhaustion import chain_of

_SECONDS_BETWEEN_POLLS = 1


class TerminatedError(dg.DagsterExecutionInterruptedError):
    """The interrupt came from the UI, and not from Ctrl-C."""

    def __str__(self) -> str:
        return "The run was terminated in the UI. Finished work is kept."


@contextmanager
def stopping_when_terminated(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
    is_over, is_terminated = threading.Event(), threading.Event()

    def watch() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_POLLS):
            with suppress(Exception):  # The history may be out of reach for a moment.
                if is_terminated.is_set() or was_terminated(instance, run.run_id):
                    is_terminated.set()
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def interrupt(*_: object) -> None:
        if not is_terminated.is_set():
            raise dg.DagsterExecutionInterruptedError
        if not is_over.is_set() and not _is_stopping():
            raise TerminatedError

    if threading.current_thread() is not threading.main_thread():  # Only that thread can be interrupted.
        yield
        return
    watcher, dagsters_handler = threading.Thread(target=watch, daemon=True), signal.signal(signal.SIGINT, interrupt)
    try:
        watcher.start()
        yield
    except BaseException as error:
        if not _is_stopping():
            raise
        is_over.set()
        # A request that comes while the run is starting is overwritten by its start, and Dagster then shows a failure.
        if instance.get_run_records(dg.RunsFilter([run.run_id], statuses=[dg.DagsterRunStatus.STARTED])) and (
            was_terminated(instance, run.run_id)
        ):
            instance.report_run_canceling(run)
        # An interrupted library, such as torch.save, can fail in its own way.
        raise (TerminatedError if is_terminated.is_set() else dg.DagsterExecutionInterruptedError) from error
    finally:
        is_over.set()
        watcher.join()
        signal.signal(signal.SIGINT, dagsters_handler)


def was_terminated(instance: dg.DagsterInstance, run_id: str) -> bool:
    requests = {dg.DagsterEventType.RUN_CANCELING, dg.DagsterEventType.RUN_CANCELED}
    return not instance.has_run(run_id) or bool(instance.get_records_for_run(run_id, of_type=requests, limit=1).records)


def _is_stopping() -> bool:
    """Whether an interrupt is being handled. Another would cut short the cancelling of a cluster's job."""
    interrupts = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)
    return any(isinstance(cause, interrupts) for cause in chain_of(sys.exception()))
