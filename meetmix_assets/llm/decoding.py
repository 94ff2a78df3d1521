"""Greedy batch decoding with `generate` that avoids wasted work on padding, cache copies and finished rows."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch
from transformers import DynamicCache, LogitsProcessorList, StoppingCriteriaList
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from meetmix_assets.llm.schema_constraint import SchemaConstraint

# Dropping finished rows copies the cache, so they are dropped only once this share of the rows has finished.
_SHARE_TO_DROP = 0.2
# With fewer tokens in a pass, fetching the weights takes much of its time.
_PREFILL_TOKENS = 512


def decode_greedily(
    model: Any, prompts: Sequence[list[int]], limits: Sequence[int], constraint: SchemaConstraint | None
) -> list[list[int]]:
    """Return each prompt's new tokens, up to its limit. Any tokens after an end token are padding."""
    if constraint is None and _tracks_its_own_positions(model):
        return [_decode_plainly(model, prompt, limit) for prompt, limit in zip(prompts, limits, strict=True)]
    width, pad = max(map(len, prompts)), model.generation_config.pad_token_id
    ids = torch.tensor([[pad] * (width - len(prompt)) + prompt for prompt in prompts], device=model.device)
    starts = torch.tensor([width - len(prompt) for prompt in prompts], device=model.device)
    ends = torch.tensor([width + limit for limit in limits], device=model.device)
    stops = torch.tensor(model.generation_config.eos_token_id, device=model.device)
    cache, rows = _cache_with_room(model, width + max(limits)), list(range(len(prompts)))
    generated: dict[int, list[int]] = {}
    if cache is not None and len(prompts) > 1 and all(isinstance(layer, _LayerWithRoom) for layer in cache.layers):
        _prefill(model, prompts, cache)

    def is_finished(sequences: torch.Tensor) -> torch.Tensor:
        return torch.isin(sequences[:, -1], stops) | (ends <= sequences.shape[1])

    def should_stop(sequences: torch.Tensor, _scores: Any, **_: Any) -> torch.Tensor:
        finished = is_finished(sequences)
        return finished | (finished.float().mean() >= _SHARE_TO_DROP) if cache is not None else finished

    while rows:
        ids = model.generate(
            input_ids=ids,
            attention_mask=(torch.arange(ids.shape[1], device=model.device) >= starts[:, None]).long(),
            max_new_tokens=int(ends.max()) - ids.shape[1],
            logits_processor=LogitsProcessorList([constraint] if constraint else []),
            stopping_criteria=StoppingCriteriaList([should_stop]),
            **({} if cache is None else {_cache_argument(model): cache}),
        )
        generated |= dict(zip(rows, ids[:, width:].tolist(), strict=True))
        going_on = (~is_finished(ids)).nonzero().flatten()
        ids, starts, ends, rows = ids[going_on], starts[going_on], ends[going_on], [rows[n] for n in going_on.tolist()]
        if rows:
            cache.batch_select_indices(going_on)
        if constraint:
            constraint.keep_rows(going_on.tolist())
    return [generated[row][:limit] for row, limit in enumerate(limits)]


def _tracks_its_own_positions(model: Any) -> bool:
    """Prompt tuning adds virtual tokens, activated LoRA starts at an offset, and Qwen's vision models store one.

    Padding, or a call that goes on from a filled cache, would move those.
    """
    adapter = getattr(model, "active_peft_config", None)
    is_plain = adapter is None or (adapter.peft_type == "LORA" and not adapter.alora_invocation_tokens)
    return not is_plain or any(hasattr(module, "rope_deltas") for module in model.modules())


def _decode_plainly(model: Any, prompt: list[int], limit: int) -> list[int]:
    ids = torch.tensor([prompt], device=model.device)
    [whole] = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit)
    return list(whole[len(prompt) :].tolist())


def _prefill(model: Any, prompts: Sequence[list[int]], cache: Any) -> None:
    """Fill the cache with each prompt up to but not including its last token. Only short prompts share a pass.

    They are padded on the right, where causal attention never looks, so no pass needs a square attention mask.
    """
    width = max(map(len, prompts))
    together = max(1, _PREFILL_TOKENS // width)
    for first in range(0, len(prompts), together):
        rows = [prompt[:-1] for prompt in prompts[first : first + together]]
        longest, rows_cache = max(map(len, rows)), DynamicCache(config=model.config)
        ids = torch.tensor([row + row[-1:] * (longest - len(row)) for row in rows], device=model.device)
        model.generate(
            input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=1, **{_cache_argument(model): rows_cache}
        )
        for layer, read in zip(cache.layers, rows_cache.layers, strict=True):
            for number, row in enumerate(rows):
                keys, values = (part[number : number + 1, ..., : len(row), :] for part in (read.keys, read.values))
                layer.fill_row(first + number, len(prompts), width - 1, keys, values)


def _cache_argument(model: Any) -> str:
    """Return the name of the model's cache argument, which differs among the supported versions of transformers."""
    base = model.get_base_model() if hasattr(model, "get_base_model") else model
    return "cache" if "cache" in signature(base.forward).parameters else "past_key_values"


def _cache_with_room(model: Any, length: int) -> Any:
    """Return a key-value cache that reserves room for `length` tokens.

    Return None for a model whose state is more than keys and values. Such a model manages its own cache.
    """
    if getattr(model, "_is_stateful", False) or not model._supports_default_dynamic_cache():
        return None
    cache = DynamicCache(config=model.config)
    if not cache.layers or any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in cache.layers):
        return None
    cache.layers = [_LayerWithRoom(length) if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache


class _LayerWithRoom(DynamicLayer):  # type: ignore[misc]
    """A cache layer that writes each token in place. The layer in transformers copies all its contents to add one."""

    # If this were True, `generate` could run a step ahead and then undo it, which a schema's matcher cannot do.
    is_croppable = False

    def __init__(self, length: int) -> None:
        super().__init__()
        self._length, self._filled = length, 0
        self._buffers: list[torch.Tensor] = []

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        self._allocate(len(keys), keys, values)
        start, self._filled = self._filled, self._filled + keys.shape[-2]
        for buffer, new in zip(self._buffers, (keys, values), strict=True):
            buffer[..., start : self._filled, :] = new
        self._show()
        return self.keys, self.values

    def fill_row(self, row: int, rows: int, end: int, keys: torch.Tensor, values: torch.Tensor) -> None:
        self._allocate(rows, keys, values)
        start, self._filled = end - keys.shape[-2], end
        for buffer, new in zip(self._buffers, (keys, values), strict=True):
            buffer[row, ..., :start, :] = 0  # The padding is masked, but a NaN in it would still spread.
            buffer[row, ..., start:end, :] = new[0]
        self._show()

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        if self._buffers:
            self._buffers = [buffer[indices] for buffer in self._buffers]
            self._show()

    def _allocate(self, rows: int, keys: torch.Tensor, values: torch.Tensor) -> None:
        if not self._buffers:
            self.lazy_initialization(keys, values)
            self._buffers = [t.new_empty(rows, *t.shape[1:-2], self._length, t.shape[-1]) for t in (keys, values)]

    def _show(self) -> None:
        self.keys, self.values = (buffer[..., : self._filled, :] for buffer in self._buffers)
