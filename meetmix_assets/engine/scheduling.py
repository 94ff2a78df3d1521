"""Building partitions in dependency order, so that a failure stops only the partitions that need its output."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.progress import log
from meetmix_assets.engine.cap import over_the_cap
from meetmix_assets.engine.database import Publisher
from meetmix_assets.engine.executors.registry import slots_of
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.materializing import Outcome, log_failed_checks, materialize
from meetmix_assets.engine.plan import Planner, inputs_of
from meetmix_assets.engine.processes import Processes
from meetmix_assets.engine.reasons import NotCurrentError
from meetmix_assets.engine.selection import copied_trainings
from meetmix_assets.engine.storage import Writing
from meetmix_assets.engine.time_left import TimeLeft
from meetmix_assets.engine.vllm_sharing import engine_of, followers_of
from meetmix_assets.store.outputs import Partition

Result = Literal["built", "current", "failed", "skipped"]


@dataclass(frozen=True)
class Attempt:
    result: Result
    problem: str = ""
    error: MeetMixError | None = None
    """Set if the problem is one that the user can fix."""
    outcome: Outcome | None = None


@dataclass
class Tally:
    attempts: dict[Partition, Attempt] = field(default_factory=dict)
    failed_errors: list[str] = field(default_factory=list)
    """In a strict run, the failed checks of the severity `error`."""
    stopping: list[str] = field(default_factory=list)
    """With automatic seeds, what is settled and what is open."""
    not_copied: str | None = None
    """What is not in the study's storage, and why. It fails the run, so that no script gives up the machine."""

    @property
    def failures(self) -> dict[Partition, Attempt]:
        return {partition: a for partition, a in self.attempts.items() if a.result == "failed"}

    @property
    def exit_code(self) -> int:
        if not self.failures and not self.failed_errors and not self.not_copied:
            return 0
        return 2 if all(attempt.error for attempt in self.failures.values()) else 1

    @property
    def problems(self) -> list[str]:
        return self.problems_in_words_of(str)

    def problems_in_words_of(self, describe: Callable[[MeetMixError], str]) -> list[str]:
        """One message for each distinct problem, starting with the partitions that it stopped."""
        by_problem: dict[str, list[str]] = {}
        for partition, attempt in self.failures.items():
            problem = describe(attempt.error) if attempt.error else attempt.problem
            by_problem.setdefault(problem, []).append(str(partition))
        strict = [f"A check of the severity error failed, and the run is strict: {e}" for e in self.failed_errors]
        failures = [f"{some_of(failed, most=3)}: {problem}" for problem, failed in by_problem.items()]
        return [*failures, *strict, *filter(None, [self.not_copied])]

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


@dataclass
class Scheduler:
    """Builds the stages of one run. What failed or was skipped in one stage is not tried again in a later one."""

    listener: Listener
    time_left: TimeLeft
    rebuild: bool = False
    jobs: int | None = None
    """How many partitions to build at once. By default, the executor is asked when there is something to build."""
    writing: Writing = field(default_factory=Writing)
    tally: Tally = field(default_factory=Tally)

    def build(self, workspace: Workspace, partitions: Sequence[Partition]) -> None:
        """Build what is not current. `partitions` must be in dependency order and include every upstream."""
        stage = _Stage(self, workspace, partitions)
        try:
            stage.build()
        except Exception:  # Unlike an interrupt, an error lets the partitions that are under way finish.
            while stage.running.keys:
                list(stage.running.finished(timeout=1))
            raise
        finally:
            stage.running.stop()


class _Stage:
    def __init__(self, scheduler: Scheduler, workspace: Workspace, partitions: Sequence[Partition]) -> None:
        self._scheduler, self._workspace, self._attempts = scheduler, workspace, scheduler.tally.attempts
        self._numbers = {partition: number for number, partition in enumerate(partitions, start=1)}
        self._planner, self._publisher = Planner(workspace), Publisher(workspace)
        # A partition waits for its optional inputs too, but is built even if they fail.
        self._waiting = {
            partition: [p for p in inputs_of(workspace, partition) if p in self._numbers]
            for partition in partitions
            if partition not in self._attempts
        }
        for duplicate, original in copied_trainings(workspace, partitions).items():
            self._waiting.get(duplicate, []).append(original)  # Side by side, both would train.
        self._followers: set[Partition] = set()
        """Another partition's worker builds these. Each still has its turn, so that the listener hears of it."""
        self.running = Processes[Partition, Attempt]()

    @cached_property
    def _jobs(self) -> int:
        return self._scheduler.jobs or slots_of(self._workspace.study)

    def build(self) -> None:
        while self._waiting or self.running.keys:
            ready = (p for p, after in self._waiting.items() if all(map(self._attempts.__contains__, after)))
            is_full = self.running.keys and len(self.running.keys) == self._jobs
            if not is_full and (partition := next(ready, None)):
                del self._waiting[partition]
                self._take_turn(partition)
                continue
            for partition, attempt in self.running.finished(timeout=1):
                killed = Attempt("failed", "Its process was killed. Run again; finished work is kept.")
                self._finish(partition, attempt or killed)
            self._publisher.publish_if_due()
        self._publisher.publish()

    def _take_turn(self, partition: Partition) -> None:
        workspace, step = self._workspace, STEPS[partition.asset]
        upstream = filter(None, map(self._attempts.get, step.upstream(workspace, partition.key)))
        if any(attempt.result in ("failed", "skipped") for attempt in upstream):
            self._attempts[partition] = Attempt("skipped")
            return
        state = self._planner.state(partition)
        if state.output and state.is_settled and partition not in self._followers:
            self._attempts[partition] = Attempt("current")
            log_failed_checks(partition, state.output)
            return
        self._scheduler.writing.require_leave_to_build(partition)
        will_train = step.training and state.status != "current" and not state.inherited
        if will_train and (twin := self._same_training_under_way(partition)):
            self._waiting[partition] = [twin]
            return
        if will_train and (why := over_the_cap(workspace, partition, self.running.keys)):
            self._attempts[partition] = Attempt("skipped", why)
            return
        is_long = step.needs(workspace, partition.key).model is not None
        self._publisher.publish_if_due(before_long_step=is_long)
        if is_long:
            self._scheduler.time_left.tell_if_due(workspace, self._attempts, self._jobs)
        label = f"[{self._numbers[partition]}/{len(self._numbers)}] {partition}"
        self._scheduler.listener.started(partition)
        log.info(f"{label}: {state.reason}" if state.fingerprint else label)
        build = partial(_attempt, workspace, partition, label, self._scheduler.rebuild, self._lead(partition))
        if self._jobs == 1:
            self._finish(partition, build())
        else:
            self.running.start(partition, build)

    def _same_training_under_way(self, partition: Partition) -> Partition | None:
        """Return a running partition that this one can be copied from, as when two schemes drew the same examples."""

        def digest_of(each: Partition) -> str | None:
            digest, fingerprint = STEPS[each.asset].training_digest, self._planner.state(each).fingerprint
            return digest(fingerprint) if digest and fingerprint else None

        wanted = digest_of(partition)
        return next((running for running in self.running.keys if wanted and digest_of(running) == wanted), None)

    def _lead(self, leader: Partition) -> list[Partition]:
        """Choose the partitions that the leader's worker goes on to build with the same vLLM engine."""
        if not engine_of(self._workspace, leader) or leader in self._followers or self._planner.state(leader).inherited:
            return []
        unready = {p for p in self._numbers if not self._planner.current(p)}
        to_build = (p for p in self._waiting if p in unready and not self._planner.state(p).inherited)
        unclaimed = (p for p in to_build if p not in self._followers)
        followers = followers_of(self._workspace, leader, unclaimed, unready, self._jobs - len(self.running.keys))
        for follower in followers:
            self._waiting[follower].append(leader)
        self._followers.update(followers)
        return followers

    def _finish(self, partition: Partition, attempt: Attempt) -> None:
        if attempt.outcome and partition in self._followers:
            attempt = Attempt("built", outcome=Outcome(attempt.outcome.output, reused=False))
        self._attempts[partition] = attempt
        self._planner, self._publisher.is_behind = Planner(self._workspace), True
        if attempt.outcome:
            self._scheduler.listener.materialized(self._workspace, partition, attempt.outcome)


def _attempt(
    workspace: Workspace, partition: Partition, label: str, rebuild: bool, followers: Sequence[Partition]
) -> Attempt:
    started = time.monotonic()
    try:
        outcome = materialize(workspace, partition, rebuild, followers, is_scheduled=True)
    except MeetMixError as error:
        problem = error.problem if isinstance(error, NotCurrentError) else str(error)
        log.info(f"{label}: failed: {problem.splitlines()[0]}")
        # A traceback would keep the step's model in memory, and not every error can be sent between processes.
        kept = copy(error) if isinstance(error, NotCurrentError) else MeetMixError(problem)
        return Attempt("failed", str(error), kept)
    except Exception as error:
        log.exception(f"{label} failed")
        return Attempt("failed", f"{type(error).__name__}: {error}")
    log.info(f"{label}: {'reused' if outcome.reused else 'built'} in {time.monotonic() - started:,.1f} s")
    return Attempt("current" if outcome.reused else "built", outcome=outcome)
