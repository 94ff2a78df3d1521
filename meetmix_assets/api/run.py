"""Building what is missing or outdated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from meetmix_assets.assets.answers.report import PAGE, REPORT
from meetmix_assets.assets.data.sources import notice_edits_to_folders
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.executors.before_running import check_before_running, failed_errors, warn_of_small_pilots
from meetmix_assets.runner.database import refresh_database
from meetmix_assets.runner.plan import Planner
from meetmix_assets.runner.scheduling import Tally, build_in_order
from meetmix_assets.runner.selection import select_partitions
from meetmix_assets.runner.study_files import warn_of_other_study_files
from meetmix_assets.runner.worker import materialize
from meetmix_assets.store.outputs import Partition


@dataclass(frozen=True)
class RunResult:
    """What a run did. Partitions are written `asset/key`."""

    built: list[str]
    current: list[str]
    """The partitions that were up to date already."""
    failed: dict[str, str]
    """The reason for each failure."""
    skipped: list[str]
    """The partitions that were not tried, because one of their upstreams failed."""
    answer: str | None
    """The study's answer in plain words. None while the report is missing or outdated."""
    report: Path | None

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in ("built", "current", "failed", "skipped"))
        return f"<RunResult: {counts}>"


class RunFailedError(MeetMixError):
    """Some partitions failed. Everything that did not need them was built, and is listed in `result`."""

    def __init__(self, message: str, result: RunResult) -> None:
        super().__init__(message)
        self.result = result


def run_study(
    workspace: Workspace,
    until: str | None = None,
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
    jobs: int | None = None,
    rebuild: bool = False,
    skip_checks: bool = False,
    strict: bool = False,
) -> Tally:
    """Check that the chosen partitions can be built, and build them with their upstreams.

    With `strict`, failed checks of the severity `error` count as problems. The meetings are then audited first, and an
    error there ends the run before any GPU time is spent.
    """
    workspace.require_study_file("run it")
    if jobs is not None and jobs < 1:
        raise MeetMixError(f"jobs must be 1 or more, not {jobs}.")
    warn_of_other_study_files(workspace)
    partitions = select_partitions(workspace, until, seeds, only)
    warn_of_small_pilots(workspace, partitions)
    planner = Planner(workspace)
    if not all(planner.state(partition).is_settled for partition in partitions):
        notice_edits_to_folders()
    if not skip_checks:
        check_before_running(workspace, partitions)
    if not strict:
        return build_partitions(workspace, partitions, jobs, rebuild)
    tally = Tally()
    for stage in (select_partitions(workspace, "audit"), partitions):
        tally.attempts = build_partitions(workspace, stage, jobs, rebuild).attempts | tally.attempts
        tally.failed_errors = failed_errors(workspace, stage)
        if tally.exit_code:
            break
    return tally


def build_partitions(workspace: Workspace, partitions: Sequence[Partition], jobs: int | None, rebuild: bool) -> Tally:
    """Build the partitions that are not current, `jobs` at a time.

    `partitions` must be in dependency order and include every upstream. `jobs` defaults to the executor's slots.
    """
    launch = partial(_launch, workspace, rebuild)
    return build_in_order(workspace, partitions, launch, lambda: jobs or _executor_slots(workspace))


def result_of(workspace: Workspace, tally: Tally) -> RunResult:
    """Describe a finished run, or raise RunFailedError if a partition or, in a strict run, a check failed."""
    if workspace.folder.exists and not workspace.last_check and not tally.failures:
        refresh_database(workspace)  # An edit can change the statuses although nothing was built.
    built, current, skipped = (
        [str(partition) for partition, attempt in tally.attempts.items() if attempt.result == wanted]
        for wanted in ("built", "current", "skipped")
    )
    failed = {str(partition): attempt.problem for partition, attempt in tally.failures.items()}
    result = RunResult(built, current, failed, skipped, *answer_and_report(workspace))
    if tally.exit_code:
        raise RunFailedError("\n".join(tally.problems), result)
    return result


def answer_and_report(workspace: Workspace) -> tuple[str | None, Path | None]:
    """Return the study's answer in plain words and the report's path. Both are None unless the report is current."""
    if report := Planner(workspace).current(REPORT) if workspace.systems else None:
        return report.manifest.metadata["conclusion"] or None, workspace.outputs.link("report", report) / PAGE
    return None, None


def _launch(workspace: Workspace, rebuild: bool, partition: Partition, followers: Sequence[Partition] = ()) -> bool:
    if workspace.last_check:
        # Bypass Dagster, because it would import any class that the folder's dagster.yaml names.
        return materialize(workspace, partition).reused
    from meetmix_assets.defs.launch import launch

    return launch(workspace, partition, rebuild, publish=False, followers=followers)


def _executor_slots(workspace: Workspace) -> int:
    from meetmix_assets.executors.registry import slots_of

    return slots_of(workspace.study)
