"""Building what is missing or outdated."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.assets.answers.report import PAGE, REPORT
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.listener import Listener
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.running import Run, RunOptions
from meetmix_assets.engine.scheduling import Tally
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
    """The partitions that were not tried, because something that they depend on failed, or because they would have
    passed stopping.gpu_hours."""
    answer: str | None
    """The study's answer in plain words. None while the report is missing or outdated."""
    report: Path | None
    stopping: list[str]
    """With automatic seeds: what is settled, what is open, and what more would cost."""

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(getattr(self, name))} {name}" for name in ("built", "current", "failed", "skipped"))
        return f"<RunResult: {counts}>"


class RunFailedError(MeetMixError):
    """Some partitions failed. Everything that did not need them was built, and is listed in `result`."""

    def __init__(self, message: str, result: RunResult) -> None:
        super().__init__(message)
        self.result = result


def run_study(workspace: Workspace, options: RunOptions) -> Tally:
    return _build(Run.checked(workspace, options))


def build_partitions(workspace: Workspace, partitions: Sequence[Partition]) -> Tally:
    """Build those that are not current, one at a time. They must be in dependency order, with every upstream."""
    return _build(Run(workspace, partitions, RunOptions(jobs=1), takes_the_claim=False))


def result_of(workspace: Workspace, tally: Tally) -> RunResult:
    """Describe a finished run, or raise RunFailedError if a partition or, in a strict run, a check failed."""
    workspace = workspace.with_recorded_seeds()
    if workspace.folder.exists and not workspace.last_check and not tally.failures:
        refresh_database(workspace)  # An edit can change the statuses although nothing was built.
    built, current, skipped = (
        [str(partition) for partition, attempt in tally.attempts.items() if attempt.result == wanted]
        for wanted in ("built", "current", "skipped")
    )
    failed = {str(partition): attempt.problem for partition, attempt in tally.failures.items()}
    result = RunResult(built, current, failed, skipped, *answer_and_report(workspace), tally.stopping)
    if tally.exit_code:
        raise RunFailedError("\n".join(tally.problems), result)
    return result


def answer_and_report(workspace: Workspace) -> tuple[str | None, Path | None]:
    """Return the study's answer in plain words and the report's path. Both are None unless the report is current."""
    if not workspace.systems:
        return None, None
    report = Planner(workspace).current(REPORT)
    if report is None:
        return None, None
    return report.manifest.metadata["conclusion"] or None, workspace.outputs.link("report", report) / PAGE


def report_is_outdated(workspace: Workspace) -> bool:
    return bool(workspace.systems) and Planner(workspace).state(REPORT).status == "outdated"


def _build(run: Run) -> Tally:
    # Dagster would import any class that is named in the dagster.yaml of someone else's folder.
    if run.workspace.last_check or not run.may_build:
        return run.build(Listener())
    from meetmix_assets.defs.command_run import build_in_a_run

    return build_in_a_run(run)
