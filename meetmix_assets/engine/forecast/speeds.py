"""The seconds that some work takes on a GPU, from its arithmetic and memory traffic. None of this is measured."""

from typing import NamedTuple

from meetmix_assets.assets.workloads import FixedCost, Workload
from meetmix_assets.engine.forecast.hardware import GpuType
from meetmix_assets.engine.forecast.model_shapes import ModelShape


class Span(NamedTuple):
    """The best case and the worst."""

    low: float
    high: float

    def plus(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def times(self, factor: "float | Span") -> "Span":
        low, high = factor if isinstance(factor, Span) else (factor, factor)
        return Span(self.low * low, self.high * high)

    @property
    def middle(self) -> float:
        return float((self.low * self.high) ** 0.5)


NOTHING = Span(0, 0)

# The shares of a card's peak that are reached, in the best case and the worst.
TRAINING_SHARE = Span(0.40, 0.20)
READING_SHARE = Span(0.55, 0.30)
BANDWIDTH_SHARE = Span(0.70, 0.35)
API_TOKENS_PER_MINUTE = Span(450_000, 30_000)
VLLM_START_SECONDS = Span(60, 240)
WORKER_START_SECONDS = Span(15, 60)
_DISK_GB_PER_SECOND = Span(2, 0.4)
_MOST_VLLM_SEQUENCES = 256
# Python's time for one step of decoding, for each layer, under transformers.
_SECONDS_FOR_A_LAYER = Span(0.0006, 0.0015)


def training_seconds(tokens: Workload, shape: ModelShape, gpu: GpuType) -> Span:
    """A token goes forward twice, because of gradient checkpointing, and backward once. The base gets no gradient."""
    flops = 6e9 * shape.billions + 9 * shape.layers * shape.attention_width * tokens.context
    return _at(TRAINING_SHARE, tokens.read * flops / (gpu.teraflops * 1e12))


def answering_seconds(tokens: Workload, shape: ModelShape, gpu: GpuType, gpus: int, batch: int | None) -> Span:
    """`batch` is the batch size of the transformers engine. With None, vLLM takes as many as its memory holds."""
    flops = 2e9 * shape.billions + 2 * shape.layers * shape.attention_width * tokens.context
    cache = shape.cache_bytes_per_token * max(1, tokens.context)
    free = (0.85 * gpu.memory_gb * gpus - shape.weights_gb) * 1e9
    sequences = batch or max(1, min(_MOST_VLLM_SEQUENCES, free / cache))
    traffic = tokens.written * (shape.weights_gb * 1e9 / sequences + cache)
    seconds = _at(READING_SHARE, tokens.total * flops / (gpus * gpu.teraflops * 1e12))
    seconds = seconds.plus(_at(BANDWIDTH_SHARE, traffic / (gpus * gpu.terabytes_per_second * 1e12)))
    return seconds.plus(_SECONDS_FOR_A_LAYER.times(shape.layers * tokens.written / batch if batch else 0))


def start_seconds(shape: ModelShape, is_vllm: bool) -> Span:
    return (VLLM_START_SECONDS if is_vllm else WORKER_START_SECONDS).plus(_at(_DISK_GB_PER_SECOND, shape.weights_gb))


def fixed_cost_seconds(cost: FixedCost) -> Span:
    return WORKER_START_SECONDS.plus(Span(*cost.gpu_seconds))


def _at(rate: Span, amount: float) -> Span:
    return Span(amount / rate.low, amount / rate.high)
