"""What every executor does."""

from typing import Protocol

import dagster as dg

from meetmix_assets.runner.worker import Order


class Executor(Protocol):
    def gpus_by_machine(self) -> list[int]: ...

    def execute(self, context: dg.AssetExecutionContext, order: Order) -> None:
        """Returns once the order's output is stored. Its log goes to the run's."""
