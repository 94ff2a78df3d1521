"""Estimating the tokens and hours that a study has left, from its measured speeds or else from assumed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.forecasting.hardware import DEFAULT_GPU, GpuType
from meetmix_assets.rehearsal.speeds import rehearsed_speed
from meetmix_assets.runner.engine_sharing import engine_of
from meetmix_assets.runner.gpu_time import gpu_seconds, rehearsed_seconds
from meetmix_assets.runner.selection import all_partitions
from meetmix_assets.runner.sizes import Sizes
from meetmix_assets.runner.workloads import TRAINING_ASSETS, calls_of, epoch_of, stages_of
from meetmix_assets.store.outputs import Output, Partition

# Tokens read plus written per second by a 135M model on two CPU cores, and by a server.
_ASSUMED_ON_CPU = {"training": 100, "answering": 150}
_ASSUMED_OF_A_SERVER = 5000
_FORWARD_SHARE = 1 / 3  # The cost of a dev token relative to a training token.


@dataclass(frozen=True)
class StageCost:
    asset: str
    model: str
    partitions: int
    tokens: int
    tokens_per_second: float
    basis: str

    @property
    def hours(self) -> float:
        return self.tokens / self.tokens_per_second / 3600


def remaining_costs(
    workspace: Workspace, sizes: Sizes, partitions: Sequence[Partition], on_gpu: bool, gpu: GpuType = DEFAULT_GPU
) -> list[StageCost]:
    """Return the estimated cost of each asset and model that has work left.

    A speed comes from the stage's finished partitions; or else from a rehearsal; or else it is assumed.
    """
    costs, chosen = [], set(partitions)
    to_build = [p for p in partitions if not sizes.current(p)]
    for (asset, model), stage in stages_of(workspace, all_partitions(workspace)).items():
        if not (left := [p for p in stage if p in chosen and not sizes.current(p)]):
            continue
        built = {p: output for p in stage if (output := sizes.current(p)) and _is_timed_whole(output)}
        epochs = {p: _epochs_of(p, output) for p, output in built.items()}
        is_training = asset in TRAINING_ASSETS
        most_passes = workspace.study.training_of(model).num_train_epochs if is_training else 1
        passes = fmean(epochs.values()) if built else most_passes
        tokens = max(1, round(passes * sum(_tokens_per_pass(workspace, sizes, p) for p in left)))
        if built:
            tokens_done = sum(_tokens_per_pass(workspace, sizes, p) * epochs[p] for p in built)
            rate = tokens_done / sum(o.manifest.metadata.get("seconds", o.manifest.seconds) for o in built.values())
            basis = f"measured on {len(built)}"
        elif speed := rehearsed_speed(workspace, model, asset):
            rate = tokens / sum(rehearsed_seconds(workspace, sizes, p, speed, passes) for p in left)
            basis = f"rehearsed on {speed.device}"
        elif workspace.study.models[model].engine == "openai":
            rate, basis = _ASSUMED_OF_A_SERVER, "assumed, as of a server with no rate limit"
        elif on_gpu:
            seconds, starts = gpu_seconds(workspace, sizes, model, left, to_build, gpu, epochs=passes)
            rate, basis = tokens / seconds.middle, f"assumed, from the model's size on the GPU {gpu.name}"
            basis += f"; starts of vLLM: {starts}" if engine_of(workspace, left[0]) else ""
        else:
            rate = _ASSUMED_ON_CPU["training" if is_training else "answering"]
            basis = "assumed, as of a 135M model on 2 cores"
        basis += f"; {passes:.3g} epochs" if is_training else ""
        costs.append(StageCost(asset, model, len(left), tokens, rate, basis))
    return costs


def _is_timed_whole(output: Output) -> bool:
    """Return whether the output's build time measures the model's speed. It does not if answers came from the cache."""
    if not output.file_of("model_usage").exists():
        return True
    usage = output.read("model_usage")
    return bool(len(usage)) and not usage["cached_calls"].sum()


def _epochs_of(partition: Partition, output: Output) -> int:
    if partition.asset == "pilots":
        return int(output.manifest.metadata["epochs"])
    return len(output.read("training_epochs")) if partition.asset == "adapters" else 1


def _tokens_per_pass(workspace: Workspace, sizes: Sizes, partition: Partition) -> float:
    if partition.asset not in TRAINING_ASSETS:
        return calls_of(workspace, sizes, partition).total
    epoch = epoch_of(workspace, sizes, partition)
    return epoch.train.read + _FORWARD_SHARE * epoch.dev.read
