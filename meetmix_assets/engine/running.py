"""Running a study. The command line, the Python API and the Dagster UI's jobs all do it here."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from meetmix_assets.assets.data.sources import notice_edits_to_folders
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.before_running import (
    SKIP_THE_CHECKS,
    check_before_running,
    warn_of_real_names,
    warn_of_small_pilots,
)
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.scheduling import Scheduler, Tally
from meetmix_assets.engine.seeds import explain_stopping, settle_seeds
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.engine.storage import Writing, writing
from meetmix_assets.engine.study_files import warn_of_other_study_files
from meetmix_assets.engine.time_left import TimeLeft
from meetmix_assets.engine.tracking.session import tracking
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import automatic_systems


@dataclass(frozen=True)
class RunOptions:
    """The options of `meetmix run`. `OpenedStudy.run` describes each."""

    until: str | None = None
    seeds: Sequence[int] = ()
    only: Sequence[str] = ()
    jobs: int | None = None
    rebuild: bool = False
    skip_checks: bool = False
    strict: bool = False

    @property
    def is_for_the_answer(self) -> bool:
        """A run of only some partitions adds no seeds."""
        return not self.seeds and not self.only and self.until in (None, "contrasts", "report")


@dataclass(frozen=True)
class Run:
    """Partitions that are ready to be built, in dependency order and with every upstream."""

    workspace: Workspace
    partitions: Sequence[Partition]
    options: RunOptions
    adds_seeds: bool = False
    takes_the_claim: bool = True
    """False for a report or the like, which a laptop builds for itself while another machine writes to storage.
    Such a run is not tracked either."""

    @classmethod
    def checked(cls, workspace: Workspace, options: RunOptions, remedy: str = SKIP_THE_CHECKS) -> Self:
        """Choose the partitions, and check that they can be built. `remedy` says how to go on if they cannot."""
        workspace.require_study_file("run it")
        if options.jobs is not None and options.jobs < 1:
            raise MeetMixError(f"jobs must be 1 or more, not {options.jobs}.")
        warn_of_other_study_files(workspace)
        partitions = select_partitions(workspace, options.until, options.seeds, options.only)
        warn_of_small_pilots(workspace, partitions)
        warn_of_real_names(workspace, partitions)
        run = cls(
            workspace, partitions, options, options.is_for_the_answer and bool(automatic_systems(workspace.study))
        )
        if run.may_build:
            notice_edits_to_folders()
        if not options.skip_checks:
            check_before_running(workspace, partitions, remedy)
        return run

    @cached_property
    def may_build(self) -> bool:
        planner = Planner(self.workspace)
        audit = select_partitions(self.workspace, "audit") if self.options.strict else []
        return self.adds_seeds or not all(planner.state(p).is_settled for p in (*self.partitions, *audit))

    def build(self, listener: Listener) -> Tally:
        with (
            writing(self.workspace, warns=False) if self.takes_the_claim else nullcontext(Writing()) as session,
            tracking(self.workspace) if self.takes_the_claim else nullcontext(),
        ):
            time_left = TimeLeft(self._partitions_of, self.adds_seeds)
            tally = self._build(Scheduler(listener, time_left, self.options.rebuild, self.options.jobs, session))
        tally.not_copied = session.left_behind
        return tally

    def _partitions_of(self, workspace: Workspace) -> Sequence[Partition]:
        return select_partitions(workspace, self.options.until) if self.adds_seeds else self.partitions

    def _build(self, scheduler: Scheduler) -> Tally:
        """In a strict run the meetings are audited first, so that an error there costs no GPU time."""
        workspace, options, tally = self.workspace, self.options, scheduler.tally

        def build(study: Workspace, stage: Sequence[Partition]) -> None:
            scheduler.build(study, stage)
            tally.failed_errors = _failed_errors(study, stage) if options.strict else []

        if options.strict:
            build(workspace, select_partitions(workspace, "audit"))
            if tally.exit_code:
                return tally
        if not self.adds_seeds:
            build(workspace, self.partitions)
            return tally
        workspace, choice = settle_seeds(workspace, build)
        explain_stopping(workspace, choice)  # For the report's metadata. The last stage then adds to the hours spent.
        build(workspace, select_partitions(workspace, options.until))
        tally.stopping = explain_stopping(workspace, choice)
        return tally


def _failed_errors(workspace: Workspace, partitions: Sequence[Partition]) -> list[str]:
    """Return the message of each failed check of the severity `error` on those of the partitions that are current."""
    planner = Planner(workspace)
    return [
        f"{partition}: {name}: {finding.message}"
        for partition in partitions
        if (output := planner.current(partition))
        for name, finding in output.manifest.findings.items()
        if not finding.passed and STEPS[partition.asset].severity_of(name) == "error"
    ]
