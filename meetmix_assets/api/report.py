"""Building the contrasts and the report from whatever is scored."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.api.run import build_partitions
from meetmix_assets.assets.answers.comparing import score_partitions
from meetmix_assets.assets.answers.report import PAGE, REPORT
from meetmix_assets.assets.validation.agreement import AGREEMENT
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import visible_files
from meetmix_assets.core.paths import filling
from meetmix_assets.engine.database import refresh_database
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.scheduling import Tally
from meetmix_assets.engine.selection import with_upstreams


@dataclass(frozen=True)
class Report:
    page: Path
    answers: dict[str, str]
    """The answer to each research question, keyed by the question."""


def update_report(
    workspace: Workspace, copy_to: Path | None = None, meeting_text: bool = True
) -> tuple[Tally, Report | None]:
    """Build the report unless it is current. Return the tally and the report, which is None if a partition failed."""
    planner = Planner(workspace)
    if not any(map(planner.current, score_partitions(workspace))):
        if not workspace.outputs.last_used(REPORT):
            raise no_scores_error(workspace, "; `meetmix plan` says what is missing or outdated")
        # The old page must not go on showing numbers that are all outdated.
        tally = build_partitions(workspace, with_upstreams(workspace, [REPORT]))
        replaced = "" if tally.failures else " The report has been replaced by one that says so."
        raise MeetMixError(
            f"{no_scores_error(workspace, '; `meetmix plan` says what is missing or outdated')}{replaced}"
        )
    if copy_to and copy_to.is_dir() and any(copy_to.iterdir()):
        raise MeetMixError(
            f"--out: {copy_to} is not empty. Name a new or empty folder, so that old tables do not mix with new ones."
        )
    tally = build_partitions(workspace, with_upstreams(workspace, [AGREEMENT, REPORT]))
    if tally.failures:
        return tally, None
    if not workspace.last_check:
        # This also records the statuses, so that the folder can be opened without its study file.
        refresh_database(workspace)
    output = workspace.outputs.last_used(REPORT)
    assert output is not None, "it has just been built"
    from meetmix_assets.report.page import PAGE_WITHOUT_MEETING_TEXT

    name = PAGE if meeting_text else PAGE_WITHOUT_MEETING_TEXT
    folder = (
        _copy(output.folder, copy_to, None if meeting_text else name)
        if copy_to
        else workspace.outputs.link("report", output)
    )
    return tally, Report(folder / name, {row["question"]: row["answer"] for row in output.manifest.metadata["answers"]})


def no_scores_error(workspace: Workspace, or_else: str) -> MeetMixError:
    return MeetMixError(
        f"The study '{workspace.study.name}' has no current scores in {workspace.folder.root}. Build them with "
        f"`meetmix run`{or_else}."
    )


def _copy(report: Path, folder: Path, only: str | None) -> Path:
    """Files are copied without their permissions, so that they get those of any new file in `folder`."""
    names = [only] if only else [str(file.relative_to(report)) for file in visible_files(report)]
    with filling(folder) as unfinished:
        for name in (name for name in names if name != "manifest.json"):
            (unfinished / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(report / name, unfinished / name)
    return folder
