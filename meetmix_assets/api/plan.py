"""What a run would do: each partition's status, what the mixtures hold, and the hours that are left."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from meetmix_assets.api.run_time import RunTime, counted_or_estimated, run_time
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.cap import Hours
from meetmix_assets.engine.forecast.detectability import DetectableGaps, detectable_gaps
from meetmix_assets.engine.forecast.estimate import Estimator, Stage
from meetmix_assets.engine.forecast.memory import memory_verdict
from meetmix_assets.engine.forecast.seeds import small_contrasts
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.plan import Planner, State
from meetmix_assets.engine.seeds import look_at
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.report.findings.verdicts import arm_labels
from meetmix_assets.store.outputs import Partition

PLAN_COLUMNS = ("asset", "partition", "status", "reason")
MIXTURE_COLUMNS = (
    *("mixture", "domain", "tokens", "examples", "token share", "example share", "loss weight"),
    *("draws a meeting", "truncated", "steps an epoch", "figures"),
)

SMALL_CONTRAST_COLUMNS = ("question", "contrast", "gap", "source", "can find", "GPU hours left")


@dataclass(frozen=True)
class Forecast:
    mixture_rows: list[tuple[Any, ...]]
    """One row for each mixture, followed by one row for each of its domains. The columns are MIXTURE_COLUMNS."""
    awaits_pruning: bool
    costs: list[Stage]
    memory: list[str]
    """For each model that is trained, the memory that it needs and whether that fits."""
    detectable: list[DetectableGaps]
    small_contrasts: list[tuple[Any, ...]]
    """The columns are SMALL_CONTRAST_COLUMNS."""
    hours_of_small_contrasts: float
    """Of all their adapters together. Other questions may need some of those too."""
    run_time: RunTime
    caveat: str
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
    sizes, caveat = counted_or_estimated(workspace)
    keys = [partition.key for partition in partitions if partition.asset == "mixtures"]
    rows = [row for key in keys for row in _mixture_rows(workspace, sizes, key)]
    awaits_pruning = any(sizes.mixture(key).awaits_pruning for key in keys)
    card = card_for(workspace)
    costs = Estimator(workspace, sizes, card).remaining(partitions)
    memory = {stage.model: memory_verdict(stage.model, stage.memory, card) for stage in costs if stage.memory}
    hours = Hours(workspace, card, sizes)
    look = look_at(workspace)
    small = list(small_contrasts(workspace, sizes, look))
    return Forecast(
        mixture_rows=rows,
        awaits_pruning=awaits_pruning,
        costs=costs,
        memory=list(memory.values()),
        detectable=list(detectable_gaps(workspace, sizes)),
        small_contrasts=[
            (
                c.comparison.question,
                "{} against {} ({})".format(*arm_labels(c.comparison)),
                round(c.gap, 3),
                c.source,
                c.detectable,
                hours.of_systems(c.systems),
            )
            for c in small
        ],
        hours_of_small_contrasts=hours.of_systems({system for contrast in small for system in contrast.systems}),
        run_time=run_time(workspace, sizes, partitions),
        caveat=caveat,
    )


def _mixture_rows(workspace: Workspace, sizes: Sizes, key: str) -> Iterator[tuple[Any, ...]]:
    training, size = workspace.study.training, sizes.mixture(key)
    weight = "example_share" if training.loss_mean == "examples" else "summary_token_share"
    columns = ("domain", "tokens", "draws", "token_share", "example_share", weight, "oversampling", "truncated")
    tokens, draws, truncated = size.domains["tokens", "draws", "truncated"].sum().row(0)
    steps = math.ceil(draws / (training.per_device_train_batch_size * training.gradient_accumulation_steps))
    if size.awaits_choice_of:
        figures = f"balanced, until the {size.awaits_choice_of} chooses"
    elif size.is_built:
        figures = "as built"
    else:
        figures = "estimated, unpruned" if size.awaits_pruning else "estimated"
    yield key, "(all)", tokens, draws, "", "", "", "", truncated, steps, figures
    for row in size.domains.iter_rows(named=True):
        yield "", *(row[column] for column in columns), "", ""
