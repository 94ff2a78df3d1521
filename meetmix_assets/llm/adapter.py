"""Attaches a saved LoRA adapter to a model, and verifies that its weights were applied."""

import json
import shutil
import warnings
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, path_digest

WEIGHTS_FILE = "adapter_model.safetensors"
CONFIG_FILE = "adapter_config.json"


def adapter_digest(folder: Path) -> str:
    return digest([path_digest(folder / WEIGHTS_FILE), path_digest(folder / CONFIG_FILE)])


def adapter_rank(folder: Path) -> int:
    return int(json.loads((folder / CONFIG_FILE).read_bytes())["r"])


def require_fit(folder: Path, model: Any) -> None:
    """Check that every saved weight belongs to a layer of the model, for an engine that loads the adapter itself."""
    from safetensors import safe_open

    layers = {f"base_model.model.{name}" for name, _ in model.named_modules()}
    with safe_open(folder / WEIGHTS_FILE, framework="pt") as weights:
        saved = weights.keys()
    if strays := [name for name in saved if name.partition(".lora_")[0] not in layers]:
        raise MeetMixError(
            f"The adapter in {folder} does not fit the model: {len(strays)} weights, such as {strays[0]}, belong to "
            "none of its layers."
        )


def save_without_effect(folder: Path, copy: Path) -> None:
    from safetensors.torch import load_file, save_file

    shutil.copy(folder / CONFIG_FILE, copy)
    save_file({name: weight.zero_() for name, weight in load_file(folder / WEIGHTS_FILE).items()}, copy / WEIGHTS_FILE)


def attach_adapter(model: Any, folder: Path) -> Any:
    """Return the model with the adapter attached, or raise an error if their weight names do not match.

    peft only warns when saved weights match nothing, and the base model would then write the minutes.
    """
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
