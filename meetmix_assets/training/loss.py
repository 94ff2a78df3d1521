"""Cross-entropy over the summary's tokens alone (the paper's Equation 1)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from meetmix_assets.training.recipe import Example, TrainingSettings


def example_losses(model: Any, batch: Sequence[Example]) -> torch.Tensor:
    """Return each example's mean loss over its reply tokens."""
    width = max(example.tokens for example in batch)
    # Causal attention never sees later tokens, so padding on the right needs no mask. The loss selects tokens by
    # position, so any token can be the padding.
    rows = [[*e.prompt_ids, *e.reply_ids, *[0] * (width - e.tokens)] for e in batch]
    ids = torch.tensor(rows, device=model.device)
    first = min(len(example.prompt_ids) for example in batch) - 1
    with torch.autocast(model.device.type, dtype=torch.bfloat16, enabled=model.dtype == torch.bfloat16):
        logits = model(input_ids=ids, use_cache=False, logits_to_keep=width - first).logits
    logits = logits[:, first - width :]  # A model that ignores logits_to_keep returns every position.
    losses = []
    for row, example in enumerate(batch):
        start, end = len(example.prompt_ids), example.tokens
        losses.append(cross_entropy(logits[row, start - 1 - first : end - 1 - first].float(), ids[row, start:end]))
    return torch.stack(losses)


def accumulate_gradients(model: Any, step: Sequence[Example], recipe: TrainingSettings) -> list[float]:
    """Accumulate the gradient of the step's mean loss, whatever the batch size, and return each example's loss."""
    total_weight = sum(map(recipe.weight_of, step))
    losses: list[float] = []
    for batch in in_batches(step, recipe.per_device_train_batch_size):
        batch_losses = example_losses(model, batch)
        shares = batch_losses.new_tensor([recipe.weight_of(example) / total_weight for example in batch])
        (batch_losses * shares).sum().backward()
        losses += batch_losses.tolist()
    return losses


def in_batches(examples: Sequence[Example], size: int) -> list[Sequence[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]
