"""Speed and peak memory of QLoRA training and of generation, on a model shape with random weights.

    python -m benchmarks.training_core --shape mistral-7b

Needs no network. It runs on the GPU if there is one, through the same code as the adapters and predictions assets.
"""

import argparse
import json
import random
import resource
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, MistralConfig, PreTrainedTokenizerFast

from meetmix_assets.llm.engine import Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import pick_device, pick_dtype, release_memory
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.study.training import Training
from meetmix_assets.training.qlora import train_adapter
from meetmix_assets.training.recipe import Example, TrainingSettings

VOCABULARY = 32_768
NEW_TOKENS = 128


@dataclass(frozen=True)
class Shape:
    width: int
    mlp_width: int
    layers: int
    heads: int
    window: int


SHAPES = {
    "mistral-7b": Shape(width=4096, mlp_width=14_336, layers=32, heads=32, window=16_384),
    "tiny": Shape(width=128, mlp_width=256, layers=2, heads=4, window=256),
}

# The example lengths in one optimiser step, as shares of the window. As in the paper's training set, the median is a
# fifth of the window, and an eighth of the examples fill it.
LENGTHS = (0.03, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.19, 0.21, 0.28, 0.36, 0.46, 0.58, 0.75, 1.0, 1.0)


def save_random_model(shape: Shape, folder: Path) -> ModelSource:
    words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(VOCABULARY - 1)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}{{ message.content }}</s>{% endfor %}"
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>", chat_template=template).save_pretrained(folder)
    config = MistralConfig(
        vocab_size=VOCABULARY,
        hidden_size=shape.width,
        intermediate_size=shape.mlp_width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.heads // 4,
        max_position_embeddings=2 * shape.window,
        sliding_window=None,
        eos_token_id=VOCABULARY - 1,
    )
    torch.manual_seed(0)
    with pick_device():
        AutoModelForCausalLM.from_config(config, dtype=pick_dtype()).save_pretrained(folder)
    return ModelSource(str(folder), "random")


def random_examples(shape: Shape, steps: int) -> list[Example]:
    draw = random.Random(0)
    reply = shape.window // 40
    return [
        # Replies use few words, so that there is something to learn.
        Example("random", draw.choices(range(VOCABULARY - 1), k=length - reply), draw.choices(range(50), k=reply))
        for length in [int(share * shape.window) for share in LENGTHS] * steps
    ]


def peak_gigabytes() -> float:
    """Return the GPU's peak memory since the last call or, on a CPU under Linux, that of the whole process."""
    if not torch.cuda.is_available():
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1)
    peak = torch.cuda.max_memory_allocated()
    release_memory()
    torch.cuda.reset_peak_memory_stats()
    return round(peak / 1e9, 1)


def measure(shape: Shape, steps: int, folder: Path) -> dict[str, Any]:
    source, examples = save_random_model(shape, folder / "model"), random_examples(shape, steps)
    peak_gigabytes()
    recipe = replace(TrainingSettings(**Training().model_dump()), num_train_epochs=1)
    trained = train_adapter(
        source, examples, examples[:2], recipe, 0, adapter_folder=folder / "adapter", checkpoint=folder / "state.pt"
    )
    training_peak = peak_gigabytes()

    engine = TransformersEngine(source, adapter=folder / "adapter")
    texts = [" ".join(f"w{token}" for token in example.prompt_ids) for example in examples[: len(LENGTHS)]]
    requests = [Request([{"role": "user", "content": text}], NEW_TOKENS) for text in texts]
    list(engine.generate([replace(requests[0], max_new_tokens=1)]))  # Loads the model.
    started = time.perf_counter()
    answers = [answer for batch in engine.generate(requests) for answer in batch.values()]
    generation_seconds = time.perf_counter() - started
    return {
        "device": trained.device,
        "torch": torch.__version__,
        "precision": trained.precision,
        "trainable_parameters": trained.trainable_parameters,
        "training_tokens": (tokens := sum(example.tokens for example in examples)),
        "training_tokens_per_second": round(tokens / trained.seconds),
        "training_peak_gb": training_peak,
        "dev_loss_before": round(trained.history.initial_dev.pooled, 3),
        "dev_loss_after": round(trained.history.epochs[-1].dev.pooled, 3),
        "prompt_tokens": sum(answer.prompt_tokens for answer in answers),
        "generated_tokens": sum(answer.tokens for answer in answers),
        "generation_seconds": round(generation_seconds, 1),
        "generation_peak_gb": peak_gigabytes(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", choices=SHAPES, default="tiny")
    parser.add_argument("--steps", type=int, default=3, help="optimiser steps of 16 examples")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(SHAPES[options.shape], options.steps, Path(folder)), indent=2))


if __name__ == "__main__":
    main()
