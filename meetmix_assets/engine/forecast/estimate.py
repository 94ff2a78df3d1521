"""The one estimate of a study's hours, disk and memory. `plan`, `plan --gpu`, the disk check and advice all use it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import fmean

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Needs
from meetmix_assets.assets.workloads import Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.forecast import speeds
from meetmix_assets.engine.forecast.cpu import seconds as on_a_cpu
from meetmix_assets.engine.forecast.cpu.speeds import TYPICAL, CpuSpeeds, measured_speeds
from meetmix_assets.engine.forecast.hardware import GpuType, find_gpu_type
from meetmix_assets.engine.forecast.memory import TrainingMemory, training_memory
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.rehearsal.speeds import rehearsed_speed
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.engine.forecast.speeds import NOTHING, Span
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
    is_assumed: bool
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
        counted = [partition for partition in partitions if not STEPS[partition.asset].makes_few_calls]
        starting = set(engine_starts(self.workspace, counted))
        stages = [self._stage(model, group, starting) for (_, model), group in groups.items()]
        return sorted(stages, key=lambda stage: list(STEPS).index(stage.asset))

    def few_calls_seconds(self, model: str, partition: Partition) -> Span:
        """Return the time of a partition that is in no stage, because it calls its model too rarely."""
        if not self.sizes.workload(partition).total:
            return NOTHING
        return self._assumed_seconds(model, [partition], Span(1, 1), starts=1)[0]

    @cached_property
    def cpu(self) -> CpuSpeeds:
        return measured_speeds(self.workspace.folder) or TYPICAL

    def _stage(self, model: str, partitions: list[Partition], starting: set[Partition]) -> Stage:
        asset, is_training = partitions[0].asset, bool(STEPS[partitions[0].asset].training)
        built = self._timed(asset, model)
        epochs = self._epochs(model, built) if is_training else Span(1, 1)
        is_on_vllm = self._is_vllm(partitions[0])
        starts = len(starting.intersection(partitions)) if is_on_vllm else len(partitions)
        measured = self._measured_seconds(model, partitions, epochs, starts, built)
        seconds, basis = measured or self._assumed_seconds(model, partitions, epochs, starts)
        if is_on_vllm:
            basis += f"; starts of vLLM: {starts}"
        memory = None
        if is_training:
            basis += f"; {epochs.low:.3g}" + f" to {epochs.high}" * (epochs.low < epochs.high)
            basis += " epoch" if epochs.high == 1 else " epochs"
            study = self.workspace.study
            memory = training_memory(
                shape_of(study.models[model].id), study.training_of(model), *self._longest_example, self.gpu
            )
        tokens = max(1, round(epochs.middle * self._tokens(partitions)))
        gpus = self._needs(partitions[0]).gpus or 0
        return Stage(asset, model, partitions, gpus, tokens, seconds, basis, not measured, starts, memory)

    def _measured_seconds(
        self, model: str, partitions: list[Partition], epochs: Span, starts: int, built: dict[Partition, Output]
    ) -> tuple[Span, str] | None:
        """Use the speed of the stage's finished partitions, or else that of a rehearsal."""
        tokens = epochs.times(self._tokens(partitions))
        if built and (scale := self._scale_from(self._device_of(built), model, partitions, epochs)):
            done = sum(tokens_in_a_pass(self.sizes, p) * _epochs_of(output) for p, output in built.items())
            spent = sum(map(working_seconds, built.values()))
            return tokens.times(scale * spent / max(1, done)).times(_AROUND_A_MEASUREMENT), f"measured on {len(built)}"
        speed = rehearsed_speed(self.workspace, model, partitions[0].asset)
        if speed and (scale := self._scale_from(speed.device, model, partitions, epochs)):
            first_dev_passes = _FORWARD_SHARE * sum(dev.read for dev in self._first_dev_passes(partitions))
            loading = starts * speed.load_seconds
            seconds = Span(*((end + first_dev_passes) / speed.tokens_per_second + loading for end in tokens))
            return seconds.times(scale).times(_AROUND_A_MEASUREMENT), f"rehearsed on {speed.device}"
        return None

    def _assumed_seconds(self, model: str, partitions: list[Partition], epochs: Span, starts: int) -> tuple[Span, str]:
        tokens = epochs.times(self._tokens(partitions))
        if self._needs(partitions[0]).gpus is None:
            fast, slow = speeds.API_TOKENS_PER_MINUTE
            return tokens.times(Span(60 / fast, 60 / slow)), "assumed, from an API's usual rate limits"
        if self.gpu is None:
            basis = "assumed, as on two typical cores" if self.cpu is TYPICAL else "from this CPU's measured speeds"
            return self._on_a_cpu(model, partitions, epochs).times(_AROUND_A_MEASUREMENT), basis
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

        def dev_seconds(dev: Workload | None) -> Span:
            return speeds.answering_seconds(dev, shape, gpu, 1, 1) if dev else NOTHING

        def seconds_of(partition: Partition) -> Span:
            tokens = self.sizes.workload(partition)
            if STEPS[partition.asset].training:
                return speeds.training_seconds(tokens, shape, gpu).plus(dev_seconds(tokens.dev)).times(epochs)
            if self._is_vllm(partition):
                return speeds.answering_seconds(tokens, shape, gpu, max(1, settings.gpus), None)
            batch = min(generation.batch_size, int(generation.batch_tokens / max(1, tokens.context)))
            return speeds.answering_seconds(tokens, shape, gpu, 1, max(1, batch))

        first_passes = map(dev_seconds, self._first_dev_passes(partitions))
        return reduce(Span.plus, [*first_passes, *map(seconds_of, partitions)], NOTHING)

    def _on_a_cpu(self, model: str, partitions: list[Partition], epochs: Span) -> Span:
        study, cpu, is_training = self.workspace.study, self.cpu, bool(STEPS[partitions[0].asset].training)
        shape, is_entailment = shape_of(study.models[model].id), study.models[model].engine == "entailment"

        def seconds_of(work: Workload) -> float:
            if is_training:
                return on_a_cpu.training_seconds(work.read + _dev_tokens(work), work.context, shape, cpu)
            if is_entailment:
                return on_a_cpu.entailing_seconds(work, shape, cpu)
            return on_a_cpu.answering_seconds(work, shape, study.generation, cpu)

        starts = 1 if is_entailment else len(partitions)  # An entailment model stays loaded between partitions.
        once = starts * on_a_cpu.start_seconds(shape, is_training, cpu)
        once += _FORWARD_SHARE * sum(map(seconds_of, self._first_dev_passes(partitions)))
        in_a_pass = sum(seconds_of(self.sizes.workload(partition)) for partition in partitions)
        return epochs.times(in_a_pass).plus(Span(once, once))

    def _first_dev_passes(self, partitions: list[Partition]) -> list[Workload]:
        """Trainings that have the same dev meetings share the pass before their first epoch."""
        return list(dict.fromkeys(filter(None, (self.sizes.workload(partition).dev for partition in partitions))))

    def _epochs(self, model: str, built: dict[Partition, Output]) -> Span:
        if built:
            mean = fmean(map(_epochs_of, built.values()))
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

    def _tokens(self, partitions: list[Partition]) -> float:
        return sum(tokens_in_a_pass(self.sizes, partition) for partition in partitions)

    def _needs(self, partition: Partition) -> Needs:
        return STEPS[partition.asset].needs(self.workspace, partition.key)

    def _is_vllm(self, partition: Partition) -> bool:
        return engine_of(self.workspace, partition) is not None

    @cached_property
    def _longest_example(self) -> tuple[int, int]:
        """The tokens of the longest training example before pruning, and those of the longest minutes."""
        by_domain = [self.sizes.examples(d, "train", "unpruned") for d in self.workspace.study.training_domains]
        found = [example for lengths in by_domain for example in lengths.values() if example]
        return max((e["tokens"] for e in found), default=0), max((e["summary_tokens"] for e in found), default=0)

    @cached_property
    def _whole_study(self) -> dict[tuple[str, str], list[Partition]]:
        return _by_stage(self.workspace, all_partitions(self.workspace))

    @cached_property
    def _trainings(self) -> list[Partition]:
        return [partition for partition in all_partitions(self.workspace) if STEPS[partition.asset].training]


def tokens_in_a_pass(sizes: Sizes, partition: Partition) -> float:
    workload = sizes.workload(partition)
    return workload.total + _dev_tokens(workload)


def _dev_tokens(workload: Workload) -> float:
    return _FORWARD_SHARE * workload.dev.read if workload.dev else 0


def training_disk_gb(workspace: Workspace, partitions: Sequence[Partition], at_once: int) -> float:
    """Return the disk that the trainings among `partitions` need, for their adapters and their checkpoints."""
    study, sizes, kept = workspace.study, [], 0.0
    for (asset, model), stage in _by_stage(workspace, partitions).items():
        if STEPS[asset].training:
            size = shape_of(study.models[model].id).adapter_gb(study.training_of(model).r)
            sizes += [size] * len(stage)
            kept += size * len(stage) if STEPS[asset].keeps_weights else 0
    return kept + _ADAPTERS_IN_CHECKPOINTS * sum(sorted(sizes, reverse=True)[:at_once])


def _by_stage(workspace: Workspace, partitions: Sequence[Partition]) -> dict[tuple[str, str], list[Partition]]:
    """Group the partitions that train or call a model by their asset and model. Any other takes only minutes."""
    stages = defaultdict(list)
    for partition in partitions:
        needs = STEPS[partition.asset].needs(workspace, partition.key)
        if needs.model and not STEPS[partition.asset].makes_few_calls:
            stages[partition.asset, needs.model].append(partition)
    return stages


def working_seconds(output: Output) -> float:
    """A training records the time of its epochs, which it may have spent in several runs."""
    return float(output.manifest.metadata.get("seconds", output.manifest.seconds))


def _used_the_cache(output: Output) -> bool:
    if not output.file_of("model_usage").exists():
        return False
    usage = output.read("model_usage")
    return usage.is_empty() or bool(usage["cached_calls"].sum())


def _epochs_of(output: Output) -> int:
    if output.file_of("training_epochs").exists():
        return len(output.read("training_epochs"))
    return int(output.manifest.metadata.get("epochs", 1))
