"""Sends a rehearsal's order to the study's executor, in a Dagster run that no history keeps."""

import dagster as dg

from meetmix_assets.engine.building import Order
from meetmix_assets.engine.executors.registry import execute


def execute_without_history(order: Order) -> None:
    """An executor needs a Dagster context to send its log to. The order's own error is raised as it is."""

    @dg.asset
    def rehearsal(context: dg.AssetExecutionContext) -> dg.MaterializeResult:  # type: ignore[type-arg]
        execute(context, order)
        return dg.MaterializeResult()  # Dagster requires a result from an asset that has used Pipes.

    try:
        dg.materialize([rehearsal], run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
