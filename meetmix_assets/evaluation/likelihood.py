"""The likelihood that a model gives a meeting's reference minutes, after the prompt that it writes minutes from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.adapted_model import load_adapted_model
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import context_length
from meetmix_assets.training.loss import example_losses
from meetmix_assets.training.recipe import Example


@dataclass(frozen=True)
class Likelihood:
    per_token: float
    """The mean natural logarithm of the probability of the reference's tokens and its end of turn. At most 0."""
    cut: bool
    """Whether the reference is too long for the model's context, so that only its start is scored."""


def likelihoods(
    source: ModelSource, examples: Sequence[Example], adapter: Path | None = None, nf4: bool = False
) -> Iterator[Likelihood]:
    """Yield each example's likelihood. Examples are scored one at a time, so that no score depends on batching."""
    context = context_length(source)
    model = load_adapted_model(source, adapter, nf4)
    for example in examples:
        reply = example.reply_ids[: context - len(example.prompt_ids) if context else None]
        with torch.inference_mode():
            loss = float(example_losses(model, [Example(example.domain, example.prompt_ids, reply)]))
        if not math.isfinite(loss):
            raise MeetMixError(f"{source.location} gives a reference of {example.domain} a log-probability of {-loss}.")
        yield Likelihood(-loss, cut=len(reply) < len(example.reply_ids))
