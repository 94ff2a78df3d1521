"""The program that `measuring.py` starts. It times the real trainer and engines on a few layers of random models."""

import json
import random
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from meetmix_assets.engine.forecast.corpus_sizes import PROMPT_TOKENS
from meetmix_assets.engine.forecast.cpu import random_models
from meetmix_assets.engine.forecast.cpu.speeds import decoding_work, reading_work
from meetmix_assets.engine.forecast.model_shapes import ModelShape, shape_of
from meetmix_assets.evaluation.entailment_models import QUICK
from meetmix_assets.llm.engine import Engine, Request
from meetmix_assets.llm.entailment_engine import EntailmentEngine, entailment_request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.training.qlora import train_adapter
from meetmix_assets.training.recipe import Example, TrainingSettings

_SUMMARISER_LAYERS, _ENTAILMENT_LAYERS = 6, 4
_TRAINING_STEPS, _DECODING_STEPS, _FEW_ROWS = 9, 24, 2
# From a sentence with a short hypothesis to a passage with a fact.
_PREMISE_TOKENS, _HYPOTHESIS_TOKENS, _PAIRS_OF_EACH_LENGTH = (10, 20, 40, 80), 15, 12
_PYTHON_LOOP, _TYPICAL_LOOP_SECONDS = "sorted({str(n): [n] for n in range(20_000)}.items())", 0.005


@dataclass(frozen=True)
class Trial:
    shape: ModelShape
    training: TrainingSettings
    transcript_tokens: int
    minutes_tokens: int
    batch_size: int

    def prompt(self) -> list[int]:
        """All prompts start alike, as real ones do."""
        return [1] * PROMPT_TOKENS + _words(self.transcript_tokens)


def _words(count: int) -> list[int]:
    return random.choices(range(random_models.WORDS), k=count)


def _text(words: Sequence[int]) -> str:
    return " ".join(map(str, words))


def _seconds_to_answer(engine: Engine, requests: Sequence[Request]) -> float:
    started = time.perf_counter()
    list(engine.generate(requests))
    return time.perf_counter() - started


def _train(trial: Trial, model: ModelSource, adapter: Path, steps: int) -> tuple[float, list[float]]:
    """Return the seconds of a whole training, and those of each step but the first."""
    examples = [Example("", trial.prompt(), _words(trial.minutes_tokens + 1)) for _ in range(steps)]
    recipe = replace(trial.training, num_train_epochs=1, gradient_accumulation_steps=1, per_device_train_batch_size=1)
    started = time.perf_counter()
    ends: list[float] = []
    train_adapter(
        model,
        examples,
        [Example("", _words(1), _words(1))],
        recipe,
        0,
        adapter_folder=adapter,
        checkpoint=adapter.with_suffix(".pt"),
        on_step=lambda _number, _loss: ends.append(time.perf_counter()),
    )
    return time.perf_counter() - started, [end - start for start, end in pairwise(ends)]


def _training(trial: Trial, model: ModelSource, adapter: Path) -> dict[str, float]:
    seconds, steps = _train(trial, model, adapter, _TRAINING_STEPS)
    tokens = len(trial.prompt()) + trial.minutes_tokens + 1
    return {
        "training": median(steps) / (tokens * reading_work(trial.shape, tokens)),
        "training_setup": max(0, seconds - sum(steps) - median(steps)) / trial.shape.billions,
    }


def _reading_and_step_seconds(engine: Engine, trial: Trial, rows: int) -> tuple[float, float]:
    """Return the time to read a batch's prompts, and that of one step of decoding it."""
    requests = [Request([{"role": "user", "content": _text(trial.prompt())}], _DECODING_STEPS) for _ in range(rows)]
    steps: list[float] = []

    def note_a_step(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if isinstance(module, torch.nn.Embedding) and inputs[0].shape[-1] == 1:
            steps.append(time.perf_counter())

    with register_module_forward_pre_hook(note_a_step):
        seconds = _seconds_to_answer(engine, requests)
    step = median(end - start for start, end in pairwise(steps))
    return seconds - (steps[-1] - steps[0] + step), step


def _generating(trial: Trial, model: ModelSource, adapter: Path) -> dict[str, float]:
    """Two sizes of batch tell a step's cost from a row's."""
    rows, tokens = max(2 * _FEW_ROWS, trial.batch_size), len(trial.prompt())
    warm_up, engine = (TransformersEngine(model, adapter=adapter, batch_size=rows) for _ in range(2))
    _, loading = (
        _seconds_to_answer(new, [Request([{"role": "user", "content": "0"}], 1)]) for new in (warm_up, engine)
    )
    (_, few), (reading, many) = (_reading_and_step_seconds(engine, trial, count) for count in (_FEW_ROWS, rows))
    row = min(max(0, many - few) / (rows - _FEW_ROWS), many / rows)
    return {
        "loading": loading / trial.shape.billions,
        "reading": reading / (rows * tokens * reading_work(trial.shape, tokens)),
        "decoding_step": (many - rows * row) / trial.shape.billions,
        "decoding_row": row / decoding_work(trial.shape, tokens),
    }


def _entailing(folder: Path) -> float:
    shape = random_models.with_fewer_layers(shape_of(QUICK), _ENTAILMENT_LAYERS)
    engine = EntailmentEngine(random_models.entailment_model(shape, folder))
    premises = _PREMISE_TOKENS * _PAIRS_OF_EACH_LENGTH
    pairs = [entailment_request(_text(_words(tokens)), _text(_words(_HYPOTHESIS_TOKENS))) for tokens in premises]
    _seconds_to_answer(engine, pairs[: len(_PREMISE_TOKENS)])  # This loads the model.
    lengths = [tokens + _HYPOTHESIS_TOKENS for tokens in premises]
    computed = replace(shape, layers=shape.layers - 1)  # The last layer computes only the first token.
    return _seconds_to_answer(engine, pairs) / sum(tokens * reading_work(computed, tokens) for tokens in lengths)


def main(written: str) -> None:
    started, stated = time.monotonic(), json.loads(written)
    random.seed(0)
    torch.manual_seed(0)
    shape = random_models.with_fewer_layers(ModelShape(**stated.pop("shape")), _SUMMARISER_LAYERS)
    trial = Trial(shape, TrainingSettings(**stated.pop("training")), **stated)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = random_models.summariser(shape, folder / "summariser")
        first_training, _ = _train(trial, model, folder / "first", steps=1)  # It imports and quantises for the rest.
        speeds = {
            **_training(trial, model, folder / "adapter"),
            **_generating(trial, model, folder / "adapter"),
            "entailing": _entailing(folder / "judge"),
            "python_slowness": median(timeit.repeat(_PYTHON_LOOP, number=1, repeat=50)) / _TYPICAL_LOOP_SECONDS,
        }
    print(json.dumps({"speeds": speeds, "seconds_after_startup": time.monotonic() - started - first_training}))


if __name__ == "__main__":
    main(sys.argv[1])
