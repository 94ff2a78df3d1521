"""The executor that the study file names."""

from importlib import import_module
from typing import Protocol

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.engine.building import Order, build_here
from meetmix_assets.study import Study
from meetmix_assets.study.executor_kinds import EXECUTOR_MODULES

# A Slurm cluster is shared with other people, and each slot is a process on its login node.
_MOST_SLOTS_ON_SLURM = 8


class Executor(Protocol):
    def gpus_by_machine(self) -> list[int]: ...

    def execute(self, order: Order) -> None:
        """Build the order, and return once its output is stored."""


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


def execute(order: Order) -> None:
    """Build the order with the study's executor, or in this process if the step loads no model.

    API keys therefore never leave this process.
    """
    if order.gpus is None:
        build_here(order)
    else:
        executor_of(order.workspace.study).execute(order)
