"""Says how far a run is and how long is left, by the forecast that `plan` prints."""

import time
from collections.abc import Callable, Container, Sequence
from contextlib import suppress

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.progress import log_status
from meetmix_assets.core.wording import duration
from meetmix_assets.engine.card import card_for
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.sizes import OfflineSizes
from meetmix_assets.engine.forecast.whole_run import hours_by_asset
from meetmix_assets.store.outputs import Partition

SECONDS_BETWEEN_FORECASTS = 10
_MOST_SHARE_OF_THE_RUN = 0.01


class TimeLeft:
    def __init__(self, partitions_of: Callable[[Workspace], Sequence[Partition]], adds_seeds: bool) -> None:
        """`partitions_of` gives those of the whole run, which automatic seeds add to."""
        self._partitions_of, self._adds_seeds = partitions_of, adds_seeds
        self._due_at = time.monotonic() + SECONDS_BETWEEN_FORECASTS

    def tell_if_due(self, workspace: Workspace, attempted: Container[Partition], jobs: int) -> None:
        if (started := time.monotonic()) < self._due_at:
            return
        partitions = self._partitions_of(workspace)
        left = [partition for partition in partitions if partition not in attempted]
        status = f"{len(partitions) - len(left)} of {len(partitions)} done"
        with suppress(Exception):  # No run stops for want of a forecast, as when a corpus could not be read.
            estimator = Estimator(workspace, OfflineSizes(workspace), card_for(workspace))
            hours = sum(hours_by_asset(estimator, left).values())
            status += f", about {duration(hours / jobs)} left" + " unless seeds are added" * self._adds_seeds
        log_status(status)
        spent = time.monotonic() - started
        self._due_at = started + max(SECONDS_BETWEEN_FORECASTS, spent / _MOST_SHARE_OF_THE_RUN)
