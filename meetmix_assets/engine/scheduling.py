"""Building partitions in dependency order, so that a failure stops only the partitions that need its output."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Literal

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.progress import log, log_to_standard_error
from meetmix_assets.engine.building import warn_of_failed_checks
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.plan import Planner, State
from meetmix_assets.engine.selection import copied_trainings
from meetmix_assets.engine.vllm_sharing import engine_of, followers_of
from meetmix_assets.store.outputs import Partition

Result = Literal["built", "current", "failed", "skipped"]
Launch = Callable[..., bool]
"""Builds one partition of a workspace, and returns whether a stored output was reused. It must be picklable.

For a partition that starts vLLM, it also gets `followers`: the partitions to build next with the same engine.
"""

Refusal = Callable[[Workspace, Partition, Collection[Partition]], str | None]
"""Says why a training must not start, given the partitions that are under way."""

_SECONDS_TO_STOP, _SECONDS_TO_CANCEL = 3, 10
_LEAST_SECONDS_BETWEEN_UPDATES = 10
# After a database update, wait 20 times as long as it took. Updates then use at most a twentieth of a run of short
# steps.
_WORK_PER_UPDATE = 20


@dataclass(frozen=True)
class Attempt:
    result: Result
    problem: str = ""
    is_users_mistake: bool = True


@dataclass
class Tally:
    attempts: dict[Partition, Attempt] = field(default_factory=dict)
    failed_errors: list[str] = field(default_factory=list)
    """In a strict run, the failed checks of the severity `error`."""
    stopping: list[str] = field(default_factory=list)
    """With automatic seeds, what is settled and what is open."""

    @property
    def failures(self) -> dict[Partition, Attempt]:
        return {partition: a for partition, a in self.attempts.items() if a.result == "failed"}

    @property
    def exit_code(self) -> int:
        if not self.failures and not self.failed_errors:
            return 0
        return 2 if all(attempt.is_users_mistake for attempt in self.failures.values()) else 1

    @property
    def problems(self) -> list[str]:
        """One message for each distinct problem, starting with the partitions that it stopped."""
        by_problem: dict[str, list[str]] = {}
        for partition, attempt in self.failures.items():
            by_problem.setdefault(attempt.problem, []).append(str(partition))
        strict = [f"A check of the severity error failed, and the run is strict: {e}" for e in self.failed_errors]
        return [f"{some_of(failed, most=3)}: {problem}" for problem, failed in by_problem.items()] + strict

    @property
    def over_the_cap(self) -> list[str]:
        refused = {str(p): a.problem for p, a in self.attempts.items() if a.result == "skipped" and a.problem}
        return [f"Not trained: {some_of(list(refused), 3)}. {next(iter(refused.values()))}"] if refused else []

    def report(self) -> None:
        """Log the problems and the counts. Call it last, so that a failure from hours ago has not scrolled away."""
        for problem in self.problems:
            log.error(problem)
        for line in self.over_the_cap:
            log.warning(line)
        log.info(self.summary)

    @property
    def summary(self) -> str:
        counts = Counter(attempt.result for attempt in self.attempts.values())
        line = f"{counts['built']} built, {counts['current']} already current"
        if self.failures:
            line += f", {counts['failed']} failed, {counts['skipped']} skipped for a failed upstream"
        elif counts["skipped"]:
            line += f", {counts['skipped']} skipped for the cap on hours"
        return f"{line}."


def build_in_order(
    workspace: Workspace,
    partitions: Sequence[Partition],
    launch: Launch,
    choose_jobs: Callable[[], int],
    refusal: Refusal | None = None,
    earlier: Tally | None = None,
) -> Tally:
    """Build what is not current. `partitions` must be in dependency order and include every upstream.

    `choose_jobs` says how many partitions to build at once. It is called only if there is something to build.
    What failed or was skipped `earlier` in the same run is not tried again.
    """
    other_processes = set(multiprocessing.active_children())
    try:
        return _build_in_order(workspace, partitions, partial(launch, workspace), choose_jobs, refusal, earlier)
    except BaseException as error:
        if isinstance(error, Exception):  # After an error, the partitions under way may finish.
            raise
        # Ctrl-C in a terminal also reaches the child processes. A signal sent only to this process does not, and nor
        # does cancelling a job in the Dagster UI. So pass it on, which lets them cancel their jobs on a cluster.
        children = set(multiprocessing.active_children()) - other_processes
        for seconds, stop in ((_SECONDS_TO_STOP, signal.SIGINT), (_SECONDS_TO_CANCEL, signal.SIGKILL)):
            deadline = time.monotonic() + seconds
            for process in children:
                process.join(max(0, deadline - time.monotonic()))
            for pid in filter(None, (process.pid for process in children if process.is_alive())):
                with suppress(ProcessLookupError):
                    os.kill(pid, stop)
        raise


def _build_in_order(
    workspace: Workspace,
    partitions: Sequence[Partition],
    launch: Launch,
    choose_jobs: Callable[[], int],
    refusal: Refusal | None,
    earlier: Tally | None,
) -> Tally:
    jobs: int | None = None
    tally, planner, publisher = earlier or Tally(), Planner(workspace), _Publisher(workspace)
    numbers = {partition: number for number, partition in enumerate(partitions, start=1)}
    waiting = {p: STEPS[p.asset].upstream(workspace, p.key) for p in partitions if p not in tally.attempts}
    after = {p: [*needed, *_drawn_on(workspace, p, partitions)] for p, needed in waiting.items()}
    for copy, original in copied_trainings(workspace, partitions).items():
        after.get(copy, []).append(original)  # Side by side, both would train.
    running: dict[Future[Attempt], Partition] = {}
    # Another partition's worker builds these. Each is still launched afterwards, so that Dagster records it.
    followed: set[Partition] = set()
    while waiting or running:
        partition = next((p for p in waiting if all(needed in tally.attempts for needed in after[p])), None)
        if partition is None or len(running) == jobs:
            # Once polars is imported, Ctrl-C does not interrupt a wait that has no timeout.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                tally.attempts[running.pop(future)] = _result_of(future)
                planner, publisher.is_behind = Planner(workspace), True
            publisher.publish_if_due()
        elif any(tally.attempts[upstream].result in ("failed", "skipped") for upstream in waiting.pop(partition)):
            tally.attempts[partition] = Attempt("skipped")
        elif (state := planner.state(partition)).output and state.is_settled and partition not in followed:
            tally.attempts[partition] = Attempt("current")
            warn_of_failed_checks(partition, state.output)
        elif why := _why_not_trained(workspace, partition, state, refusal, running.values()):
            tally.attempts[partition] = Attempt("skipped", why)
        else:
            label = f"[{numbers[partition]}/{len(partitions)}] {partition}"
            publisher.publish_if_due(
                before_long_step=STEPS[partition.asset].needs(workspace, partition.key).model is not None
            )
            reason = state.reason if state.fingerprint else ""
            jobs, followers = jobs or choose_jobs(), []
            if engine_of(workspace, partition) and partition not in followed:
                unready = {p for p in partitions if not planner.current(p)}
                unclaimed = (p for p in waiting if p in unready and p not in followed)
                followers = followers_of(workspace, partition, unclaimed, unready, jobs - len(running))
            for follower in followers:
                after[follower].append(partition)
            followed.update(followers)
            attempt = partial(
                _attempt, partial(launch, followers=followers) if followers else launch, partition, label, reason
            )
            if jobs == 1:
                tally.attempts[partition] = attempt()
                planner, publisher.is_behind = Planner(workspace), True
            else:
                running[_in_its_own_process(attempt)] = partition
    publisher.publish()
    tally.attempts |= {p: Attempt("built") for p in followed if tally.attempts[p].result == "current"}
    return tally


def _why_not_trained(
    workspace: Workspace, partition: Partition, state: State, refusal: Refusal | None, running: Collection[Partition]
) -> str | None:
    will_train = STEPS[partition.asset].training and state.status != "current"
    return refusal(workspace, partition, running) if refusal and will_train else None


class _Publisher:
    """Updates the database during a run. An update is slower in a larger study, so short steps share one update."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._due = workspace, time.monotonic() + _LEAST_SECONDS_BETWEEN_UPDATES
        self.is_behind = False

    def publish_if_due(self, before_long_step: bool = False) -> None:
        if before_long_step or time.monotonic() >= self._due:
            self.publish()

    def publish(self) -> None:
        if self.is_behind and self._workspace.folder.exists and not self._workspace.last_check:
            started = time.monotonic()
            try:
                refresh_database(self._workspace)
            except MeetMixError as error:  # The run goes on: the next command that reads the database tries again.
                log.warning(f"The database was not updated. {error}")
            pause = max(_LEAST_SECONDS_BETWEEN_UPDATES, _WORK_PER_UPDATE * (time.monotonic() - started))
            self.is_behind, self._due = False, time.monotonic() + pause


def _drawn_on(workspace: Workspace, partition: Partition, chosen: Sequence[Partition]) -> set[Partition]:
    """Return the partition's optional inputs among `chosen`. It waits for them, but is built even if they fail."""
    draws_on = STEPS[partition.asset].draws_on
    return set(draws_on(workspace)) & set(chosen) if draws_on else set()


def _in_its_own_process(attempt: Callable[[], Attempt]) -> Future[Attempt]:
    """Run the attempt in a new process. A shared pool would fail all its work when one process is killed."""
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up_process)
    # Hide `__main__`. Otherwise the spawned process would rerun the user's script, including its `study.run()` call.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        future = process.submit(attempt)
    finally:
        sys.modules["__main__"] = main
    process.shutdown(wait=False)
    return future


def _set_up_process() -> None:
    def die_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    log_to_standard_error()
    threading.Thread(target=die_with_the_parent, daemon=True).start()


def _result_of(future: Future[Attempt]) -> Attempt:
    try:
        return future.result()
    except BrokenProcessPool:
        return Attempt("failed", "Its process was killed. Run again; finished work is kept.", is_users_mistake=False)


def _attempt(launch: Launch, partition: Partition, label: str, reason: str) -> Attempt:
    log.info(f"{label}: {reason}" if reason else label)
    started = time.monotonic()
    try:
        reused = launch(partition)
    except MeetMixError as error:
        log.info(f"{label}: failed: {str(error).splitlines()[0]}")
        return Attempt("failed", str(error))
    except Exception as error:
        log.exception(f"{label} failed")
        return Attempt("failed", f"{type(error).__name__}: {error}", is_users_mistake=False)
    log.info(f"{label}: {'reused' if reused else 'built'} in {time.monotonic() - started:,.1f} s")
    return Attempt("current" if reused else "built")
