"""A quicker forward pass for DeBERTa-v3 classifiers, for inference only. The results differ by rounding alone.

Unlike transformers' own pass, it adds no padding, projects the relative positions once instead of for every batch,
scores only the positions that a text's length allows, and computes only the first token in the last layer. It calls
transformers' layers by their attributes, so a test compares the two.
"""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor

# DeBERTa's attention adds three scores: content to content, content to position, and position to content.
_SCORES = 3


def is_deberta_v3(config: Any) -> bool:
    """DeBERTa-v3 shares its model type with v2, whose variants have a convolution or other kinds of position."""
    return bool(
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
        and sorted(config.pos_att_type or []) == ["c2p", "p2c"]
        and not (config.position_biased_input or config.type_vocab_size or getattr(config, "conv_kernel_size", 0))
    )


class _Positions(NamedTuple):
    """One layer's projections of the relative positions, each of shape (heads, positions, head size)."""

    queries: Tensor
    keys: Tensor


class _Group(NamedTuple):
    """Neighbouring texts of one length, whose attention is computed together."""

    texts: int
    length: int
    positions: slice
    """The relative positions that occur at this length."""
    position_of: Tensor
    """For each query and key, the index of their relative position within `positions`."""


class DebertaClassifier:
    @torch.inference_mode()
    def __init__(self, model: Any) -> None:
        self._model, self._encoder = model, model.deberta.encoder
        self._heads = model.config.num_attention_heads
        embeddings = self._encoder.get_rel_embedding()
        self._position_count = len(embeddings)
        self._positions = [
            _Positions(*(self._by_head(project(embeddings), texts=1)[0].contiguous() for project in projections))
            for layer in self._encoder.layer
            for projections in [(layer.attention.self.query_proj, layer.attention.self.key_proj)]
        ]

    @torch.inference_mode()
    def __call__(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Return the logits for each text's token ids. It is quickest if the texts are sorted by length."""
        model, lengths = self._model, list(map(len, texts))
        groups = [self._group(len(list(same)), length) for length, same in groupby(lengths)]
        first_tokens = torch.tensor([0, *lengths[:-1]], device=model.device).cumsum(0)
        # All the texts' tokens are the rows of one matrix.
        hidden = model.deberta.embeddings(torch.tensor([list(chain(*texts))], device=model.device))[0]
        for layer, positions in zip(self._encoder.layer, self._positions, strict=True):
            attention, is_last = layer.attention.self, layer is self._encoder.layer[-1]
            rows = [group.texts * group.length for group in groups]
            keys, values = attention.key_proj(hidden).split(rows), attention.value_proj(hidden).split(rows)
            if is_last:
                hidden, rows = hidden[first_tokens], [group.texts for group in groups]
            parts = zip(groups, attention.query_proj(hidden).split(rows), keys, values, strict=True)
            hidden = layer.attention.output(torch.cat([self._attend(positions, *part) for part in parts]), hidden)
            hidden = layer.output(layer.intermediate(hidden), hidden)
        logits: Tensor = model.classifier(model.pooler(hidden[:, None]))
        return logits

    def _group(self, texts: int, length: int) -> _Group:
        [distances] = self._encoder.get_rel_pos(torch.empty(length, 0))
        position_of = (distances + self._position_count // 2).clamp(0, self._position_count - 1)
        first, last = map(int, position_of.aminmax())
        return _Group(texts, length, slice(first, last + 1), (position_of - first).to(self._model.device))

    def _attend(self, positions: _Positions, group: _Group, *rows: Tensor) -> Tensor:
        queries, keys, values = (self._by_head(part, group.texts) for part in rows)
        position_of = group.position_of[: queries.shape[2]].expand(group.texts, self._heads, -1, -1)
        to_position = (queries @ positions.keys[:, group.positions].mT).gather(-1, position_of)
        from_position = (positions.queries[:, group.positions] @ keys.mT).gather(-2, position_of)
        scale = (_SCORES * queries.shape[-1]) ** -0.5
        bias = to_position.add_(from_position).mul_(scale)
        attended = torch.nn.functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
        return attended.transpose(1, 2).reshape(rows[0].shape)

    def _by_head(self, rows: Tensor, texts: int) -> Tensor:
        """Return the rows in the shape (texts, heads, tokens, head size)."""
        return rows.view(texts, len(rows) // texts, self._heads, -1).transpose(1, 2)
