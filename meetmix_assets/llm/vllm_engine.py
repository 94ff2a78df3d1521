"""The engine for GPUs: vLLM in this process, with the adapter unmerged."""

import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.llm.adapter import adapter_digest
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import JSON_SPACING, Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import adapters_end_tokens, context_length, dtype_name, pick_dtype, quantisation_of
from meetmix_assets.llm.vllm_adapters import USE_TRANSFORMERS, largest_rank, require_servable, save_without_effect
from meetmix_assets.llm.vllm_process import ENVIRONMENT, SCORED_FORMATS, VllmProcess
from meetmix_assets.study.models import Model
from meetmix_assets.study.settings import VLLM_LORA_RANKS

# vLLM does its own batching. These limits only bound the work that a crash loses, to some minutes for the largest
# model.
_BATCH_REQUESTS = 512
_BATCH_TOKENS = 1_000_000
# The length is rounded up to a multiple of this, so that a slightly longer request needs no restart.
_LENGTH_STEP = 2048

# vLLM refuses float16 for these types of model.
_OVERFLOW_IN_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4", "shieldgemma2")
_PROBE = [{"role": "user", "content": "Write the minutes of this meeting.\nChair: The budget is approved."}]


class VllmEngine:
    def __init__(
        self,
        source: ModelSource,
        model: Model,
        *,
        adapter: Path | None = None,
        usual_length: int,
        shared: VllmProcess | None = None,
    ) -> None:
        """vLLM must have room for the longest sequence that it is started for, so it is started for the real requests.

        `usual_length` is the length to be ready for, if later requests will be longer than the first ones. A `shared`
        process stays up when this engine is closed.
        """
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self.encoder = ChatEncoder.load(source)
        self._source, self._model, self._adapter, self._length = source, model, adapter, usual_length
        self._stops = sorted({self.encoder.end_of_turn, *adapters_end_tokens(source)})
        self._context = context_length(source) or math.inf
        config = source.load(AutoConfig)
        self._quantisation = quantisation_of(source)
        self._dtype = vllm_dtype(config, has_adapter=adapter is not None)
        self._is_multimodal = config.get_text_config() is not config
        self._process, self._is_shared, self._is_proven = shared or VllmProcess(), shared is not None, False

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "engine": "vllm",
            "precision": "+".join(filter(None, [self._quantisation, self._dtype])),
            **self._source.cache_fields,
            "adapter": adapter_digest(self._adapter) if self._adapter else None,
        }

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Answer]]:
        prompts = [self.encoder.encode_prompt(request.chat) for request in requests]
        lengths = {i: len(prompts[i]) + request.max_new_tokens for i, request in enumerate(requests)}
        if too_long := [i for i, length in lengths.items() if length > self._context]:
            yield {i: Answer("", len(prompts[i]), 0, "overflow") for i in too_long}
        fitting = {i: length for i, length in lengths.items() if length <= self._context}
        if fitting:
            self._start(max(fitting.values()))
        for batch in _batches(fitting):
            outputs = self._run(
                [prompts[i] for i in batch], [self._sampling(requests[i]) for i in batch], self._adapter
            )
            yield {i: self._answer(len(prompts[i]), output) for i, output in zip(batch, outputs, strict=True)}

    def close(self) -> None:
        if not self._is_shared:
            self._process.close()

    def _start(self, longest: int) -> None:
        needed = self._length if longest <= self._length else math.ceil(longest / _LENGTH_STEP) * _LENGTH_STEP
        self._length = int(min(needed, self._context))
        if not self._is_proven:
            require_servable(self._source, self._adapter)
        self._process.start(self._arguments())
        if self._adapter and not self._is_proven:
            self._prove_applied(self._adapter)
        self._is_proven = True

    def _arguments(self) -> dict[str, Any]:
        revision = None if self._source.is_folder else self._source.revision
        arguments = {
            "model": self._source.location,
            "revision": revision,
            "tokenizer_revision": revision,
            **SCORED_FORMATS,
            "dtype": self._dtype,
            "max_model_len": self._length,
            "tensor_parallel_size": max(1, self._model.gpus),
            "gpu_memory_utilization": self._model.gpu_memory_utilization,
            "enforce_eager": self._model.enforce_eager,
            "enable_prefix_caching": True,
            "structured_outputs_config": {"backend": "guidance"},
        }
        if self._is_multimodal:  # vLLM would load the vision tower, and reserve memory for images.
            arguments["language_model_only"] = True
        if self._adapter:
            rank = next(rank for rank in VLLM_LORA_RANKS if rank >= largest_rank(self._adapter))
            arguments |= {"enable_lora": True, "max_lora_rank": rank}
        return arguments

    def _sampling(self, request: Request, logprobs: int | None = None) -> Any:
        from vllm.sampling_params import SamplingParams, StructuredOutputsParams

        schema = request.schema and request.schema | {"x-guidance": JSON_SPACING}
        return SamplingParams(
            temperature=0.0,
            max_tokens=request.max_new_tokens,
            stop_token_ids=self._stops,
            structured_outputs=StructuredOutputsParams(json=schema) if schema else None,
            logprobs=logprobs,
            detokenize=False,
        )

    def _run(self, prompts: list[list[int]], sampling: list[Any], adapter: Path | None) -> list[Any]:
        lora = self._process.lora_request(adapter, adapter_digest(adapter)) if adapter else None
        inputs = [{"prompt_token_ids": prompt} for prompt in prompts]
        results = self._process.llm.generate(inputs, sampling, lora_request=lora, use_tqdm=False)
        return [result.outputs[0] for result in results]

    def _prove_applied(self, adapter: Path) -> None:
        """Raise an error unless the adapter changes the model's probabilities.

        vLLM silently skips weights that match no layer. The comparison is with a zeroed copy of the adapter, because
        that runs through the same kernels.
        """

        def log_probabilities(folder: Path) -> list[dict[int, float]]:
            sampling = self._sampling(Request(_PROBE, max_new_tokens=8), logprobs=5)
            [output] = self._run([self.encoder.encode_prompt(_PROBE)], [sampling], folder)
            return [{token: choice.logprob for token, choice in step.items()} for step in output.logprobs]

        with tempfile.TemporaryDirectory() as control:
            save_without_effect(adapter, Path(control))
            if log_probabilities(adapter) == log_probabilities(Path(control)):
                raise MeetMixError(
                    f"Under vLLM, the adapter in {adapter} changes nothing, so the minutes would be the base "
                    f"model's. {USE_TRANSFORMERS}"
                )
        log.info("the adapter is applied: it changes the model's probabilities")

    def _answer(self, prompt_tokens: int, output: Any) -> Answer:
        if output.finish_reason not in ("stop", "length"):
            raise MeetMixError(f"vLLM broke off an answer ({output.finish_reason}). Run again; finished work is kept.")
        reply = list(output.token_ids)
        if reply and reply[-1] in (output.stop_reason, *self._stops, self.encoder.tokenizer.eos_token_id):
            reply.pop()
        return Answer(self.encoder.decode_reply(reply), prompt_tokens, len(reply), output.finish_reason)


def vllm_dtype(config: Any, has_adapter: bool) -> str:
    """AWQ's kernels compute in float16. So does a GPU without bfloat16, since the LoRA kernels take no float32."""
    if (getattr(config, "quantization_config", None) or {}).get("quant_method") == "awq":
        return "float16"
    if pick_dtype() == torch.bfloat16 or not torch.cuda.is_available():
        return dtype_name(pick_dtype())
    if config.model_type not in _OVERFLOW_IN_FLOAT16:
        return "float16"
    if has_adapter:
        raise MeetMixError(
            f"This GPU has no bfloat16, without which vLLM cannot use an adapter of a {config.model_type} model. "
            + USE_TRANSFORMERS
        )
    return "float32"


def _batches(lengths: dict[int, int]) -> Iterator[list[int]]:
    """Yield batches in request order, which keeps requests with a common prefix together."""
    batch: list[int] = []
    tokens = 0
    for position, length in lengths.items():
        if batch and (len(batch) == _BATCH_REQUESTS or tokens + length > _BATCH_TOKENS):
            yield batch
            batch, tokens = [], 0
        batch.append(position)
        tokens += length
    if batch:
        yield batch
