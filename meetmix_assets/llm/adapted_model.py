"""Loads a model together with its adapter, whichever trainer wrote that, to write or to score minutes."""

from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.adapter import adapter_config, adapter_weights, attach_adapter, saved_vocabulary
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import empty_model, load_4bit_model, load_model, pick_dtype, quantisation_of
from meetmix_assets.llm.tokenizer import has_tokenizer

# peft repeats these on the base model's weights each time that it loads the adapter.
_NEED_UNQUANTISED_WEIGHTS = ("pissa", "corda")


def load_adapted_model(source: ModelSource, adapter: Path | None, nf4: bool) -> Any:
    """A model that was published in a quantised form is loaded in that form, whatever `nf4` says."""
    load = load_4bit_model if nf4 and not quantisation_of(source) else load_model
    model = load(source, pick_dtype(), auto_class=_auto_class(adapter))
    return (_attached(model, source, adapter) if adapter else model).eval()


def require_fit(source: ModelSource, adapter: Path, nf4: bool = False) -> Any:
    """Raise an error unless peft can attach the adapter, and return the layers. No weights of the model are loaded."""
    initialisation = str(adapter_config(adapter).get("init_lora_weights")).lower()
    if initialisation.startswith(_NEED_UNQUANTISED_WEIGHTS) and (nf4 or quantisation_of(source)):
        raise MeetMixError(
            f"The adapter in {adapter} was initialised with {initialisation}, which peft cannot load on a quantised "
            "model. Save it as a plain LoRA with peft's path_initial_model_for_weight_conversion."
        )
    return _attached(empty_model(source, _auto_class(adapter)), source, adapter)


def _auto_class(adapter: Path | None) -> Any:
    """TRL trains a multimodal model whole, so its layers have other names than those of the text model alone."""
    is_whole = adapter and any(".language_model." in name for name in adapter_weights(adapter))
    return AutoModelForImageTextToText if is_whole else AutoModelForCausalLM


def _attached(model: Any, source: ModelSource, adapter: Path) -> Any:
    tokens, base_tokens = (len(ChatEncoder.load(each).tokenizer) for each in (source, source.base))
    rows, saved_rows = model.get_input_embeddings().num_embeddings, saved_vocabulary(model, adapter)
    if saved_rows not in (None, rows, tokens) and not has_tokenizer(adapter):
        raise MeetMixError(
            f"The adapter in {adapter} has embeddings for {saved_rows:,} tokens, and the model's tokenizer has "
            f"{tokens:,}. Save the tokenizer that it was trained with into its folder."
        )
    # Some published tokenizers have more tokens than their model, which is no reason to resize it.
    wanted = saved_rows or (max(rows, tokens) if tokens > base_tokens else rows)
    if wanted != rows:
        model.resize_token_embeddings(wanted, mean_resizing=model.device.type != "meta")
    return attach_adapter(model, adapter)
