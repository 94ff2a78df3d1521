"""The engine that runs anywhere: transformers' `generate`, greedy and batched."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import llguidance.hf
import torch
from llguidance import LLTokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel

from meetmix_assets.llm.adapted_model import load_adapted_model
from meetmix_assets.llm.adapter import adapter_digest
from meetmix_assets.llm.cpu_linear import speed_up_linear_layers
from meetmix_assets.llm.decoding import decode_greedily
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.lora_merging import merge_lora
from meetmix_assets.llm.models import (
    adapters_end_tokens,
    context_length,
    greedy_decoding,
    positions_depend_on_the_batch,
    precision_name,
)
from meetmix_assets.llm.schema_constraint import SchemaConstraint


class TransformersEngine:
    def __init__(
        self,
        source: ModelSource,
        *,
        adapter: Path | None = None,
        nf4: bool = False,
        batch_size: int = 16,
        batch_tokens: int = 65_536,
    ) -> None:
        self.encoder = ChatEncoder.load(source)
        self._source, self._adapter, self._nf4 = source, adapter, nf4
        self._batch_size, self._batch_tokens = batch_size, batch_tokens

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "engine": "transformers",
            "precision": precision_name(self._source, self._nf4),
            **self._source.cache_fields,
            "adapter": adapter_digest(self._adapter) if self._adapter else None,
        }

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        prompts = [self.encoder.encode_prompt(request.chat) for request in requests]
        lengths = {i: len(prompts[i]) + request.max_new_tokens for i, request in enumerate(requests)}
        context = context_length(self._source) or math.inf
        if too_long := [i for i, length in lengths.items() if length > context]:
            yield {i: Answer("", len(prompts[i]), 0, "overflow") for i in too_long}
        for batch in self._batches({i: length for i, length in lengths.items() if length <= context}):
            answers = self._generate_batch([prompts[i] for i in batch], [requests[i] for i in batch])
            yield dict(zip(batch, answers, strict=True))

    def close(self) -> None:
        self.__dict__.pop("_model", None)

    @cached_property
    def _model(self) -> Any:
        """The model. It is loaded at the first request, so a step whose answers are all cached never loads it."""
        model = load_adapted_model(self._source, self._adapter, self._nf4)
        base = model.get_base_model() if self._adapter else model
        base.generation_config = greedy_decoding(
            base.generation_config, self.encoder.end_of_turn, adapters_end_tokens(self._source)
        )
        merge_lora(model)
        speed_up_linear_layers(model, small_batches=True)
        return model

    @cached_property
    def _grammar_tokenizer(self) -> LLTokenizer:
        # A model's output layer is often padded beyond its tokenizer's vocabulary.
        size = max(len(self.encoder.tokenizer), self._model.get_output_embeddings().out_features)
        return llguidance.hf.from_tokenizer(self.encoder.tokenizer, n_vocab=size, eos_token=self.encoder.end_of_turn)

    def _batches(self, lengths: dict[int, int]) -> Iterator[list[int]]:
        """Yield batches of request positions, longest requests first.

        This order needs little padding, runs out of memory at once or not at all, and gives a resumed step the same
        batches.
        """
        waiting = sorted(lengths, key=lambda position: -lengths[position])
        most = 1 if positions_depend_on_the_batch(self._source) else self._batch_size
        while waiting:
            size = max(1, min(most, self._batch_tokens // lengths[waiting[0]]))
            yield waiting[:size]
            waiting = waiting[size:]

    def _generate_batch(self, prompts: list[list[int]], requests: list[Request]) -> list[Answer]:
        schemas = [request.schema for request in requests]
        constraint = SchemaConstraint(self._grammar_tokenizer, schemas) if any(schemas) else None
        model, limits = self._model, [request.max_new_tokens for request in requests]
        # Every new token changes the length, and cuDNN's attention would build a plan for each length.
        kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with torch.inference_mode(), sdpa_kernel(kernels):
            generated = decode_greedily(model, prompts, limits, constraint)
        return [self._answer(len(prompt), reply_ids) for prompt, reply_ids in zip(prompts, generated, strict=True)]

    def _answer(self, prompt_tokens: int, generated: list[int]) -> Answer:
        stops = self._model.generation_config.eos_token_id
        end = next((position for position, token in enumerate(generated) if token in stops), None)
        reply = generated[:end]
        return Answer(self.encoder.decode_reply(reply), prompt_tokens, len(reply), "length" if end is None else "stop")
