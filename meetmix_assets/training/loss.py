"""Cross-entropy over the summary's tokens alone (the paper's Equation 1)."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from meetmix_assets.llm.cpu_linear import faster_products
from meetmix_assets.training.logits import token_losses
from meetmix_assets.training.recipe import Example, TrainingSettings

# cuDNN builds a plan for each sequence length that it meets, which takes longer than the attention itself.
LENGTH_MULTIPLES = {"cuda": 128}


def example_losses(model: Any, batch: Sequence[Example], packed: bool = False) -> torch.Tensor:
    """Return each example's mean loss over its reply tokens.

    Each example has a row of its own, or with `packed` they share one. That needs `packing.enable_packing`.
    """
    lengths = [_padded_length(model, example.tokens) for example in batch]
    lengths = lengths if packed else [max(lengths)] * len(batch)
    # Causal attention never sees later tokens, so padding on the right needs no mask. The loss selects tokens by
    # position, so any token can be the padding.
    rows = [[*e.prompt_ids, *e.reply_ids, *[0] * (length - e.tokens)] for e, length in zip(batch, lengths, strict=True)]
    ids = torch.tensor([[token for row in rows for token in row]] if packed else rows, device=model.device)
    starts = list(accumulate(lengths[:-1], initial=0)) if packed else [0] * len(batch)
    # The logits at a position predict the token after it.
    scored = [
        (0 if packed else row, start + position - ids.shape[1])
        for row, (example, start) in enumerate(zip(batch, starts, strict=True))
        for position in range(len(example.prompt_ids) - 1, example.tokens - 1)
    ]
    row_of, position_of = torch.tensor(scored, device=model.device).T
    kept = -min(position for _, position in scored)
    options: dict[str, Any] = {"input_ids": ids, "use_cache": False, "logits_to_keep": kept}
    if packed:
        positions = torch.cat([torch.arange(length, device=model.device) for length in lengths])
        options |= {"position_ids": positions[None], "packed_lengths": lengths}
    is_bfloat16 = model.dtype == torch.bfloat16
    with torch.autocast(model.device.type, dtype=torch.bfloat16, enabled=is_bfloat16), faster_products(model):
        places, labels = (row_of, position_of), ids[row_of, position_of + 1]
        losses = token_losses(model, lambda: model(**options).logits, len(ids) * kept, places, labels)
    return torch.stack([part.mean() for part in losses.split([len(example.reply_ids) for example in batch])])


def accumulate_gradients(model: Any, step: Sequence[Example], recipe: TrainingSettings) -> list[float]:
    """Accumulate the gradient of the step's mean loss, whatever the batch size, and return each example's loss."""
    total_weight = sum(map(recipe.weight_of, step))
    losses: dict[int, float] = {}
    for positions in passes_over(step, recipe):
        batch = [step[position] for position in positions]
        batch_losses = example_losses(model, batch, recipe.packing)
        shares = batch_losses.new_tensor([recipe.weight_of(example) / total_weight for example in batch])
        with faster_products(model):
            (batch_losses * shares).sum().backward()
        losses.update(zip(positions, batch_losses.tolist(), strict=True))
    return [losses[position] for position in range(len(step))]


def passes_over(examples: Sequence[Example], recipe: TrainingSettings) -> list[Sequence[int]]:
    """Return the positions of the examples in each pass through the model.

    No pack has more tokens than the longest example, so packing needs about as much memory as not packing.
    """
    if not recipe.packing:
        size = recipe.per_device_train_batch_size
        return [range(start, min(start + size, len(examples))) for start in range(0, len(examples), size)]
    longest_first = sorted(range(len(examples)), key=lambda position: -examples[position].tokens)
    packs: list[list[int]] = []
    room: list[int] = []
    for position in longest_first:
        tokens = examples[position].tokens
        if (pack := next((number for number, left in enumerate(room) if left >= tokens), None)) is None:
            pack, packs, room = len(packs), [*packs, []], [*room, examples[longest_first[0]].tokens]
        packs[pack].append(position)
        room[pack] -= tokens
    return [*packs]


def _padded_length(model: Any, tokens: int) -> int:
    multiple = LENGTH_MULTIPLES.get(model.device.type, 1)
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or math.inf
    return max(tokens, int(min(math.ceil(tokens / multiple) * multiple, context)))
