"""Writing sheets for annotators, and measuring their agreement."""

from dataclasses import asdict
from pathlib import Path

from meetmix_assets.api.run import build_partitions
from meetmix_assets.assets.validation.agreement import AGREEMENT
from meetmix_assets.assets.validation.samples import draw_judge_sample, draw_pruning_sample
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import RowError
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.scheduling import Tally
from meetmix_assets.evaluation.validation.returned import annotator_name
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.evaluation.validation.sheets import sheet_files
from meetmix_assets.store.files import write_bytes
from meetmix_assets.store.outputs import Partition


def write_sheets(
    workspace: Workspace, kind: str, out: Path, system: str | None, annotators: str, seed: int, as_csv: bool
) -> tuple[Sample, list[Path]]:
    """Draw a sample, store its answer key in the study's folder, and write a sheet for each annotator."""
    workspace.require_study_file("export sheets")
    if system and kind != "judge":
        raise MeetMixError("--system is for the judge only. Pruning is the same for every system.")
    if out.resolve().is_relative_to(workspace.folder.root.resolve()):
        raise MeetMixError(
            f"--out: {out} is inside the study's folder, which holds the model's own decisions. Annotators must not "
            "see those, so name a folder outside it."
        )
    job = Planner(workspace).job(AGREEMENT)
    sample = draw_judge_sample(job, system, seed) if kind == "judge" else draw_pruning_sample(job, seed)
    if not sample.items:
        raise MeetMixError(
            "There is nothing to label: "
            + (
                "the judge gave no verdicts."
                if kind == "judge"
                else "every line has a digit, a keyword or many words, so none could be deleted."
            )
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
    return sample, sheets


def update_agreement(workspace: Workspace, new_sample: Sample | None = None) -> Tally:
    """Build the `agreement` asset. For a new judge sample, first ask the judge about each sampled fact separately."""
    first = [Partition("single_verdicts", new_sample.name)] if new_sample and new_sample.kind == "judge" else []
    return build_partitions(workspace, [*first, AGREEMENT])


def _names(written: str) -> list[str]:
    try:
        names = [annotator_name(name) for name in written.replace(";", ",").split(",") if name.strip()]
    except RowError as error:
        raise MeetMixError(f"--annotators: {error}") from None
    if not names or len(set(names)) < len(names):
        raise MeetMixError("--annotators: give each annotator once, as in ana,li.")
    return names
