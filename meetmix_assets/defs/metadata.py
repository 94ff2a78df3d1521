"""The metadata that the Dagster UI shows for a materialization."""

from typing import Any

import dagster as dg

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.runner.worker import Outcome

_AXES = ("model", "scheme", "budget_tokens", "condition", "seed")


def metadata_of(workspace: Workspace, key: str, outcome: Outcome) -> dict[str, Any]:
    manifest = outcome.output.manifest
    recipe = workspace.systems.get(key) or workspace.mixtures.get(key)
    shown = {
        **{axis: getattr(recipe, axis, None) for axis in _AXES},
        **{name: _table(value) if isinstance(value, list) else value for name, value in manifest.metadata.items()},
        "reused": outcome.reused,
        "seconds to build": manifest.seconds,
        "folder": dg.MetadataValue.path(outcome.output.folder),
        "fingerprint": dg.MetadataValue.json(manifest.fingerprint),
    }
    return {name: value for name, value in shown.items() if value is not None}


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    rounded = ({name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()} for row in rows)
    return dg.MetadataValue.table(
        [dg.TableRecord(row) for row in rounded], dg.TableSchema([dg.TableColumn(name, type="") for name in rows[0]])
    )
