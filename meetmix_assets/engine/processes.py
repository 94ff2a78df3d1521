"""Calls that run side by side. Each has its own process, because a pool would fail all its work when one is killed."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from types import ModuleType, SimpleNamespace
from typing import Generic, TypeVar

from meetmix_assets.core.progress import log, log_to_standard_error

Key = TypeVar("Key")
Value = TypeVar("Value")

_SECONDS_TO_CANCEL = 10


class Processes(Generic[Key, Value]):
    def __init__(self) -> None:
        self._running: dict[Connection, tuple[Key, BaseProcess]] = {}

    @property
    def keys(self) -> list[Key]:
        return [key for key, _ in self._running.values()]

    def start(self, key: Key, call: Callable[[], Value]) -> None:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        process = multiprocessing.get_context("spawn").Process(target=_call, args=(call, theirs))
        # Hide `__main__`. Otherwise the process would rerun the user's script, including its `study.run()` call.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            process.start()
            self._running[ours] = key, process
        finally:
            sys.modules["__main__"] = main
            theirs.close()

    def finished(self, timeout: float) -> Iterator[tuple[Key, Value | None]]:
        """Pass on the processes' log, and yield the result of each that has ended, or None if it was killed."""
        ready = wait(list(self._running), timeout)
        for connection in [connection for connection in self._running if connection in ready]:
            try:
                message = connection.recv()
            except (EOFError, OSError):
                message = None
            if isinstance(message, logging.LogRecord):
                log.log(message.levelno, message.getMessage())
            else:
                connection.close()
                yield self._running.pop(connection)[0], message

    def stop(self) -> None:
        """Interrupt the processes, which lets them cancel their jobs on a cluster, and kill those that do not end."""
        for stop in (signal.SIGINT, signal.SIGKILL):
            deadline = time.monotonic() + _SECONDS_TO_CANCEL
            for _, process in self._running.values():
                if process.pid and process.is_alive():
                    os.kill(process.pid, stop)
            for _, process in self._running.values():
                process.join(max(0, deadline - time.monotonic()))


def _call(call: Callable[[], object], parent: Connection) -> None:
    def die_with_the_parent() -> None:
        if process := multiprocessing.parent_process():
            process.join()
            os._exit(1)

    def interrupt_once(*_: object) -> None:
        """Ctrl-C in a terminal comes directly and again from the parent, which would cut the cancelling short."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt_once)
    threading.Thread(target=die_with_the_parent, daemon=True).start()
    log_to_standard_error()
    log.handlers = [QueueHandler(SimpleNamespace(put_nowait=parent.send))]
    with suppress(KeyboardInterrupt):
        result = call()
        log.handlers = []
        parent.send(result)
