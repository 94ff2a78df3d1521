"""How fast a CPU does each kind of work, and the measurement of it that a study keeps."""

import os
import platform
from dataclasses import asdict, dataclass
from pathlib import Path

from meetmix_assets.core.hashing import digest, short
from meetmix_assets.engine.forecast.model_shapes import ModelShape
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.folder import StudyFolder

_FORMAT = 1
# Attention reaches less of a CPU's peak than a matrix product does. In decoding, it waits for the key-value cache.
_ATTENTION_IN_READING, _ATTENTION_IN_DECODING = 1.5, 10


@dataclass(frozen=True)
class CpuSpeeds:
    """The first five are seconds for a billion multiply-adds of the forward pass, so they hold for any model's size."""

    training: float
    reading: float
    decoding_step: float
    """What a step costs with any batch, because it reads every weight from memory."""
    decoding_row: float
    """What each sequence in the batch adds to a step."""
    entailing: float
    loading: float
    """The seconds to load a billion weights for inference."""
    training_setup: float
    """The seconds that a training spends outside its passes over the meetings, for a billion weights."""
    startup_seconds: float
    """What a run pays once: importing torch, transformers and peft, and the first use of each."""
    python_slowness: float
    """The time that plain Python takes, relative to the typical CPU."""


TYPICAL = CpuSpeeds(0.056, 0.016, 0.45, 0.025, 0.011, 8, 17, 8, 1)
"""Two cores of an AMD Zen 3. They stand in only for a CPU that has not been measured."""


def reading_work(shape: ModelShape, context: float) -> float:
    """Return the billions of multiply-adds for one token of a sequence of `context` tokens."""
    return (shape.linear_weights + _ATTENTION_IN_READING * shape.layers * shape.attention_width * context) / 1e9


def decoding_work(shape: ModelShape, context: float) -> float:
    """The same for a token that is written, which also passes through the output layer."""
    return shape.billions + _ATTENTION_IN_DECODING * shape.layers * shape.attention_width * context / 1e9


def keep_speeds(folder: StudyFolder, speeds: CpuSpeeds) -> None:
    folder.create()
    write_checked_json(_file(folder), asdict(speeds))


def measured_speeds(folder: StudyFolder) -> CpuSpeeds | None:
    """Return what was measured on this machine. A study's folder may have come from another."""
    stored = read_checked_json(_file(folder))
    return CpuSpeeds(**stored) if stored else None


def _file(folder: StudyFolder) -> Path:
    machine = [platform.node(), os.cpu_count(), os.environ.get("OMP_NUM_THREADS")]
    return folder.cache / "speeds" / f"cpu-{short(digest([_FORMAT, machine]))}.json"
