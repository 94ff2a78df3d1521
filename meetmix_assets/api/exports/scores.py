"""A copy of a study's results that holds no text of any meeting, and that opens as a study's folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from meetmix_assets.api.report import no_scores_error
from meetmix_assets.assets.answers.comparing import score_partitions
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.version import __version__
from meetmix_assets.engine.materializing import materialize
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.files import write_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.last_check import CheckedPartition, write_last_check
from meetmix_assets.store.outputs import Finding, Output, Outputs, Partition
from meetmix_assets.store.seeds import record_added_systems
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.models import WITHOUT_PROMPTS

# Without their text, these tables say nothing that another does not.
_LEFT_OUT = ("turns", "pruned_lines", "corpus_files", "audit_findings")
_SAFE_METADATA = ("tokenizer", "device", "precision", "judge", "base_model", "licence")


def write_scores_folder(workspace: Workspace, folder: Path) -> None:
    """Write the current results to the existing `folder`. Weights and prompts stay behind, as they can hold text."""
    planner, copy = Planner(workspace), StudyFolder(folder)
    if not any(map(planner.current, score_partitions(workspace))):
        raise no_scores_error(workspace, "")
    copy.create()
    checked, versions = {}, {"meetmix": {__version__}}
    for partition in (partition for partition in all_partitions(workspace) if not STEPS[partition.asset].draws_on):
        if output := planner.current(partition):
            contents = _copy_without_text(partition, output, Outputs(copy)).contents_digest
            checked[str(partition)] = CheckedPartition(status="current", reason="up to date", contents=contents)
            for library, number in output.manifest.libraries.items():
                versions.setdefault(library, set()).add(number)
    settings = partial(workspace.study.model_dump, mode="json", context=WITHOUT_PROMPTS)
    write_last_check(copy, settings(exclude_unset=True), {}, checked)
    record_added_systems(copy, workspace.study.recorded.added_systems)
    write_json(folder / "settings.json", settings())
    write_json(folder / "versions.json", {library: sorted(numbers) for library, numbers in sorted(versions.items())})

    opened = Workspace.open_folder(copy)
    answers = materialize(opened, Partition("contrasts", WHOLE_STUDY)).output
    scored = filter(None, map(Planner(opened).current, score_partitions(opened)))
    scores = pl.concat(output.read("meeting_scores") for output in scored)
    for name, rows in (("meeting_scores", scores), *((f.stem, answers.read(f.stem)) for f in answers.table_files())):
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, rows.columns, rows.rows())


def _copy_without_text(partition: Partition, output: Output, outputs: Outputs) -> Output:
    manifest, checks = output.manifest, STEPS[partition.asset].checks
    draft = outputs.start(partition, manifest.fingerprint)
    for table in (file.stem for file in output.table_files() if file.stem not in _LEFT_OUT):
        rows = output.read(table)
        blanks = (pl.lit(None, pl.String).alias(column) for column in TABLES[table].quotes)
        rows.with_columns(blanks).head(len(rows)).write_parquet(draft.folder / f"{table}.parquet")
    # A check's message can quote a meeting. Its description, which is written in the code, cannot.
    findings = {
        name: Finding(found.passed, f"It should hold that: {checks[name].description}")
        for name, found in manifest.findings.items()
        if name in checks
    }
    metadata: dict[str, Any] = {
        name: value
        for name, value in manifest.metadata.items()
        if isinstance(value, int | float) or name in _SAFE_METADATA
    }
    return outputs.publish(partition, draft, replace(manifest, findings=findings, metadata=metadata))
