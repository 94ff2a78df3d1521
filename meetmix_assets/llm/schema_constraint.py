"""Decoding that can only produce JSON of a given schema, through llguidance."""

from collections.abc import Sequence
from functools import partial

import torch
from llguidance import LLMatcher, LLTokenizer

from meetmix_assets.llm.engine import JSON_SPACING, Schema


class SchemaConstraint:
    """A logits processor for one batch. A row whose schema is None is left free."""

    def __init__(self, tokenizer: LLTokenizer, schemas: Sequence[Schema | None]) -> None:
        grammar = partial(LLMatcher.grammar_from_json_schema, overrides=JSON_SPACING)
        self._matchers = {row: LLMatcher(tokenizer, grammar(s), log_level=0) for row, s in enumerate(schemas) if s}
        self._end_tokens = tokenizer.eos_tokens
        self._started = False

    def keep_rows(self, rows: Sequence[int]) -> None:
        """Keep only these rows, after the others were dropped from the batch."""
        self._matchers = {new: self._matchers[old] for new, old in enumerate(rows) if old in self._matchers}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        last_tokens = input_ids[:, -1].tolist()
        for row, matcher in list(self._matchers.items()):
            if self._started and last_tokens[row] in self._end_tokens:
                del self._matchers[row]
                continue
            if self._started:
                matcher.consume_token(last_tokens[row])
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
            # llguidance never raises: a matcher that has failed just ends the answer.
            if matcher.is_error():
                raise RuntimeError(f"Constrained decoding failed: {matcher.get_error()}")
            scores[row].masked_fill_(allowed[: scores.shape[1]].to(scores.device) == 0, -torch.inf)
        self._started = True
        return scores
