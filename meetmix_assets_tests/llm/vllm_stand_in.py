"""`vllm.LLM` without a GPU: vLLM's own classes check the arguments and carry the results."""

import inspect
from types import SimpleNamespace
from typing import ClassVar, get_args

import llguidance.hf
import torch
from llguidance import LLMatcher
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
from vllm.config import LoRAConfig, StructuredOutputsConfig
from vllm.config.model import ModelDType, TokenizerMode
from vllm.engine.arg_utils import EngineArgs
from vllm.inputs import TokensPrompt
from vllm.logprobs import Logprob
from vllm.lora.peft_helper import PEFTHelper
from vllm.model_executor.model_loader import LoadFormats
from vllm.outputs import CompletionOutput, RequestOutput
from vllm.transformers_utils.config import ConfigFormat
from vllm.v1.structured_output.backend_guidance import serialize_guidance_grammar
from vllm.v1.structured_output.backend_types import StructuredOutputOptions


def stand_in_for(real):
    class StandIn:
        started: ClassVar = []

        def __init__(self, **arguments):
            inspect.signature(real).bind(**arguments)
            self.arguments = given = EngineArgs(**arguments)
            assert StructuredOutputsConfig(**arguments["structured_outputs_config"]).backend == "guidance"
            LoRAConfig(max_lora_rank=given.max_lora_rank)
            for value, choices in [
                (given.dtype, ModelDType),
                (given.tokenizer_mode, TokenizerMode),
                (given.config_format, ConfigFormat),
                (given.load_format, LoadFormats),
            ]:
                assert value in get_args(choices)
            self.is_shut_down, self._adapters = False, {}
            core = SimpleNamespace(shutdown=lambda: setattr(self, "is_shut_down", True))
            self.llm_engine = SimpleNamespace(engine_core=core)
            self.started.append(self)

        def generate(self, prompts, sampling, **options):
            inspect.signature(real.generate).bind(self, prompts, sampling, **options)
            model = AutoModelForCausalLM.from_pretrained(self.arguments.model)
            if lora := options["lora_request"]:
                assert self.arguments.enable_lora
                limits = LoRAConfig(max_lora_rank=self.arguments.max_lora_rank)
                PEFTHelper.from_local_dir(lora.lora_path, None).validate_legal(limits)
                model = PeftModel.from_pretrained(model, self._adapters.setdefault(lora.lora_int_id, lora.lora_path))
            assert all(prompt.keys() <= TokensPrompt.__required_keys__ for prompt in prompts)
            return [
                RequestOutput("0", None, ids, None, [self._decode(model, ids, own)], finished=True)
                for ids, own in zip((prompt["prompt_token_ids"] for prompt in prompts), sampling, strict=True)
            ]

        @torch.no_grad()
        def _decode(self, model, prompt, sampling):
            assert sampling.temperature == 0
            assert len(prompt) + sampling.max_tokens <= self.arguments.max_model_len
            matcher = sampling.structured_outputs and self._matcher(model, sampling.structured_outputs.json)
            tokens, steps = [], []
            while len(tokens) < sampling.max_tokens and not set(tokens) & set(sampling.stop_token_ids):
                scores = model(torch.tensor([prompt + tokens])).logits[0, -1].log_softmax(-1)
                if matcher:
                    scores[torch.tensor(list(matcher.compute_logit_bias())) == 0] = -torch.inf
                tokens.append(int(scores.argmax()))
                steps.append({tokens[-1]: Logprob(float(scores.max()))})
                if matcher:
                    matcher.consume_token(tokens[-1])
            reason = "stop" if tokens[-1] in sampling.stop_token_ids else "length"
            return CompletionOutput(0, "", tokens, None, steps if sampling.logprobs else None, finish_reason=reason)

        def _matcher(self, model, schema):
            tokenizer = AutoTokenizer.from_pretrained(self.arguments.model)
            grammar = serialize_guidance_grammar(StructuredOutputOptions.JSON, schema)
            return LLMatcher(llguidance.hf.from_tokenizer(tokenizer, model.config.vocab_size), grammar)

    return StandIn
