"""What `meetmix plan` says of the mixtures and the hours, before any GPU time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from meetmix_assets.cli.console import print_table
from meetmix_assets.executors.gpus import usable_gpus
from meetmix_assets.pipeline.cost import remaining_costs
from meetmix_assets.pipeline.sizes import Sizes
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.store.outputs import Partition

_MIXTURE_COLUMNS = (
    *("mixture", "domain", "tokens", "examples", "token share", "example share", "loss weight"),
    *("draws a meeting", "truncated", "steps an epoch", "figures"),
)


def print_forecast(workspace: Workspace, partitions: Sequence[Partition]) -> None:
    sizes, study = Sizes(workspace), workspace.study
    keys = [partition.key for partition in partitions if partition.asset == "mixtures"]
    if rows := [row for key in keys for row in _mixture_rows(workspace, sizes, key)]:
        print()
        print_table(_MIXTURE_COLUMNS, rows, "Mixtures")
    if any(sizes.mixture(key).awaits_pruning for key in keys):
        print("Pruning has not run, so the figures marked unpruned are of the unpruned transcripts.")

    # vLLM is for GPUs, also when the plan is made on a laptop.
    uses_vllm = any(study.models[s.model].engine == "vllm" for s in workspace.systems.values() if not s.external)
    on_gpu = study.executor.kind == "ray" or uses_vllm or bool(usable_gpus())
    if costs := remaining_costs(workspace, sizes, partitions, on_gpu):
        print()
        print_table(
            ("asset", "model", "partitions", "tokens", "tokens a second", "hours", "rate"),
            [(c.asset, c.model, c.partitions, c.tokens, round(c.tokens_per_second), c.hours, c.basis) for c in costs],
            "Work left",
        )
        tokens, hours = sum(cost.tokens for cost in costs), sum(cost.hours for cost in costs)
        print(f"About {tokens:,} tokens and {hours:,.2f} hours, one partition at a time.")


def _mixture_rows(workspace: Workspace, sizes: Sizes, key: str) -> Iterator[tuple[Any, ...]]:
    training, size = workspace.study.training, sizes.mixture(key)
    weight = "example_share" if training.loss_mean == "examples" else "summary_token_share"
    columns = ("domain", "tokens", "draws", "token_share", "example_share", weight, "oversampling", "truncated")
    tokens, draws, truncated = size.domains["tokens", "draws", "truncated"].sum().row(0)
    steps = math.ceil(draws / (training.per_device_train_batch_size * training.gradient_accumulation_steps))
    figures = "as built" if size.is_built else "estimated, unpruned" if size.awaits_pruning else "estimated"
    yield key, "(all)", tokens, draws, "", "", "", "", truncated, steps, figures
    for row in size.domains.iter_rows(named=True):
        yield "", *(row[column] for column in columns), "", ""
