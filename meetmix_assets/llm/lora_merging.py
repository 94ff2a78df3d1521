"""Adds a LoRA into its model's weights, so that generation with an adapter costs no more than without one."""

from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear


def merge_lora(model: Any) -> None:
    """Merge each plain LoRA layer with float32 weights. Fewer bits would round away much of what it has learnt.

    peft's own merge writes into the weights, so it would also change the embeddings that an output layer shares.
    """
    for name, layer in list(model.named_modules()):
        if _is_mergeable(layer):
            base, down, up = layer.base_layer, layer.lora_A["default"].weight, layer.lora_B["default"].weight
            merged = torch.addmm(base.weight.data, up.data.float(), down.data.float(), alpha=layer.scaling["default"])
            base.weight = torch.nn.Parameter(merged, requires_grad=False)
            model.set_submodule(name, base)


def _is_mergeable(layer: Any) -> bool:
    if type(layer) is not LoraLinear or layer.lora_variant or layer.lora_B["default"].bias is not None:
        return False
    return type(layer.base_layer) is torch.nn.Linear and layer.base_layer.weight.dtype == torch.float32
