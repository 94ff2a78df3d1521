"""The engine for GPUs: vLLM in this process, with the adapter unmerged."""

import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers import AutoConfig

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.llm.adapter import adapter_digest, adapter_rank, require_fit, save_without_effect
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.engine import JSON_SPACING, Answer, Request
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import context_length, dtype_name, empty_model, pick_dtype
from meetmix_assets.study.settings import VLLM_LORA_RANKS, Model

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # A forked process cannot use CUDA once its parent has.
}

# vLLM does its own batching. These limits only bound the work that a crash loses, to some minutes for the largest
# model.
_BATCH_REQUESTS = 512
_BATCH_TOKENS = 1_000_000

_PROBE = [{"role": "user", "content": "Write the minutes of this meeting.\nChair: The budget is approved."}]


def require_vllm(name: str) -> None:
    if find_spec("vllm") is None:
        raise MeetMixError(
            f"models.{name} uses vLLM, which is not installed. Install MeetMix with its extra `gpu`, or set "
            f'engine = "transformers" under [models."{name}"].'
        )


class VllmEngine:
    def __init__(self, source: ModelSource, model: Model, *, adapter: Path | None = None, usual_length: int) -> None:
        """Prepare the engine for sequences of `usual_length` tokens rather than for the model's whole context.

        vLLM reserves memory according to the longest sequence that it is started for.
        """
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        self.encoder = ChatEncoder.load(source)
        self._source, self._model, self._adapter, self._length = source, model, adapter, usual_length
        self._context = context_length(source) or math.inf
        config = source.load(AutoConfig)
        self._quantisation = (getattr(config, "quantization_config", None) or {}).get("quant_method")
        # AWQ's kernels compute in float16.
        self._dtype = "float16" if self._quantisation == "awq" else dtype_name(pick_dtype())
        self._llm: Any = None

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "engine": "vllm",
            "precision": "+".join(filter(None, [self._quantisation, self._dtype])),
            "model": self._source.identity,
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
        """Shut down vLLM's processes. They hold the weights, so this frees the GPUs."""
        if self._llm is not None:
            self._llm.llm_engine.engine_core.shutdown()
            self._llm = None

    def _start(self, longest: int) -> None:
        if self._llm is not None and longest <= self._length:
            return
        self.close()
        self._length = int(min(max(self._length, longest), self._context))
        if self._adapter:
            require_fit(self._adapter, empty_model(self._source))
        from vllm import LLM

        log.info(f"starting vLLM for sequences of up to {self._length:,} tokens")
        try:
            self._llm = LLM(**self._arguments())
        except (RuntimeError, ValueError) as error:
            raise MeetMixError(
                f"vLLM could not start {self._source.location}; its log above says why ({error}). If memory ran "
                "out, raise the model's gpus, or change its gpu_memory_utilization. Finished work is kept."
            ) from error
        if self._adapter:
            self._prove_applied(self._adapter)

    def _arguments(self) -> dict[str, Any]:
        revision = None if self._source.is_folder else self._source.revision
        arguments = {
            "model": self._source.location,
            "revision": revision,
            "tokenizer_revision": revision,
            # Mistral's repositories hold a second format, which vLLM prefers and training never saw.
            **dict.fromkeys(("tokenizer_mode", "config_format", "load_format"), "hf"),
            "generation_config": "vllm",  # Ignore the publisher's sampling settings.
            "dtype": self._dtype,
            "max_model_len": self._length,
            "tensor_parallel_size": max(1, self._model.gpus),
            "gpu_memory_utilization": self._model.gpu_memory_utilization,
            "enforce_eager": self._model.enforce_eager,
            "enable_prefix_caching": True,
            "structured_outputs_config": {"backend": "guidance"},
        }
        if self._adapter:
            rank = next(rank for rank in VLLM_LORA_RANKS if rank >= adapter_rank(self._adapter))
            arguments |= {"enable_lora": True, "max_lora_rank": rank}
        return arguments

    def _sampling(self, request: Request, logprobs: int | None = None) -> Any:
        from vllm.sampling_params import SamplingParams, StructuredOutputsParams

        schema = request.schema and request.schema | {"x-guidance": JSON_SPACING}
        return SamplingParams(
            temperature=0.0,
            max_tokens=request.max_new_tokens,
            stop_token_ids=[self.encoder.end_of_turn],
            structured_outputs=StructuredOutputsParams(json=schema) if schema else None,
            logprobs=logprobs,
            detokenize=False,
        )

    def _run(self, prompts: list[list[int]], sampling: list[Any], adapter: Path | None) -> list[Any]:
        from vllm.lora.request import LoRARequest

        # vLLM identifies a loaded adapter by its number, and a cached prefix by its adapter's name.
        number = 1 if adapter == self._adapter else 2
        lora = LoRARequest(f"adapter-{number}", number, str(adapter)) if adapter else None
        inputs = [{"prompt_token_ids": prompt} for prompt in prompts]
        return [result.outputs[0] for result in self._llm.generate(inputs, sampling, lora_request=lora, use_tqdm=False)]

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
                    'model\'s. Set engine = "transformers" for this model.'
                )
        log.info("the adapter is applied: it changes the model's probabilities")

    def _answer(self, prompt_tokens: int, output: Any) -> Answer:
        if output.finish_reason not in ("stop", "length"):
            raise MeetMixError(f"vLLM broke off an answer ({output.finish_reason}). Run again; finished work is kept.")
        reply = list(output.token_ids)
        if reply and reply[-1] in (output.stop_reason, self.encoder.end_of_turn, self.encoder.tokenizer.eos_token_id):
            reply.pop()
        return Answer(self.encoder.decode_reply(reply), prompt_tokens, len(reply), output.finish_reason)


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
