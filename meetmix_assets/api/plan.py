"""What a run would do: each partition's status, what the mixtures hold, and the hours that are left."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.executors.gpus import gpu_product_name, usable_gpus
from meetmix_assets.forecast.detectability import DetectableGaps, detectable_gaps
from meetmix_assets.forecast.estimate import Estimator, Stage
from meetmix_assets.forecast.hardware import DEFAULT_GPU, find_gpu_type
from meetmix_assets.forecast.memory import memory_verdict
from meetmix_assets.forecast.sizes import OfflineSizes, Sizes
from meetmix_assets.runner.plan import Planner, State
from meetmix_assets.runner.selection import select_partitions
from meetmix_assets.store.outputs import Partition

PLAN_COLUMNS = ("asset", "partition", "status", "reason")
MIXTURE_COLUMNS = (
    *("mixture", "domain", "tokens", "examples", "token share", "example share", "loss weight"),
    *("draws a meeting", "truncated", "steps an epoch", "figures"),
)


@dataclass(frozen=True)
class Forecast:
    mixture_rows: list[tuple[Any, ...]]
    """One row for each mixture, followed by one row for each of its domains. The columns are MIXTURE_COLUMNS."""
    awaits_pruning: bool
    costs: list[Stage]
    memory: list[str]
    """For each model that is trained, the memory that it needs and whether that fits."""
    detectable: list[DetectableGaps]
    caveat: str = ""
    """Why the meetings' lengths are only estimates, if they are."""


def plan_study(
    workspace: Workspace, until: str | None = None, seeds: Sequence[int] = (), only: Sequence[str] = ()
) -> dict[Partition, State]:
    """Return the state of each chosen partition and of its upstreams, in the order that a run would build them."""
    planner = Planner(workspace)
    return {partition: planner.state(partition) for partition in select_partitions(workspace, until, seeds, only)}


def plan_rows(states: dict[Partition, State]) -> list[tuple[str, ...]]:
    return [(*partition, state.status, state.reason) for partition, state in states.items()]


def forecast(workspace: Workspace, partitions: Sequence[Partition]) -> Forecast:
    workspace.require_study_file("forecast its hours")
    try:
        return _forecast(workspace, Sizes(workspace), partitions)
    except MeetMixError as error:
        sizes = OfflineSizes(workspace)
        found = _forecast(workspace, sizes, partitions)
        return replace(found, caveat=f"{' '.join(sizes.assumptions)} They could not be counted: {error}".strip())


def _forecast(workspace: Workspace, sizes: Sizes, partitions: Sequence[Partition]) -> Forecast:
    study = workspace.study
    keys = [partition.key for partition in partitions if partition.asset == "mixtures"]
    rows = [row for key in keys for row in _mixture_rows(workspace, sizes, key)]
    # A study that uses vLLM is assumed to run on a GPU, even when the plan is made on a laptop.
    uses_vllm = any(study.models[s.model].engine == "vllm" for s in workspace.systems.values() if not s.external)
    on_gpu = not study.executor.is_local or uses_vllm or bool(usable_gpus())
    awaits_pruning = any(sizes.mixture(key).awaits_pruning for key in keys)
    gpu = find_gpu_type(study.executor.gpu_type or gpu_product_name()) or DEFAULT_GPU
    card = gpu if on_gpu else None
    costs = Estimator(workspace, sizes, card).remaining(partitions)
    memory = {stage.model: memory_verdict(stage.model, stage.memory, card) for stage in costs if stage.memory}
    return Forecast(rows, awaits_pruning, costs, list(memory.values()), list(detectable_gaps(workspace, sizes)))


def _mixture_rows(workspace: Workspace, sizes: Sizes, key: str) -> Iterator[tuple[Any, ...]]:
    training, size = workspace.study.training, sizes.mixture(key)
    weight = "example_share" if training.loss_mean == "examples" else "summary_token_share"
    columns = ("domain", "tokens", "draws", "token_share", "example_share", weight, "oversampling", "truncated")
    tokens, draws, truncated = size.domains["tokens", "draws", "truncated"].sum().row(0)
    steps = math.ceil(draws / (training.per_device_train_batch_size * training.gradient_accumulation_steps))
    if size.awaits_search:
        figures = "balanced, until the search chooses"
    elif size.is_built:
        figures = "as built"
    else:
        figures = "estimated, unpruned" if size.awaits_pruning else "estimated"
    yield key, "(all)", tokens, draws, "", "", "", "", truncated, steps, figures
    for row in size.domains.iter_rows(named=True):
        yield "", *(row[column] for column in columns), "", ""
