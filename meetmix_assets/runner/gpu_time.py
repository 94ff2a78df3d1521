"""The seconds that a stage takes: on a type of GPU by the model's shape, or at the speed of a rehearsal."""

from collections.abc import Sequence
from functools import reduce

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.forecasting.hardware import GpuType
from meetmix_assets.forecasting.model_shapes import shape_of
from meetmix_assets.forecasting.speeds import NOTHING, Span, answering_seconds, start_seconds, training_seconds
from meetmix_assets.rehearsal.speeds import RehearsedSpeed
from meetmix_assets.runner.engine_sharing import engine_starts
from meetmix_assets.runner.sizes import Sizes
from meetmix_assets.runner.workloads import TRAINING_ASSETS, calls_of, epoch_of
from meetmix_assets.store.outputs import Partition


def gpu_seconds(
    workspace: Workspace,
    sizes: Sizes,
    model: str,
    stage: Sequence[Partition],
    to_build: Sequence[Partition],
    gpu: GpuType,
    epochs: float | Span,
) -> tuple[Span, int]:
    """Return the time of a stage's partitions, one after another, and how often they load the model.

    `to_build` is the whole run in order, since one start of vLLM can serve several stages.
    """
    settings, generation = workspace.study.models[model], workspace.study.generation
    shape, asset = shape_of(settings.id), stage[0].asset
    is_vllm = settings.engine == "vllm" and STEPS[asset].uses_engine

    def seconds_of(partition: Partition) -> Span:
        if asset in TRAINING_ASSETS:
            epoch = epoch_of(workspace, sizes, partition)
            dev = answering_seconds(epoch.dev, shape, gpu, 1, 1)
            return training_seconds(epoch.train, shape, gpu).plus(dev).times(epochs).plus(dev)
        tokens = calls_of(workspace, sizes, partition)
        batch = max(1, min(generation.batch_size, int(generation.batch_tokens / max(1, tokens.context))))
        return answering_seconds(
            tokens, shape, gpu, max(1, settings.gpus) if is_vllm else 1, None if is_vllm else batch
        )

    starts = len(stage)
    if is_vllm:  # A start by the probes, which are no stage of their own, is counted with the stage that it serves.
        shared = engine_starts(workspace, [p for p in to_build if not STEPS[p.asset].makes_few_calls or p in stage])
        starts = len(set(shared) & set(stage))
    working = reduce(Span.plus, map(seconds_of, stage), NOTHING)
    return working.plus(start_seconds(shape, is_vllm).times(starts)), starts


def rehearsed_seconds(
    workspace: Workspace, sizes: Sizes, partition: Partition, speed: RehearsedSpeed, epochs: float
) -> float:
    if partition.asset not in TRAINING_ASSETS:
        return speed.load_seconds + calls_of(workspace, sizes, partition).total / speed.tokens_per_second
    epoch = epoch_of(workspace, sizes, partition)
    dev = epoch.dev.read / speed.dev_tokens_per_second
    training = epoch.train.read / speed.tokens_per_second + epoch.steps * speed.update_seconds
    return speed.load_seconds + dev + epochs * (training + dev)
