"""Reads a saved PEFT adapter, attaches it to a model, and verifies that its weights were applied."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, path_digest

WEIGHTS_FILE = "adapter_model.safetensors"
CONFIG_FILE = "adapter_config.json"
_PICKLED_WEIGHTS_FILE = "adapter_model.bin"
# peft computes these initialisations from the model's weights, which a model on the meta device does not have.
_FROM_THE_WEIGHTS = ("pissa", "olora", "loftq")


def adapter_digest(folder: Path) -> str:
    weights = WEIGHTS_FILE if (folder / WEIGHTS_FILE).exists() else _PICKLED_WEIGHTS_FILE
    return digest([path_digest(folder / weights), path_digest(folder / CONFIG_FILE)])


def adapter_config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / CONFIG_FILE).read_bytes()))


def adapter_weights(folder: Path) -> dict[str, Any]:
    from peft import load_peft_weights

    with _refusing(folder, "cannot be read"):
        return dict(load_peft_weights(str(folder), device="cpu"))


def attach_adapter(model: Any, folder: Path) -> Any:
    """Return the model with the adapter attached, or raise an error if their weight names do not match.

    peft only warns when saved weights match nothing, and the base model would then write the minutes.
    """
    from peft import MODEL_TYPE_TO_PEFT_MODEL_MAPPING, PeftConfig

    with _refusing(folder, "does not fit the model"), warnings.catch_warnings(action="ignore"):
        config = PeftConfig.from_pretrained(str(folder))
        if config.task_type not in (None, "CAUSAL_LM"):
            raise MeetMixError(f"The adapter in {folder} is for the task {config.task_type}, and writes no text.")
        config.inference_mode = True
        if model.device.type == "meta" and str(getattr(config, "init_lora_weights", "")).startswith(_FROM_THE_WEIGHTS):
            config.init_lora_weights = True
        # These are the two halves of PeftModel.from_pretrained, which does not return the names that matched nothing.
        adapted = MODEL_TYPE_TO_PEFT_MODEL_MAPPING["CAUSAL_LM"](model, config)
        unmatched = adapted.load_adapter(str(folder), "default")
    # peft saves resized embeddings a second time under its wrapper's name, and loads virtual tokens by themselves.
    if strays := [name for name in unmatched.unexpected_keys if "." in name and ".modules_to_save." not in name]:
        raise MeetMixError(
            f"The adapter in {folder} does not fit the model: {len(strays)} weights, such as {strays[0]}, belong to "
            "none of its layers."
        )
    if lacking := unmatched.missing_keys:
        raise MeetMixError(
            f"The adapter in {folder} does not fit the model: it lacks {len(lacking)} weights, such as {lacking[0]}."
        )
    return adapted


def saved_vocabulary(model: Any, folder: Path) -> int | None:
    """Return the size of the vocabulary that the adapter was trained with, if any of its weights shows it.

    The tokenizer does not show it, because trainers pad the embeddings, or cut off the base model's padding.
    """
    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    layers = {name.rpartition(".")[2] for name, layer in model.named_modules() if layer in ends}
    for name, weight in adapter_weights(folder).items():
        if layers.isdisjoint(name.split(".")):
            continue
        if name.endswith("lora_embedding_A"):
            return int(weight.shape[1])
        if name.endswith(".weight") and name.split(".")[-2] in (*layers, "base_layer", "lora_B"):
            return int(weight.shape[0])
    return None


@contextmanager
def _refusing(folder: Path, problem: str) -> Iterator[None]:
    """peft has no error of its own for a folder that it cannot load."""
    import torch
    from safetensors import SafetensorError

    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (ValueError, TypeError, KeyError, RuntimeError, ImportError, SafetensorError, UnpicklingError) as error:
        raise MeetMixError(f"The adapter in {folder} {problem}: {error!s:.500}") from error
