"""The executor that the study file names."""

from importlib.util import find_spec

import dagster as dg

from meetmix_assets.errors import MeetMixError
from meetmix_assets.executors.local import LocalExecutor
from meetmix_assets.executors.protocol import Executor
from meetmix_assets.pipeline.worker import Order, build_here
from meetmix_assets.study import Study


def executor_of(study: Study) -> Executor:
    if study.executor.kind == "local":
        return LocalExecutor()
    if not (find_spec("ray") and find_spec("dagster_ray")):
        raise MeetMixError('executor.kind is "ray", which is not installed. Install MeetMix with its extra `ray`.')
    from meetmix_assets.executors.cluster import RayExecutor

    return RayExecutor(study.executor)


def slots_of(study: Study) -> int:
    """How many partitions to work on at once."""
    try:
        return study.executor.slots or max(1, sum(executor_of(study).gpus_by_machine()))
    except MeetMixError:  # The cluster is down. Steps that need it will say so, and the others can be built.
        return 1


def execute(context: dg.AssetExecutionContext, order: Order) -> None:
    """A step that loads no model stays in this process, and so do the keys of an API."""
    if order.gpus is None:
        build_here(order)
    else:
        executor_of(order.workspace.study).execute(context, order)
