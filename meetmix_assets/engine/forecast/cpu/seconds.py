"""The seconds that a partition's model takes on a CPU, from its workload and the CPU's speeds."""

import math

from meetmix_assets.assets.workloads import Workload
from meetmix_assets.engine.forecast.corpus_sizes import PROMPT_TOKENS
from meetmix_assets.engine.forecast.cpu.speeds import CpuSpeeds, decoding_work, reading_work
from meetmix_assets.engine.forecast.model_shapes import ModelShape
from meetmix_assets.study.settings import Generation

# A batch goes on until its longest answer ends, and a finished answer stays in it for a while.
_LONGEST_OVER_MEAN, _ROWS_OVER_UNFINISHED = 2, 1.2
# On the typical CPU. The measurement's own tokenizer is too small to show this.
_TOKENIZER_SECONDS = 1.0


def training_seconds(tokens: float, context: float, shape: ModelShape, speeds: CpuSpeeds) -> float:
    return tokens * reading_work(shape, context) * speeds.training


def entailing_seconds(workload: Workload, shape: ModelShape, speeds: CpuSpeeds) -> float:
    return workload.read * reading_work(shape, workload.context) * speeds.entailing


def embedding_seconds(workload: Workload, shape: ModelShape, speeds: CpuSpeeds) -> float:
    """Texts are embedded one at a time, and each reads the weights from memory as a step of decoding does."""
    weights = _sequences(workload) * shape.linear_weights / 1e9 * speeds.decoding_step
    return weights + workload.read * reading_work(shape, workload.context) * speeds.reading


def answering_seconds(workload: Workload, shape: ModelShape, generation: Generation, speeds: CpuSpeeds) -> float:
    """A workload leaves out the prompt's template, which is half of what a short meeting's prompt holds."""
    if not (sequences := _sequences(workload)):
        return 0
    context = workload.context + PROMPT_TOKENS
    reading = (workload.read + sequences * PROMPT_TOKENS) * reading_work(shape, context) * speeds.reading
    batch = max(1, min(generation.batch_size, generation.batch_tokens // context))
    longest = min(generation.max_new_tokens, _LONGEST_OVER_MEAN * workload.written / sequences)
    steps = math.ceil(sequences / batch) * longest * shape.billions * speeds.decoding_step
    rows = _ROWS_OVER_UNFINISHED * workload.written * decoding_work(shape, context) * speeds.decoding_row
    return reading + steps + rows


def start_seconds(shape: ModelShape, is_training: bool, speeds: CpuSpeeds) -> float:
    weights = shape.billions * (speeds.training_setup if is_training else speeds.loading)
    return weights + _TOKENIZER_SECONDS * speeds.python_slowness


def _sequences(workload: Workload) -> float:
    return workload.read / max(1, workload.context)
