"""`meetmix report`: the statistics and the report, from whatever is scored."""

import shutil
from pathlib import Path

from meetmix_assets.cli.running import build_partitions
from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline.comparing import score_partitions
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.selection import with_upstreams
from meetmix_assets.pipeline.steps.agreement import AGREEMENT
from meetmix_assets.pipeline.steps.report import PAGE, REPORT
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log


def build_report(workspace: Workspace, copy_to: Path | None) -> int:
    """Prints the page's path, and returns the exit code."""
    planner = Planner(workspace)
    if not any(map(planner.current, score_partitions(workspace))):
        raise MeetMixError(
            f"The study '{workspace.study.name}' has no current scores in {workspace.folder.root}. Build them with "
            "`meetmix run`; `meetmix plan` says what is missing or outdated."
        )
    if copy_to and copy_to.is_dir() and any(copy_to.iterdir()):
        raise MeetMixError(f"--out: {copy_to} is not empty, and old tables must not mix with new. Name another folder.")
    tally = build_partitions(workspace, with_upstreams(workspace, [AGREEMENT, REPORT]), jobs=1, rebuild=False)
    if tally.failures:
        tally.report()
        return tally.exit_code
    output = workspace.outputs.last_used(REPORT)
    assert output is not None, "it has just been built"
    for row in output.manifest.metadata["answers"]:
        log.info(f"{row['question']} {row['answer']}")
    print((_copy(output.folder, copy_to) if copy_to else workspace.outputs.link("report", output)) / PAGE)
    return 0


def _copy(report: Path, folder: Path) -> Path:
    try:
        shutil.copytree(report, folder, ignore=shutil.ignore_patterns("manifest.json"), dirs_exist_ok=True)
    except OSError as error:
        raise MeetMixError(f"--out: {folder} cannot be written: {error}") from error
    return folder
