"""The cost of what a study has left to do, on a type of GPU."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.engine.forecast.hardware import GPU_TYPES, find_gpu_type
from meetmix_assets.engine.forecast.quote import Quote, Quoter
from meetmix_assets.engine.forecast.seeds import EXPECTED_SEEDS, with_expected_seeds, with_most_seeds
from meetmix_assets.engine.seeds import look_at
from meetmix_assets.engine.selection import all_partitions, select_partitions
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import automatic_systems


def quote_study(
    workspace: Workspace,
    partitions: Sequence[Partition],
    gpu: str,
    price: float | None = None,
    gpus: int | None = None,
    api_price: Sequence[float] | None = None,
) -> Quote:
    workspace.require_study_file("forecast its cost")
    if not all(math.isfinite(value) and value >= 0 for value in (price or 0, *(api_price or ()))):
        raise MeetMixError("A price must be a number of 0 or more.")
    if api_price is not None and len(api_price) != 2:
        raise MeetMixError("--api-price takes two prices, for a million tokens in and out, as in 2.5,10.")
    if gpus is not None and gpus < 1:
        raise MeetMixError(f"--gpus must be 1 or more, not {gpus}.")
    if (card := find_gpu_type(gpu)) is None:
        raise MeetMixError(f"--gpu: '{gpu}' is unknown. {suggest(gpu, GPU_TYPES)}")
    at_once, prices = gpus or workspace.study.executor.slots or 1, (api_price[0], api_price[1]) if api_price else None
    price = workspace.study.prices.gpu_hour if price is None else price
    quoter = partial(Quoter, gpu=card, price=price, gpus=at_once, api_price=prices)
    quote = quoter(workspace).quote(partitions)
    if not automatic_systems(workspace.study) or set(partitions) != set(all_partitions(workspace)):
        return quote
    look, cap = look_at(workspace), workspace.study.stopping.gpu_hours
    expected, most = (
        quoter(study).quote(select_partitions(study)).total
        for study in (with_expected_seeds(workspace, look), with_most_seeds(workspace, look))
    )
    assumed = f"For the expected total, {EXPECTED_SEEDS}."
    if cap:
        assumed += f" The totals leave out that training stops at {cap:g} GPU hours."
    return replace(
        quote,
        expected=replace(expected, asset="expected, with automatic seeds"),
        worst_case=replace(most, asset="worst case"),
        assumptions=[*quote.assumptions, assumed],
    )
