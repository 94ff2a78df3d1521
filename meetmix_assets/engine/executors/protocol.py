"""The interface that every executor implements."""

from typing import Protocol

import dagster as dg

from meetmix_assets.engine.building import Order


class Executor(Protocol):
    def gpus_by_machine(self) -> list[int]: ...

    def execute(self, context: dg.AssetExecutionContext, order: Order) -> None:
        """Build the order and return once its output is stored. Send the build's log to the Dagster run's log."""
