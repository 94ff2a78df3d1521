"""Which models and adapters vLLM can serve. It refuses the rest only after minutes, or applies them in part."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from safetensors.torch import save_file
from transformers import AutoConfig

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.adapted_model import require_fit
from meetmix_assets.llm.adapter import CONFIG_FILE, WEIGHTS_FILE, adapter_config, adapter_weights
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import quantisation_config
from meetmix_assets.llm.vllm_process import skipped_layers
from meetmix_assets.study.settings import VLLM_LORA_RANKS

USE_TRANSFORMERS = 'Set engine = "transformers" for it.'

# These follow vLLM's PEFTHelper, which a machine that only submits to a cluster does not have. A test compares them.
_UNSUPPORTED_OPTIONS = (
    *("use_dora", "modules_to_save", "lora_bias", "alora_invocation_tokens"),
    *("layer_replication", "use_bdlora", "use_qalora"),
)
_PLAIN_INITIALISATIONS = ("true", "false", "gaussian", "eva", "orthogonal", "mica", "lora_ga")
_SERVED_WEIGHTS = (".lora_A.weight", ".lora_B.weight")


def largest_rank(adapter: Path) -> int:
    config = adapter_config(adapter)
    return int(max([config["r"], *(config.get("rank_pattern") or {}).values()]))


def require_servable(source: ModelSource, adapter: Path | None) -> None:
    if quantisation_config(source).get("quant_method") == "bitsandbytes":
        raise MeetMixError(f"vLLM cannot load {source.location}, which bitsandbytes quantised. {USE_TRANSFORMERS}")
    if adapter and (obstacle := next(_obstacles(source, adapter), None)):
        raise MeetMixError(f"vLLM cannot serve the adapter in {adapter}, which has {obstacle}. {USE_TRANSFORMERS}")


def _obstacles(source: ModelSource, adapter: Path) -> Iterator[str]:
    layers, config = require_fit(source, adapter), adapter_config(adapter)
    if config["peft_type"] != "LORA":
        yield f"the type {config['peft_type']}"
    yield from (option for option in _UNSUPPORTED_OPTIONS if config.get(option))
    if (initialisation := str(config.get("init_lora_weights", True)).lower()) not in _PLAIN_INITIALISATIONS:
        yield f"the initialisation {initialisation}"
    if config.get("bias", "none") != "none":
        yield "trained biases"
    if layers.config.get_text_config().vocab_size != source.load(AutoConfig).get_text_config().vocab_size:
        yield "a vocabulary of another size than the model's"
    weights = adapter_weights(adapter)
    if skipped := skipped_layers(name for name in weights if ".lora_" in name):
        yield f"LoRA on {skipped}"
    yield from (f"the weight {name}" for name in weights if not name.endswith(_SERVED_WEIGHTS))
    if largest_rank(adapter) > max(VLLM_LORA_RANKS):
        yield f"a rank over {max(VLLM_LORA_RANKS)}"


def save_without_effect(adapter: Path, copy: Path) -> None:
    shutil.copy(adapter / CONFIG_FILE, copy)
    weights = adapter_weights(adapter).items()
    save_file({name: weight * 0 for name, weight in weights}, copy / WEIGHTS_FILE)
