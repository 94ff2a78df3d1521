"""Putting a saved LoRA adapter on a model, and proving that it took."""

import warnings
from pathlib import Path
from typing import Any

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest, path_digest

WEIGHTS_FILE = "adapter_model.safetensors"
CONFIG_FILE = "adapter_config.json"


def adapter_digest(folder: Path) -> str:
    return digest([path_digest(folder / WEIGHTS_FILE), path_digest(folder / CONFIG_FILE)])


def attach_adapter(model: Any, folder: Path) -> Any:
    """peft only warns when saved weights match nothing, and the base model would then write the minutes."""
    from peft import PeftModel, get_peft_model_state_dict
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(folder / WEIGHTS_FILE, framework="pt") as weights:
            saved = set(weights.keys())
        with warnings.catch_warnings(action="ignore"):
            adapted = PeftModel.from_pretrained(model, folder)
    except (ValueError, RuntimeError, SafetensorError) as error:
        raise MeetMixError(f"The adapter in {folder} does not fit the model: {error}") from error
    expected = set(get_peft_model_state_dict(adapted, save_embedding_layers=False))
    if unmatched := sorted(saved ^ expected):
        raise MeetMixError(
            f"The adapter in {folder} does not fit the model: {len(unmatched)} weight names, such as "
            f"{unmatched[0]}, are in only one of the two."
        )
    return adapted
