"""`meetmix annotate`: sheets out to annotators, and their labels back in."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path

from meetmix_assets.cli.console import print_table
from meetmix_assets.cli.querying import run_query
from meetmix_assets.cli.running import build_partitions
from meetmix_assets.errors import MeetMixError, some_of
from meetmix_assets.pipeline.labels import Imported, import_labels
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.samples import draw_judge_sample, draw_pruning_sample
from meetmix_assets.pipeline.steps.agreement import AGREEMENT
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log
from meetmix_assets.store.files import write_bytes
from meetmix_assets.store.outputs import Partition
from meetmix_assets.textfiles import RowError
from meetmix_assets.validation.returned import annotator_name
from meetmix_assets.validation.sheets import sheet_files


def export_sheets(
    workspace: Workspace, kind: str, out: Path, system: str | None, annotators: str, seed: int, as_csv: bool
) -> int:
    """Returns the exit code."""
    if system and kind != "judge":
        raise MeetMixError("--system is for the judge. Pruning is the same for every system.")
    if out.resolve().is_relative_to(workspace.folder.root.resolve()):
        raise MeetMixError(
            f"--out: {out} is inside the study, which holds the key. Name a folder that you can hand out."
        )
    job = Planner(workspace).job(AGREEMENT)
    sample = draw_judge_sample(job, system, seed) if kind == "judge" else draw_pruning_sample(job, seed)
    if not sample.items:
        raise MeetMixError(
            "There is nothing to label: "
            + ("the judge gave no verdicts." if kind == "judge" else "the guard forced every line.")
        )
    files = {out / name: data for name, data in sheet_files(sample, _names(annotators), as_csv).items()}
    sheets = [path for path in files if path.name.startswith(sample.name)]
    if taken := [str(path) for path in sheets if path.exists()]:
        raise MeetMixError(f"{some_of(taken)} exists, and may hold labels. Name another folder, or other annotators.")
    workspace.annotations.add_sample(sample.name, asdict(sample))
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(path, data)
    except OSError as error:
        raise MeetMixError(f"--out: {out} cannot be written: {error.strerror}.") from error
    print("\n".join(map(str, sheets)))
    log.info(f"{sample.name}: {len(sample.items):,} items of {sample.system or 'pruning'}. The key stays in the study.")
    return _build(workspace, [Partition("single_verdicts", sample.name)] * (kind == "judge"))


def import_sheets(workspace: Workspace, files: Sequence[Path], annotator: str | None, replace: bool) -> int:
    imported = import_labels(workspace, files, annotator, replace)
    columns = [field.name for field in fields(Imported)]
    print_table([*columns, "blank"], [(*astuple(own), own.items - own.labelled) for own in imported], "Labels")
    if not (exit_code := _build(workspace, [])):
        print()
        print_table(*run_query(workspace, "table_18"), "Agreement")
    return exit_code


def _build(workspace: Workspace, first: list[Partition]) -> int:
    tally = build_partitions(workspace, [*first, AGREEMENT], jobs=1, rebuild=False)
    if tally.failures:
        tally.report()
        log.info("The sheets and labels are safe. `meetmix run --until agreement` builds the rest.")
    return tally.exit_code


def _names(written: str) -> list[str]:
    try:
        names = [annotator_name(name) for name in written.replace(";", ",").split(",") if name.strip()]
    except RowError as error:
        raise MeetMixError(f"--annotators: {error}") from None
    if not names or len(set(names)) < len(names):
        raise MeetMixError("--annotators: give each annotator once, as in ana,li.")
    return names
