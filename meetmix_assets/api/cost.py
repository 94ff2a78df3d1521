"""The cost of what a study has left to do, on a type of GPU."""

import math
from collections.abc import Sequence

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.forecast.hardware import gpu_type_named
from meetmix_assets.forecast.quote import Quote, Quoter
from meetmix_assets.store.outputs import Partition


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
    at_once, prices = gpus or workspace.study.executor.slots or 1, (api_price[0], api_price[1]) if api_price else None
    return Quoter(workspace, gpu_type_named(gpu), price, at_once, prices).quote(partitions)
