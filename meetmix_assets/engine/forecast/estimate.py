"""The one estimate of a study's hours, disk and memory. `plan`, `plan --gpu`, the disk check and advice all use it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import fmean

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Needs
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.forecast import speeds
from meetmix_assets.engine.forecast.hardware import GpuType, find_gpu_type
from meetmix_assets.engine.forecast.memory import TrainingMemory, training_memory
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed, rehearsed_speed
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.forecast.speeds import NOTHING, Span
from meetmix_assets.engine.forecast.workloads import calls_of, epoch_of, longest_example
from meetmix_assets.engine.selection import all_partitions, copied_trainings
from meetmix_assets.engine.vllm_sharing import engine_of, engine_starts
from meetmix_assets.store.outputs import Output, Partition

_AROUND_A_MEASUREMENT = Span(1 / 1.3, 1.3)
_EARLIEST_BEST_EPOCH = 2  # In the paper's Table 17 the best epoch is the second or the third.
_FORWARD_SHARE = 1 / 3  # The cost of a dev token relative to a training token.
# Two checkpoints exist while one replaces the other, and each has the weights, the best weights and the optimiser.
_ADAPTERS_IN_CHECKPOINTS = 8


@dataclass(frozen=True)
class Stage:
    """The work of one asset with one model."""

    asset: str
    model: str
    partitions: list[Partition]
    gpus: int
    """How many GPUs each partition takes."""
    tokens: int
    seconds: Span
    """For one partition after another."""
    basis: str
    """Where the speed comes from."""
    epochs: Span
    model_starts: int
    memory: TrainingMemory | None

    @property
    def hours(self) -> float:
        return self.seconds.middle / 3600

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds.middle


@dataclass(frozen=True)
class Estimator:
    workspace: Workspace
    sizes: Sizes
    gpu: GpuType | None
    """The card that the work will run on, or None for a CPU."""
    is_other_machine: bool = False
    """If true, what the study has measured counts only if it was on a known GPU, and is scaled to this one."""

    def remaining(self, partitions: Sequence[Partition]) -> list[Stage]:
        """Return the stages of what is left of `partitions`. A training that will only be copied takes no time."""
        done = [partition for partition in self._trainings if self.sizes.current(partition)]
        left = [partition for partition in partitions if not self.sizes.current(partition)]
        copies = copied_trainings(self.workspace, [*done, *left])
        return self.stages([partition for partition in left if partition not in copies])

    def stages(self, partitions: Sequence[Partition]) -> list[Stage]:
        """Return the stages of building `partitions` in this order, whether they are built or not."""
        groups = _by_stage(self.workspace, partitions)
        counted = [partition for partition in partitions if not self._needs(partition).makes_few_calls]
        starting = set(engine_starts(self.workspace, counted))
        stages = [self._stage(model, group, starting) for (_, model), group in groups.items()]
        return sorted(stages, key=lambda stage: list(STEPS).index(stage.asset))

    def _stage(self, model: str, partitions: list[Partition], starting: set[Partition]) -> Stage:
        asset, is_training = partitions[0].asset, bool(STEPS[partitions[0].asset].training)
        built = self._timed(asset, model)
        epochs = self._epochs(model, built) if is_training else Span(1, 1)
        is_on_vllm = self._is_vllm(partitions[0])
        starts = len(starting.intersection(partitions)) if is_on_vllm else len(partitions)
        seconds, basis = self._seconds(model, partitions, epochs, starts, built)
        if is_on_vllm:
            basis += f"; starts of vLLM: {starts}"
        memory = None
        if is_training:
            basis += (
                f"; {epochs.low:.3g} to {epochs.high} epochs"
                if epochs.low < epochs.high
                else f"; {epochs.high:.3g} epochs"
            )
            study = self.workspace.study
            example = longest_example(self.workspace, self.sizes)
            memory = training_memory(shape_of(study.models[model].id), study.training_of(model), *example, self.gpu)
        tokens = max(1, round(epochs.middle * sum(map(self._tokens_in_a_pass, partitions))))
        gpus = self._needs(partitions[0]).gpus or 0
        return Stage(asset, model, partitions, gpus, tokens, seconds, basis, epochs, starts, memory)

    def _seconds(
        self, model: str, partitions: list[Partition], epochs: Span, starts: int, built: dict[Partition, Output]
    ) -> tuple[Span, str]:
        """A speed comes from the stage's finished partitions; or else from a rehearsal; or else it is assumed."""
        tokens = epochs.times(sum(map(self._tokens_in_a_pass, partitions)))
        if built and (scale := self._scale_from(self._device_of(built), model, partitions, epochs)):
            done = sum(self._tokens_in_a_pass(p) * _epochs_of(p, output) for p, output in built.items())
            spent = sum(output.manifest.metadata.get("seconds", output.manifest.seconds) for output in built.values())
            return tokens.times(scale * spent / max(1, done)).times(_AROUND_A_MEASUREMENT), f"measured on {len(built)}"
        speed = rehearsed_speed(self.workspace, model, partitions[0].asset)
        if speed and (scale := self._scale_from(speed.device, model, partitions, epochs)):
            seconds = Span(*(sum(self._rehearsed(p, speed, passes) for p in partitions) for passes in epochs))
            return seconds.times(scale).times(_AROUND_A_MEASUREMENT), f"rehearsed on {speed.device}"
        if self._needs(partitions[0]).gpus is None:
            fast, slow = speeds.API_TOKENS_PER_MINUTE
            return tokens.times(Span(60 / fast, 60 / slow)), "assumed, from an API's usual rate limits"
        if self.gpu is None:
            rate = speeds.CPU_TRAINING_RATE if STEPS[partitions[0].asset].training else speeds.CPU_ANSWERING_RATE
            return tokens.times(1 / rate), "assumed, as of a 135M model on 2 cores"
        starting = speeds.start_seconds(shape_of(self.workspace.study.models[model].id), self._is_vllm(partitions[0]))
        seconds = self._assumed(model, partitions, epochs, self.gpu).plus(starting.times(starts))
        return seconds, f"assumed, from the model's size on the GPU {self.gpu.name}"

    def _scale_from(self, device: str, model: str, partitions: list[Partition], epochs: Span) -> float | None:
        """Return how much longer the work takes here than on `device`, or None if its times say nothing about here."""
        if not self.is_other_machine or self._needs(partitions[0]).gpus is None:
            return 1.0
        card = find_gpu_type(device)
        if card is None or self.gpu is None:
            return None
        here, there = (self._assumed(model, partitions, epochs, gpu).middle for gpu in (self.gpu, card))
        return here / there

    def _assumed(self, model: str, partitions: list[Partition], epochs: Span, gpu: GpuType) -> Span:
        """Return the time that the work's arithmetic and memory traffic take, without starting the model."""
        settings, generation = self.workspace.study.models[model], self.workspace.study.generation
        shape = shape_of(settings.id)

        def seconds_of(partition: Partition) -> Span:
            if STEPS[partition.asset].training:
                epoch = epoch_of(self.workspace, self.sizes, partition)
                dev = speeds.answering_seconds(epoch.dev, shape, gpu, 1, 1)
                return speeds.training_seconds(epoch.train, shape, gpu).plus(dev).times(epochs).plus(dev)
            tokens = calls_of(self.workspace, self.sizes, partition)
            if self._is_vllm(partition):
                return speeds.answering_seconds(tokens, shape, gpu, max(1, settings.gpus), None)
            batch = min(generation.batch_size, int(generation.batch_tokens / max(1, tokens.context)))
            return speeds.answering_seconds(tokens, shape, gpu, 1, max(1, batch))

        return reduce(Span.plus, map(seconds_of, partitions), NOTHING)

    def _rehearsed(self, partition: Partition, speed: RehearsedSpeed, epochs: float) -> float:
        if not STEPS[partition.asset].training:
            return speed.load_seconds + self._tokens_in_a_pass(partition) / speed.tokens_per_second
        epoch = epoch_of(self.workspace, self.sizes, partition)
        dev = epoch.dev.read / speed.dev_tokens_per_second
        training = epoch.train.read / speed.tokens_per_second + epoch.steps * speed.update_seconds
        return speed.load_seconds + dev + epochs * (training + dev)

    def _epochs(self, model: str, built: dict[Partition, Output]) -> Span:
        if built:
            mean = fmean(_epochs_of(partition, output) for partition, output in built.items())
            return Span(mean, mean)
        training = self.workspace.study.training_of(model)
        most = training.num_train_epochs
        return Span(min(most, _EARLIEST_BEST_EPOCH + training.early_stopping_patience), most)

    def _timed(self, asset: str, model: str) -> dict[Partition, Output]:
        """Return the stage's finished partitions whose build time measures the model, and not the cache."""
        stage = self._whole_study.get((asset, model), [])
        return {p: output for p in stage if (output := self.sizes.current(p)) and not _used_the_cache(output)}

    def _device_of(self, built: dict[Partition, Output]) -> str:
        """Only a training records its device. Other work is taken to have run where the study trains."""
        outputs = [*built.values(), *filter(None, map(self.sizes.current, self._trainings))]
        return next(filter(None, (output.manifest.metadata.get("device") for output in outputs)), "")

    def _tokens_in_a_pass(self, partition: Partition) -> float:
        if not STEPS[partition.asset].training:
            return calls_of(self.workspace, self.sizes, partition).total
        epoch = epoch_of(self.workspace, self.sizes, partition)
        return epoch.train.read + _FORWARD_SHARE * epoch.dev.read

    def _needs(self, partition: Partition) -> Needs:
        return STEPS[partition.asset].needs(self.workspace, partition.key)

    def _is_vllm(self, partition: Partition) -> bool:
        return engine_of(self.workspace, partition) is not None

    @cached_property
    def _whole_study(self) -> dict[tuple[str, str], list[Partition]]:
        return _by_stage(self.workspace, all_partitions(self.workspace))

    @cached_property
    def _trainings(self) -> list[Partition]:
        return [partition for partition in all_partitions(self.workspace) if STEPS[partition.asset].training]


def training_disk_gb(workspace: Workspace, partitions: Sequence[Partition], at_once: int) -> float:
    """Return the disk that the trainings among `partitions` need, for their adapters and their checkpoints."""
    study, sizes, kept = workspace.study, [], 0.0
    for (asset, model), stage in _by_stage(workspace, partitions).items():
        if STEPS[asset].training:
            size = shape_of(study.models[model].id).adapter_gb(study.training_of(model).r)
            sizes += [size] * len(stage)
            kept += size * len(stage) if asset in ADAPTER_ASSETS else 0
    return kept + _ADAPTERS_IN_CHECKPOINTS * sum(sorted(sizes, reverse=True)[:at_once])


def _by_stage(workspace: Workspace, partitions: Sequence[Partition]) -> dict[tuple[str, str], list[Partition]]:
    """Group the partitions that train or call a model by their asset and model. Any other takes only minutes."""
    stages = defaultdict(list)
    for partition in partitions:
        needs = STEPS[partition.asset].needs(workspace, partition.key)
        if needs.model and not needs.makes_few_calls:
            stages[partition.asset, needs.model].append(partition)
    return stages


def _used_the_cache(output: Output) -> bool:
    if not output.file_of("model_usage").exists():
        return False
    usage = output.read("model_usage")
    return usage.is_empty() or bool(usage["cached_calls"].sum())


def _epochs_of(partition: Partition, output: Output) -> int:
    if partition.asset == "pilots":
        return int(output.manifest.metadata["epochs"])
    return len(output.read("training_epochs")) if partition.asset in ADAPTER_ASSETS else 1
