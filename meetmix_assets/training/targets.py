"""Finds the layers that `training.target_modules` names, in the language model alone."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from meetmix_assets.core.errors import MeetMixError

ALL_LINEAR = "all-linear"


def target_layers(model: Any, targets: Sequence[str], location: str) -> dict[str, Any]:
    """Return the layers by their full names. A vision or audio tower may use the same names, and is left out.

    peft raises no error as long as one name matches, so a misspelt name would silently train fewer layers.
    """
    decoder, head = set(model.get_decoder().modules()), model.get_output_embeddings()
    modules = {name: module for name, module in model.named_modules() if module in decoder or module is head}
    linear = {name: m for name, m in modules.items() if isinstance(m, torch.nn.Linear) and m is not head}
    found: dict[str, Any] = {}
    for target in targets:
        matches = linear if target == ALL_LINEAR else {n: m for n, m in modules.items() if _is_named(n, target)}
        if not matches:
            raise MeetMixError(
                f"training.target_modules: {location} has no module named '{target}'. Choose from "
                f'{", ".join(_last_parts(linear))}, or write target_modules = "{ALL_LINEAR}".'
            )
        found |= matches
    return found


def peft_targets(model: Any, targets: Sequence[str], location: str) -> list[str] | str:
    """Return short names where they select the right layers, as every tool reads those, or else a pattern."""
    layers = target_layers(model, targets, location)
    names = _last_parts(layers) if ALL_LINEAR in targets else sorted(targets)
    if layers.keys() == {name for name, _ in model.named_modules() if any(_is_named(name, n) for n in names)}:
        return names
    return "|".join(sorted({re.sub(r"(?<=\.)\d+(?=\\\.)", r"\\d+", re.escape(name)) for name in layers}))


def _is_named(name: str, target: str) -> bool:
    return f".{name}".endswith(f".{target}")


def _last_parts(layers: dict[str, Any]) -> list[str]:
    return sorted({name.rpartition(".")[2] for name in layers})
