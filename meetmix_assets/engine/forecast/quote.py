"""What the rest of a study costs on a type of GPU, as a range with its assumptions. It needs no network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workloads import FixedCost
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.wording import counted
from meetmix_assets.engine.forecast import speeds
from meetmix_assets.engine.forecast.estimate import Estimator, Stage, training_disk_gb
from meetmix_assets.engine.forecast.hardware import GpuType
from meetmix_assets.engine.forecast.memory import memory_verdict
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.sizes import OfflineSizes
from meetmix_assets.engine.forecast.speeds import NOTHING, Span
from meetmix_assets.engine.vllm_sharing import engine_of
from meetmix_assets.store.outputs import Partition

# An API's tokenizer is not ours, and a model that is not fine-tuned writes more than a reference has.
_API_READ, _API_WRITTEN = Span(0.8, 1.1), Span(1, 3)


@dataclass(frozen=True)
class QuotedStage:
    asset: str
    model: str
    partitions: int
    gpu_hours: Span = NOTHING
    elapsed_hours: Span = NOTHING
    api_tokens: Span = NOTHING
    disk_gb: float = 0
    money: Span = NOTHING
    model_starts: int = 0


@dataclass(frozen=True)
class Quote:
    stages: list[QuotedStage]
    total: QuotedStage
    assumptions: list[str]
    warnings: list[str]
    expected: QuotedStage | None = None
    """With automatic seeds, the total that is expected. `total` covers only the seeds that are chosen so far."""
    worst_case: QuotedStage | None = None
    """With automatic seeds, the total if every question takes stopping.max_seeds."""


@dataclass
class Quoter:
    workspace: Workspace
    gpu: GpuType
    price: float | None
    gpus: int
    api_price: tuple[float, float] | None = None
    _notes: list[str] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)

    def quote(self, partitions: Sequence[Partition]) -> Quote:
        sizes, study = OfflineSizes(self.workspace), self.workspace.study
        to_build = [partition for partition in partitions if not sizes.current(partition)]
        stages, downloaded = [], set()
        for stage in Estimator(self.workspace, sizes, self.gpu, is_other_machine=True).remaining(partitions):
            if stage.memory or not stage.is_assumed:
                self._notes.append(f"The speed of {stage.asset} with {stage.model} is {stage.basis}.")
            location = study.models[stage.model].id
            if study.models[stage.model].engine == "openai":
                stages.append(self._api_stage(sizes, stage))
            else:
                stages.append(self._gpu_stage(stage, is_downloaded=location in downloaded))
                downloaded.add(location)
        stages += self._other_stages(sizes, to_build)
        stages.sort(key=lambda stage: list(STEPS).index(stage.asset))
        spans = ("gpu_hours", "elapsed_hours", "api_tokens", "money")
        gpu_hours, elapsed, tokens, money = (reduce(Span.plus, (getattr(s, n) for s in stages), NOTHING) for n in spans)
        count, disk, starts = (sum(getattr(s, n) for s in stages) for n in ("partitions", "disk_gb", "model_starts"))
        total = QuotedStage("total", "", count, gpu_hours, elapsed, tokens, disk, money, starts)
        assumptions = dict.fromkeys([*self._assumptions(), *sizes.assumptions, *self._notes])
        return Quote(stages, total, list(assumptions), list(dict.fromkeys(self._warnings)))

    def _gpu_stage(self, stage: Stage, is_downloaded: bool) -> QuotedStage:
        model, shape = stage.model, shape_of(self.workspace.study.models[stage.model].id)
        # Without bfloat16, transformers holds 16-bit weights in float32. vLLM uses float16.
        is_16_bit = shape.bytes_per_weight == 2 and self.workspace.study.generation.precision == "16-bit"
        is_widened = is_16_bit and not self.gpu.has_bfloat16 and not engine_of(self.workspace, stage.partitions[0])
        weights_gb = shape.weights_gb * (2 if is_widened else 1)
        if stage.memory:
            verdict = memory_verdict(model, stage.memory, self.gpu)
            (self._notes if stage.memory.least_gb <= self.gpu.memory_gb else self._warnings).append(verdict)
        elif weights_gb > 0.85 * self.gpu.memory_gb * max(1, stage.gpus):
            enough = 2 ** math.ceil(math.log2(weights_gb / (0.7 * self.gpu.memory_gb)))
            self._warnings.append(
                f"{model} has {weights_gb:.0f} GB of weights, too many for {stage.gpus} of this GPU, so its "
                f"figures do not hold. Raise its gpus to {enough} under vLLM, or choose a smaller model."
            )
        if stage.gpus > self.gpus:
            self._warnings.append(f"{model} needs {stage.gpus} GPUs at once, and --gpus is {self.gpus}.")
        if shape.doubt:
            self._notes.append(f"{model} {shape.doubt}.")
        disk = training_disk_gb(self.workspace, stage.partitions, self.gpus) + (
            0 if is_downloaded else shape.weights_gb
        )
        count = len(stage.partitions)
        return self._on_gpus(stage.asset, model, count, stage.seconds, stage.gpus, disk, stage.model_starts)

    def _on_gpus(
        self, asset: str, model: str, count: int, seconds: Span, width: int, disk: float, starts: int
    ) -> QuotedStage:
        hours, at_once = seconds.times(1 / 3600), max(1, self.gpus // max(1, width))
        elapsed, gpu_hours = hours.times(math.ceil(count / at_once) / count), hours.times(width)
        return QuotedStage(
            asset, model, count, gpu_hours, elapsed, NOTHING, disk, gpu_hours.times(self.price or 0), starts
        )

    def _api_stage(self, sizes: OfflineSizes, stage: Stage) -> QuotedStage:
        model, settings = stage.model, self.workspace.study.models[stage.model]
        calls = [sizes.workload(partition) for partition in stage.partitions]
        read, written = _API_READ.times(sum(c.read for c in calls)), _API_WRITTEN.times(sum(c.written for c in calls))
        tokens, (fast, slow) = read.plus(written), speeds.API_TOKENS_PER_MINUTE
        self._notes.append(f"An API allows {slow:,} to {fast:,} tokens a minute, and writes 1 to 3 times a reference.")
        if prices := self.api_price or settings.prices:
            source = "its list price in US dollars; --api-price sets another"
            if self.api_price or settings.price_in is not None:
                source = "--api-price" if self.api_price else "price_in and price_out"
            self._notes.append(
                f"{model} costs {prices[0]:g} and {prices[1]:g} for a million tokens in and out ({source})."
            )
        else:
            self._warnings.append(
                f"The tokens of {model} are not in the money. Give their price with --api-price IN,OUT."
            )
        if settings.reasoning_effort not in (None, "none"):
            self._warnings.append(f"The tokens in which {model} thinks are not counted, and may be most of its cost.")
        money = read.times(prices[0] / 1e6).plus(written.times(prices[1] / 1e6)) if prices else NOTHING
        elapsed = stage.seconds.times(1 / 3600)
        return QuotedStage(stage.asset, model, len(stage.partitions), NOTHING, elapsed, tokens, 0, money)

    def _other_stages(self, sizes: OfflineSizes, to_build: list[Partition]) -> Iterator[QuotedStage]:
        """Quote the partitions that use no model under [models]."""
        for asset, step in STEPS.items():
            needs = {p.key: step.needs(self.workspace, p.key) for p in to_build if p.asset == asset}
            found = {key: step.workload(sizes, key) for key in needs if step.workload and not needs[key].model}
            costs = [cost for cost in found.values() if isinstance(cost, FixedCost)]
            gpus = max((needs[key].gpus or 0 for key in found), default=0)
            if gpus and not costs:
                raise TypeError(f"{asset} needs no model under [models], so its workload must be a FixedCost.")
            disk = max((cost.download_gb for cost in costs), default=0) + sum(cost.disk_gb for cost in costs)
            if gpus:
                seconds = reduce(Span.plus, map(speeds.fixed_cost_seconds, costs))
                yield self._on_gpus(asset, costs[0].model, len(costs), seconds, gpus, disk, len(costs))
            elif disk:
                yield QuotedStage(asset, costs[0].model, len(costs), disk_gb=disk)

    def _assumptions(self) -> Iterator[str]:
        gpu, shares = self.gpu, (speeds.TRAINING_SHARE, speeds.READING_SHARE, speeds.BANDWIDTH_SHARE)
        training, reading, writing = (f"{share.high:.0%} to {share.low:.0%}" for share in shares)
        yield (
            f"One {gpu.name} has {gpu.memory_gb:g} GB, {gpu.teraflops:g} TFLOP/s and {gpu.terabytes_per_second:g} "
            f"TB/s. Training reaches {training} of that arithmetic, reading {reading}, and writing {writing} of that "
            "bandwidth. These shares are assumed. A rehearsal or a finished partition on a GPU replaces them."
        )
        fastest, slowest = speeds.VLLM_START_SECONDS
        yield f"A start of vLLM takes {fastest:g} to {slowest:g} s, plus the time to read the weights."
        yield (
            f"Elapsed time is for {counted(self.gpus, 'GPU')} (--gpus), one stage after another, without "
            "downloads or a queue. Disk counts every model as a new download."
        )
        yield (
            f"A GPU costs {self.price:g} an hour, only while it works. A rented machine costs its elapsed time."
            if self.price is not None
            else "GPU hours are not in the money. Give their price with --price."
        )
        yield "Minutes are as long as their references, pruning saves nothing until it has run, and nothing is redone."
