"""Cross-entropy in chunks, so that a long reply and a large vocabulary never hold all their logits at once."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint

from meetmix_assets.training.recipe import MOST_LOGITS

Forward = Callable[[], torch.Tensor]
"""Runs the model and returns the logits of the last positions."""
Places = tuple[torch.Tensor, torch.Tensor]
"""The rows and positions to score. A position counts back from the end, so it is negative."""


def vocabulary_size(model: Any) -> int:
    return int(model.get_output_embeddings().weight.shape[0])


def token_losses(model: Any, forward: Forward, logit_rows: int, places: Places, labels: torch.Tensor) -> torch.Tensor:
    """Return the loss at each place. `logit_rows` is the number of positions that `forward` would give logits for."""
    chunk = max(1, MOST_LOGITS // vocabulary_size(model))
    hidden = _input_of_the_head(model, forward) if logit_rows > chunk else None
    if hidden is None:
        return cross_entropy(forward()[places].float(), labels, reduction="none")

    def losses(states: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        return cross_entropy(_logits(model, states).float(), wanted, reduction="none")

    chunks = zip(hidden[places].split(chunk), labels.split(chunk), strict=True)
    return torch.cat([checkpoint(losses, states, wanted, use_reentrant=False) for states, wanted in chunks])


def _input_of_the_head(model: Any, forward: Forward) -> torch.Tensor | None:
    """Run the model with its output layer held to one position, and return what that layer would have been given.

    It is None if the model treats its logits in a way that `_logits` does not repeat.
    """
    given: list[torch.Tensor] = []

    def keep(_head: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        given.append(inputs[0])
        return inputs[0][:, -1:]

    with model.get_output_embeddings().register_forward_pre_hook(keep):
        theirs = forward().detach()
    with torch.no_grad():
        is_same = len(given) == 1 and torch.allclose(
            _logits(model, given[0][:, -1:]).float(), theirs.float(), 1e-5, 1e-6
        )
    return given[0] if is_same else None


def _logits(model: Any, hidden: torch.Tensor) -> torch.Tensor:
    """Granite and Cohere scale their logits, and Gemma caps them."""
    config, logits = model.config.get_text_config(), model.get_output_embeddings()(hidden)
    if divisor := getattr(config, "logits_scaling", None):
        logits = logits / divisor
    if factor := getattr(config, "logit_scale", None):
        logits = logits * factor
    if cap := getattr(config, "final_logit_softcapping", None):
        logits = torch.tanh(logits / cap) * cap
    return logits  # type: ignore[no-any-return]
