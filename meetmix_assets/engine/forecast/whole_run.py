"""The time of a whole run: the stages that train or call a model, and everything around them."""

from collections import defaultdict
from collections.abc import Sequence

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workloads import FixedCost
from meetmix_assets.engine.forecast.cpu import seconds as on_a_cpu
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.model_shapes import encoder_shape_of
from meetmix_assets.engine.forecast.speeds import fixed_cost_seconds
from meetmix_assets.store.outputs import Partition

OVERHEAD = "overhead"
"""Starting the run, and planning, recording and publishing each partition."""

# Plain Python's seconds on the typical CPU. `benchmarks.init_hours` shows them beside a run's.
_STARTING_SECONDS, _SECONDS_FOR_A_PARTITION, _SECONDS_FOR_AN_ANSWER = 6, 0.4, 1.5


def hours_by_asset(estimator: Estimator, partitions: Sequence[Partition]) -> dict[str, float]:
    """Return the hours that are left of `partitions`, if one is built at a time."""
    seconds: dict[str, float] = defaultdict(float)
    left, cpu = [partition for partition in partitions if not estimator.sizes.current(partition)], estimator.cpu
    for partition in left:
        seconds[partition.asset] += _outside_the_stages(estimator, partition)
    for stage in estimator.remaining(partitions):
        seconds[stage.asset] += stage.seconds.middle
    if left:
        overhead = _STARTING_SECONDS + _SECONDS_FOR_A_PARTITION * len(left)
        seconds[OVERHEAD] = cpu.startup_seconds + cpu.python_slowness * overhead
    return {asset: spent / 3600 for asset, spent in seconds.items()}


def _outside_the_stages(estimator: Estimator, partition: Partition) -> float:
    step, sizes, cpu = STEPS[partition.asset], estimator.sizes, estimator.cpu
    needs = step.needs(estimator.workspace, partition.key)
    if step.makes_few_calls and step.workload and needs.model:
        return estimator.few_calls_seconds(needs.model, partition).middle
    if step.draws_on:
        return cpu.python_slowness * _SECONDS_FOR_AN_ANSWER
    if needs.gpus is None or needs.model or not step.workload:
        return 0
    if not isinstance(cost := step.workload(sizes, partition.key), FixedCost):
        return 0
    if estimator.gpu or cost.embeds is None:
        return fixed_cost_seconds(cost).middle
    shape = encoder_shape_of(cost.location)
    return on_a_cpu.start_seconds(shape, False, cpu) + on_a_cpu.embedding_seconds(cost.embeds, shape, cpu)
