"""Loads a causal language model on this machine's device, either unquantised or in 4 bits."""

import gc
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig, GenerationConfig

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.model_loading import note_model_loaded
from meetmix_assets.llm.attention import avoid_quadratic_attention
from meetmix_assets.llm.hub import ModelSource, explaining_failures


def pick_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def pick_dtype(name: str = "auto") -> torch.dtype:
    """Return the named dtype. `auto` is bfloat16 on a GPU that supports it, and float32 otherwise.

    A CPU generates in float32 so that the generated text does not depend on the rest of its batch.
    """
    if name == "auto":
        native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
        name = "bfloat16" if native else "float32"
    return {"bfloat16": torch.bfloat16, "float32": torch.float32}[name]


def pick_training_dtype(name: str = "auto") -> torch.dtype:
    """Return the dtype for training. Unlike in `pick_dtype`, `auto` is also bfloat16 on a CPU that supports it.

    On a CPU without bfloat16 instructions, bfloat16 is several times slower. AMD's CPUs have them since Zen 4, and
    Intel's Xeons since Sapphire Rapids.
    """
    may_use_onednn = name == "auto" and not torch.cuda.is_available() and torch.backends.mkldnn.is_available()
    if may_use_onednn and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return pick_dtype(name)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def quantisation_config(source: ModelSource) -> dict[str, Any]:
    return getattr(source.load(AutoConfig), "quantization_config", None) or {}


def quantisation_of(source: ModelSource) -> str | None:
    """Return the form that the model's published weights are quantised in, such as nf4 or awq."""
    config = quantisation_config(source)
    if config.get("load_in_4bit"):
        return str(config.get("bnb_4bit_quant_type", "fp4"))
    return "int8" if config.get("load_in_8bit") else config.get("quant_method")


def precision_name(source: ModelSource, nf4: bool) -> str:
    """Return the precision of a model that is loaded for generation or scoring, as the tables record it."""
    return "+".join(filter(None, [quantisation_of(source) or ("nf4" if nf4 else None), dtype_name(pick_dtype())]))


def context_length(source: ModelSource) -> int | None:
    return getattr(source.load(AutoConfig).get_text_config(), "max_position_embeddings", None)


def positions_depend_on_the_batch(source: ModelSource) -> bool:
    """Return whether the model uses LongRoPE, as Phi does.

    LongRoPE scales every row's positions by the longest row in the batch, so they change when that row is dropped.
    """
    rope = getattr(source.load(AutoConfig).get_text_config(), "rope_parameters", None) or {}
    return bool(rope.get("rope_type") == "longrope")


def require_context(source: ModelSource, window: int, max_new_tokens: int, key: str = "tokens.window") -> None:
    context = context_length(source)
    if context is not None and context < window + max_new_tokens:
        raise MeetMixError(
            f"The context of {source.location} is {context:,} tokens, under {key} ({window:,}) plus "
            f"generation.max_new_tokens ({max_new_tokens:,}). Lower one of them, or choose another model."
        )


def empty_model(source: ModelSource, auto_class: Any = AutoModelForCausalLM) -> Any:
    """Return the model's layers without downloading or allocating any weights."""
    config = source.load(AutoConfig)
    with explaining_failures(source.location), torch.device("meta"):
        return auto_class.from_config(config)


def load_model(source: ModelSource, dtype: torch.dtype, auto_class: Any = AutoModelForCausalLM, **options: Any) -> Any:
    avoid_quadratic_attention()
    model, report = source.load(
        auto_class, dtype=dtype, device_map={"": pick_device()}, output_loading_info=True, **options
    )
    if missing := sorted(report["missing_keys"]):
        raise MeetMixError(f"The model {source.location} lacks {len(missing)} weights, such as {missing[0]}.")
    # On a CPU with AVX512-BF16, bitsandbytes repacks a layer permanently at its first pass in eval mode. The
    # repacked layer passes no gradient, so all training after the first dev pass would be silently wrong.
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    note_model_loaded()
    return model


def load_4bit_model(
    source: ModelSource, dtype: torch.dtype, quant_type: str = "nf4", double_quant: bool = True, **options: Any
) -> Any:
    quantisation = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=quant_type,
        bnb_4bit_use_double_quant=double_quant,
        bnb_4bit_compute_dtype=dtype,
    )
    return load_model(source, dtype, quantization_config=quantisation, **options)


def published_decoding(source: ModelSource) -> GenerationConfig:
    try:
        return GenerationConfig.from_pretrained(source.location, revision=None if source.is_folder else source.revision)
    except OSError:  # The model has no generation config, so transformers derives one from its configuration.
        return empty_model(source).generation_config


def end_tokens_in(decoding: Any) -> set[int]:
    stated = decoding.eos_token_id
    return set(stated if isinstance(stated, list) else [stated]) - {None}


def adapters_end_tokens(source: ModelSource) -> set[int]:
    """Return the end tokens that the adapter's folder states, if it has a generation config."""
    if source.tokenizer and Path(source.tokenizer.location, "generation_config.json").exists():
        return end_tokens_in(source.tokenizer.load(GenerationConfig))
    return set()


def greedy_decoding(published: Any, end_of_turn: int, other_ends: Iterable[int] = ()) -> Any:
    """Return a greedy generation config that takes only the end tokens from the publisher's config.

    The publisher's sampling settings or repetition penalty would otherwise fill the fields that are left unset.
    """
    stops = {end_of_turn, *end_tokens_in(published), *other_ends}
    return GenerationConfig(do_sample=False, eos_token_id=sorted(stops), pad_token_id=end_of_turn)


def release_memory() -> None:
    """Free the memory of models that are no longer used, so that the next step in this process can have it."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
