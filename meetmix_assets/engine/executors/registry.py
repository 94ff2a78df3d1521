"""The executor that the study file names."""

import warnings
from importlib import import_module

import dagster as dg

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.executors.orders import carry_out_here
from meetmix_assets.engine.executors.protocol import Executor
from meetmix_assets.study import Study
from meetmix_assets.study.executor_kinds import EXECUTOR_MODULES

# A Slurm cluster is shared with other people, and each slot is a process on its login node.
_MOST_SLOTS_ON_SLURM = 8


def executor_of(study: Study) -> Executor:
    kind = study.executor.kind
    try:
        module = import_module(EXECUTOR_MODULES[kind])
    except ModuleNotFoundError as error:
        raise MeetMixError(
            f'executor.kind is "{kind}", and its package {error.name} is not installed. Install MeetMix with its '
            f"extra `{kind}`."
        ) from error
    executor: Executor = module.create_executor(study.executor)
    return executor


def slots_of(study: Study) -> int:
    """Return how many partitions to build at once."""
    try:
        if study.executor.slots:
            return study.executor.slots
        gpus = max(1, sum(executor_of(study).gpus_by_machine()))
        return min(gpus, _MOST_SLOTS_ON_SLURM) if study.executor.kind == "slurm" else gpus
    except MeetMixError:  # The cluster is down. Steps that need it will say so, and the others can be built.
        return 1


def execute(context: dg.AssetExecutionContext, order: Order) -> None:
    """Build the order with the study's executor, or in this process if the step loads no model.

    API keys therefore never leave this process.
    """
    if order.gpus is None:
        carry_out_here(order)
    else:
        warnings.filterwarnings("ignore", ".*PipesMessageReader", dg.PreviewWarning)  # Dagster's own use of it.
        executor_of(order.workspace.study).execute(context, order)
