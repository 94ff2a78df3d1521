"""The tables `mixtures`, `systems` and `custom_metrics`, which list what the study plans, built or not."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Partition


def grid_rows(workspace: Workspace, statuses: Mapping[Partition, str]) -> dict[str, list[dict[str, Any]]]:
    mixtures = [
        {"mixture": key, **asdict(mixture), "status": statuses[Partition("mixtures", key)]}
        for key, mixture in workspace.mixtures.items()
    ]
    systems = [
        {
            **asdict(system),
            "system": key,
            "status": _system_status(key, statuses),
            "kind": system.kind,
            "mixture": system.mixture.key if system.mixture else None,
        }
        for key, system in workspace.systems.items()
    ]
    custom_metrics = [
        {"metric": name, "lower_is_better": metric.lower_is_better, "rubric_model": metric.rubric_model}
        for name, metric in workspace.study.metrics.custom_metrics.items()
    ]
    return {"mixtures": mixtures, "systems": systems, "custom_metrics": custom_metrics}


def _system_status(key: str, statuses: Mapping[Partition, str]) -> str:
    """A system is current once it is scored, and outdated if its adapter, its minutes or its scores are."""
    found = {statuses.get(Partition(asset, key)) for asset in ("adapters", "predictions", "metric_scores")}
    return next((status for status in ("outdated", "missing") if status in found), "current")
