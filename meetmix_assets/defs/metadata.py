"""The metadata that the Dagster UI shows for a materialization."""

import textwrap
from typing import Any

import dagster as dg

from meetmix_assets.assets.answers.report import REPORT
from meetmix_assets.assets.estimates import Sampling, holds_scores, score_estimates
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.defs.checks import UP_TO_DATE
from meetmix_assets.defs.history import DATA_VERSION, partition_key_of
from meetmix_assets.defs.names import Names
from meetmix_assets.engine.materializing import Outcome
from meetmix_assets.engine.seeds import why_seeds_stopped
from meetmix_assets.store.outputs import Output, Partition

_AXES = ("model", "scheme", "budget_tokens", "condition", "seed")
_CHARACTERS_THAT_FIT = 44


def materialization_of(
    workspace: Workspace, names: Names, partition: Partition, outcome: Outcome
) -> dg.AssetMaterialization:
    return dg.AssetMaterialization(
        names.key(partition.asset),
        description="This stored output matches the study. Nothing was computed." if outcome.reused else None,
        metadata=metadata_of(workspace, partition, outcome),
        partition=partition_key_of(partition),
        tags={DATA_VERSION: outcome.output.folder.name},
    )


def metadata_of(workspace: Workspace, partition: Partition, outcome: Outcome) -> dict[str, Any]:
    step = STEPS[partition.asset]
    manifest, key = outcome.output.manifest, step.system_of(partition.key)
    recipe = workspace.systems.get(key) or workspace.mixtures.get(key)
    shown = {
        **{axis: getattr(recipe, axis, None) for axis in _AXES},
        **{
            name: _table(value) if isinstance(value, list) else value
            for name, value in manifest.metadata.items()
            if value != []
        },
        **_scores(workspace, step, outcome.output),
        **(_answers(workspace, manifest.metadata) if partition == REPORT else {}),
        "reused": outcome.reused,
        "seconds to build": manifest.seconds,
        "folder": dg.MetadataValue.path(outcome.output.folder),
        "fingerprint": dg.MetadataValue.json(manifest.fingerprint),
    }
    return {name: value for name, value in shown.items() if value is not None}


def narrow_text(*paragraphs: str) -> dg.TableMetadataValue | None:
    """Plain text would run as wide as the page's longest path or digest, which is beyond a laptop's window."""
    lines = [line for text in paragraphs for line in textwrap.wrap(text, _CHARACTERS_THAT_FIT, break_on_hyphens=False)]
    return _table([{"text": line} for line in lines]) if lines else None


def _answers(workspace: Workspace, stored: dict[str, Any]) -> dict[str, Any]:
    return {
        "conclusion": narrow_text(f"While the check {UP_TO_DATE} passes:", *stored["conclusion"].splitlines()),
        "answers": narrow_text(*(text for row in stored["answers"] for text in (row["question"], row["answer"]))),
        "automatic seeds": narrow_text(*why_seeds_stopped(workspace)),
    }


def _scores(workspace: Workspace, step: Step, output: Output) -> dict[str, Any]:
    """Return each mean score with its number of meetings and its interval."""
    if not holds_scores(output):
        return {}
    rows = score_estimates(step.asset, output, Sampling.of(workspace, workspace.outputs.last_used)).to_dicts()
    macro = {f"macro {row['metric']}": _with_interval(row) for row in rows if row["domain"] == "macro"}
    cells = [{"metric": row["metric"], "domain": row["domain"], "score": _with_interval(row)} for row in rows]
    return {**macro, "scores": _table(cells)}


def _with_interval(row: dict[str, Any]) -> str:
    score = "NULL" if row["score"] is None else f"{row['score']:.4f}"
    interval = "no interval" if row["ci_low"] is None else f"95% interval {row['ci_low']:.4f} to {row['ci_high']:.4f}"
    return f"{score} ({interval}; n = {row['n']:,})"


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    rounded = ({name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()} for row in rows)
    return dg.MetadataValue.table(
        [dg.TableRecord(row) for row in rounded], dg.TableSchema([dg.TableColumn(name, type="") for name in rows[0]])
    )
