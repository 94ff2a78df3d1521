"""The sizes of a model that decide its speed and memory."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from meetmix_assets.evaluation import entailment_models
from meetmix_assets.llm.hub import config_at_hand


@dataclass(frozen=True)
class ModelShape:
    billions: float
    layers: int
    attention_width: int
    """The number of attention heads times their size."""
    key_width: int
    """The same for the keys, which several heads may share."""
    width: int
    mlp_width: int
    vocabulary: int
    bytes_per_weight: float = 2
    doubt: str = ""
    """Why the shape is only a guess, if it is."""
    head_width: int = 128
    has_fused_attention: bool = True
    """If false, transformers holds every attention score of a layer at once, on any device."""

    @property
    def weights_gb(self) -> float:
        return self.billions * self.bytes_per_weight

    @property
    def cache_bytes_per_token(self) -> int:
        return 4 * self.layers * self.key_width

    @property
    def linear_weights(self) -> int:
        """The weights of every layer's seven projections, which are those that are quantised and adapted."""
        return self.layers * self.width * (2 * self.attention_width + 2 * self.key_width + 3 * self.mlp_width)

    def lora_weights(self, rank: int) -> int:
        return (
            rank * self.layers * (7 * self.width + 2 * self.attention_width + 2 * self.key_width + 3 * self.mlp_width)
        )

    def adapter_gb(self, rank: int) -> float:
        return 4 * self.lora_weights(rank) / 1e9


_MISTRAL = ModelShape(7.25, 32, 4096, 1024, 4096, 14_336, 32_768)
_LIKE_GEMMA_3 = "is taken to have the layers of Gemma 3 12B"
_DEBERTA_BASE = ModelShape(0.184, 12, 768, 768, 768, 3072, 128_100, bytes_per_weight=4)
_ROBERTA_BASE = ModelShape(0.125, 12, 768, 768, 768, 3072, 50_265, bytes_per_weight=4)
_ROBERTA_LARGE = ModelShape(0.355, 24, 1024, 1024, 1024, 4096, 50_265, bytes_per_weight=4)
BUNDLED_SHAPES = {
    "mistralai/Mistral-7B-Instruct-v0.3": _MISTRAL,
    "meta-llama/Llama-3.2-3B-Instruct": ModelShape(3.21, 28, 3072, 1024, 3072, 8192, 128_256),
    "meta-llama/Llama-3.1-8B-Instruct": ModelShape(8.03, 32, 4096, 1024, 4096, 14_336, 128_256),
    "Qwen/Qwen3-8B": ModelShape(8.19, 36, 4096, 1024, 4096, 12_288, 151_936),
    "google/gemma-4-12B-it": ModelShape(12, 48, 4096, 2048, 3840, 15_360, 262_208, doubt=_LIKE_GEMMA_3),
    "google/gemma-3-27b-it": ModelShape(27.4, 62, 4096, 2048, 5376, 21_504, 262_208),
    "Qwen/Qwen2.5-72B-Instruct-AWQ": ModelShape(72.7, 80, 8192, 1024, 8192, 29_568, 152_064, bytes_per_weight=0.57),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ModelShape(0.135, 30, 576, 192, 576, 1536, 49_152, head_width=64),
    "HuggingFaceTB/SmolLM2-360M-Instruct": ModelShape(0.362, 32, 960, 320, 960, 2560, 49_152, head_width=64),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ModelShape(1.71, 24, 2048, 2048, 2048, 8192, 49_152, head_width=64),
    "FacebookAI/roberta-base": _ROBERTA_BASE,
    "FacebookAI/roberta-large": _ROBERTA_LARGE,
    "roberta-large": _ROBERTA_LARGE,
    "cross-encoder/nli-deberta-v3-base": _DEBERTA_BASE,
    entailment_models.QUICK: _DEBERTA_BASE,
    entailment_models.BEST: ModelShape(0.435, 24, 1024, 1024, 1024, 4096, 128_100, bytes_per_weight=4),
    entailment_models.MULTILINGUAL: ModelShape(0.279, 12, 768, 768, 768, 3072, 251_000, bytes_per_weight=4),
}
_SIZE_IN_A_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", re.IGNORECASE)
_QUANTISED_IN_A_NAME = re.compile(r"awq|gptq|4bit|int4", re.IGNORECASE)
# torch's fused kernels take neither Gemma 2's capped scores nor the attention sinks of gpt-oss.
_UNFUSED_IN_A_TYPE_OR_NAME = re.compile(r"gemma-?2(?!b)|gpt[-_]oss", re.IGNORECASE)


def shape_of(location: str) -> ModelShape:
    """Return a bundled shape; or read a config.json that is on this machine; or else guess from the model's name."""
    return BUNDLED_SHAPES.get(location) or _from_config(location) or _from_name(location)


def encoder_shape_of(location: str) -> ModelShape:
    """As `shape_of`, for a model such as BERTScore's, whose name gives no size."""
    return BUNDLED_SHAPES.get(location) or _from_config(location) or _ROBERTA_BASE


def _from_config(location: str) -> ModelShape | None:
    whole = config_at_hand(location)
    try:
        config = whole.get("text_config", whole)
        width, layers, heads = config["hidden_size"], config["num_hidden_layers"], config["num_attention_heads"]
        head = config.get("head_dim") or width // heads
        attention, keys = heads * head, (config.get("num_key_value_heads") or heads) * head
        experts = config.get("num_local_experts") or config.get("num_experts") or 1
        mlp = experts * (config.get("moe_intermediate_size") or config["intermediate_size"])
        embeddings = config["vocab_size"] * (1 if whole.get("tie_word_embeddings") else 2)
    except (TypeError, KeyError):
        return None
    billions = width * (layers * (2 * attention + 2 * keys + 3 * mlp) + embeddings) / 1e9
    bits = (whole.get("quantization_config") or {}).get("bits", 16)
    doubt = "is timed as if every expert ran for every token" if experts > 1 else ""
    is_fused = not _UNFUSED_IN_A_TYPE_OR_NAME.search(config.get("model_type", ""))
    sizes = (layers, attention, keys, width, mlp, config["vocab_size"])
    return ModelShape(billions, *sizes, bits / 8, doubt, head, is_fused)


def _from_name(location: str) -> ModelShape:
    if not (size := _SIZE_IN_A_NAME.search(Path(location).name)):
        return replace(_MISTRAL, doubt="is not on this machine and has no size in its name, so it is taken to be 7B")
    billions = float(size[1]) / (1 if size[2].lower() == "b" else 1000) or _MISTRAL.billions
    scale = (billions / _MISTRAL.billions) ** (1 / 3)
    layers, width, mlp = (round(scale * size) for size in (_MISTRAL.layers, _MISTRAL.width, _MISTRAL.mlp_width))
    sizes = (layers, width, _MISTRAL.key_width, width, mlp, _MISTRAL.vocabulary)
    bytes_per_weight = 0.57 if _QUANTISED_IN_A_NAME.search(location) else 2
    doubt = f"is taken to have {billions:g}B parameters, by its name"
    is_fused = not _UNFUSED_IN_A_TYPE_OR_NAME.search(Path(location).name)
    return ModelShape(billions, *sizes, bytes_per_weight, doubt, has_fused_attention=is_fused)
