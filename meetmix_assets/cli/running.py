"""`meetmix run`: building partitions in dependency order, where one failure stops only what needs it."""

import multiprocessing
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Literal

from meetmix_assets.cli.console import log_to_standard_error
from meetmix_assets.errors import MeetMixError, some_of
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.steps import STEPS
from meetmix_assets.pipeline.worker import warn_of_failed_checks
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log
from meetmix_assets.store.outputs import Partition

Result = Literal["built", "current", "failed", "skipped"]


@dataclass(frozen=True)
class Attempt:
    result: Result
    problem: str = ""
    is_users_mistake: bool = True


@dataclass
class Tally:
    attempts: dict[Partition, Attempt] = field(default_factory=dict)

    @property
    def failures(self) -> dict[Partition, Attempt]:
        return {partition: a for partition, a in self.attempts.items() if a.result == "failed"}

    @property
    def exit_code(self) -> int:
        if not self.failures:
            return 0
        return 2 if all(attempt.is_users_mistake for attempt in self.failures.values()) else 1

    def report(self) -> None:
        """Last of all, so that a failure hours ago has not scrolled away."""
        for problem in dict.fromkeys(attempt.problem for attempt in self.failures.values()):
            failed = [str(partition) for partition, a in self.failures.items() if a.problem == problem]
            log.error(f"{some_of(failed, most=3)}: {problem}")
        counts = Counter(attempt.result for attempt in self.attempts.values())
        line = f"{counts['built']} built, {counts['current']} already current"
        if self.failures:
            line += f", {counts['failed']} failed, {counts['skipped']} skipped for a failed upstream"
        log.info(f"{line}.")


def build_partitions(workspace: Workspace, partitions: Sequence[Partition], jobs: int, rebuild: bool) -> Tally:
    """`partitions` is in dependency order and holds every upstream."""
    tally = Tally()
    waiting = {p: STEPS[p.asset].upstream(workspace, p.key) for p in partitions}
    running: dict[Future[Attempt], Partition] = {}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, spawn, log_to_standard_error) if jobs > 1 else nullcontext() as pool:
        while waiting or running:
            for partition in _ready(waiting, tally):
                if any(tally.attempts[upstream].result in ("failed", "skipped") for upstream in waiting.pop(partition)):
                    tally.attempts[partition] = Attempt("skipped")
                elif (state := Planner(workspace).state(partition)).output and state.is_settled:
                    tally.attempts[partition] = Attempt("current")
                    warn_of_failed_checks(partition, state.output)
                else:
                    label = f"[{partitions.index(partition) + 1}/{len(partitions)}] {partition}"
                    arguments = (workspace, partition, rebuild, label, state.reason if state.fingerprint else "")
                    if pool:
                        running[pool.submit(_attempt, *arguments)] = partition
                    else:
                        tally.attempts[partition] = _attempt(*arguments)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                tally.attempts[running.pop(future)] = future.result()
    return tally


def _ready(waiting: dict[Partition, Sequence[Partition]], tally: Tally) -> Iterator[Partition]:
    return (p for p in list(waiting) if all(upstream in tally.attempts for upstream in waiting[p]))


def _attempt(workspace: Workspace, partition: Partition, rebuild: bool, label: str, reason: str) -> Attempt:
    from meetmix_assets.defs.launch import launch

    log.info(f"{label}: {reason}" if reason else label)
    started = time.monotonic()
    try:
        reused = launch(workspace, partition, rebuild)
    except MeetMixError as error:
        log.info(f"{label}: failed: {str(error).splitlines()[0]}")
        return Attempt("failed", str(error))
    except Exception as error:
        log.exception(f"{label} failed")
        return Attempt("failed", f"{type(error).__name__}: {error}", is_users_mistake=False)
    log.info(f"{label}: {'reused' if reused else 'built'} in {time.monotonic() - started:,.1f} s")
    return Attempt("current" if reused else "built")
