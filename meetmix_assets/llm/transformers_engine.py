"""The engine that runs anywhere: transformers' `generate`, greedy and batched."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig

from meetmix_assets.llm.adapter import adapter_digest, attach_adapter
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import dtype_name, load_4bit_model, load_model, pick_dtype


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
            "precision": ("nf4+" if self._nf4 else "") + dtype_name(pick_dtype()),
            "model": self._source.identity,
            "adapter": adapter_digest(self._adapter) if self._adapter else None,
        }

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        prompts = [self.encoder.encode_prompt(request.chat) for request in requests]
        for batch in self._batches(prompts, requests):
            answers = self._generate_batch([prompts[i] for i in batch], [requests[i] for i in batch])
            yield dict(zip(batch, answers, strict=True))

    @cached_property
    def _model(self) -> Any:
        """Loaded at the first request, so that a step whose answers are all cached never loads it."""
        model = (load_4bit_model if self._nf4 else load_model)(self._source, pick_dtype())
        own_stops = model.generation_config.eos_token_id
        stops = {self.encoder.end_of_turn, *(own_stops if isinstance(own_stops, list) else [own_stops])}
        # Replaced whole: a publisher's sampling or repetition penalty would otherwise fill unset fields.
        model.generation_config = GenerationConfig(
            do_sample=False, eos_token_id=sorted(stops - {None}), pad_token_id=self.encoder.end_of_turn
        )
        return (attach_adapter(model, self._adapter) if self._adapter else model).eval()

    def _batches(self, prompts: list[list[int]], requests: Sequence[Request]) -> Iterator[list[int]]:
        """Longest first: little padding, memory runs out at once or never, and a resumed step batches alike."""
        lengths = [len(p) + request.max_new_tokens for p, request in zip(prompts, requests, strict=True)]
        waiting = sorted(range(len(prompts)), key=lambda position: -lengths[position])
        while waiting:
            size = max(1, min(self._batch_size, self._batch_tokens // lengths[waiting[0]]))
            yield waiting[:size]
            waiting = waiting[size:]

    def _generate_batch(self, prompts: list[list[int]], requests: list[Request]) -> list[Answer]:
        model, width = self._model, max(map(len, prompts))
        padded = [[self.encoder.end_of_turn] * (width - len(prompt)) + prompt for prompt in prompts]
        mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
        with torch.inference_mode():
            sequences = model.generate(
                input_ids=torch.tensor(padded, device=model.device),
                attention_mask=torch.tensor(mask, device=model.device),
                max_new_tokens=max(request.max_new_tokens for request in requests),
            )
        return [
            self._answer(len(prompt), generated[: request.max_new_tokens])
            for prompt, request, generated in zip(prompts, requests, sequences[:, width:].tolist(), strict=True)
        ]

    def _answer(self, prompt_tokens: int, generated: list[int]) -> Answer:
        stops = self._model.generation_config.eos_token_id
        end = next((position for position, token in enumerate(generated) if token in stops), None)
        reply = generated[:end]
        return Answer(self.encoder.decode_reply(reply), prompt_tokens, len(reply), "length" if end is None else "stop")
