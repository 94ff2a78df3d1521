"""Uses free memory to train faster, by unpacking the 4-bit weights once and by skipping gradient checkpointing.

Neither changes the result, so neither is part of a fingerprint.
"""

from typing import Any

import bitsandbytes
import numpy as np
import psutil
import torch

from meetmix_assets.core.progress import log
from meetmix_assets.training.logits import vocabulary_size
from meetmix_assets.training.loss import LENGTH_MULTIPLES, example_losses
from meetmix_assets.training.recipe import (
    BYTES_PER_LOGIT,
    MOST_LOGITS,
    MOST_SPARE_BYTES_ON_A_CPU,
    Example,
    TrainingSettings,
)

_PROBE_LENGTHS = (16, 32, 48)


def use_spare_memory(model: Any, recipe: TrainingSettings) -> None:
    if model.device.type == "cuda":
        spare = recipe.spare_memory * torch.cuda.mem_get_info(model.device)[0]
    else:
        spare = min(recipe.spare_memory * psutil.virtual_memory().available, MOST_SPARE_BYTES_ON_A_CPU)
    quantised = {name: m for name, m in model.named_modules() if isinstance(m, bitsandbytes.nn.Linear4bit)}
    unpacked = sum(m.in_features * m.out_features for m in quantised.values()) * model.dtype.itemsize
    if unpacked <= spare / 2:
        for name, layer in quantised.items():
            model.set_submodule(name, _dequantised(layer, model.dtype))
        spare -= unpacked
        log.info("the 4-bit weights are unpacked once, not at every pass")
    if recipe.gradient_checkpointing and spare:
        _checkpoint_only_when_needed(model, spare)


def _dequantised(layer: Any, dtype: torch.dtype) -> torch.nn.Linear:
    """Return a plain linear layer with exactly the weights that bitsandbytes would unpack for each multiplication."""
    plain = torch.nn.Linear(layer.in_features, layer.out_features, bias=False, device="meta")
    weight = bitsandbytes.functional.dequantize_4bit(layer.weight.data, layer.weight.quant_state)
    plain.weight = torch.nn.Parameter(weight.to(dtype).reshape(plain.weight.shape), requires_grad=False)
    plain.bias = layer.bias
    return plain


def _checkpoint_only_when_needed(model: Any, spare: float) -> None:
    layers = [module for module in model.modules() if getattr(module, "gradient_checkpointing", False)]

    def checkpoint(is_on: bool) -> None:
        for layer in layers:
            layer.gradient_checkpointing = is_on

    checkpoint(False)
    # Memory use is measured, because it depends on the architecture and on the attention kernel, which may keep a
    # square matrix of scores.
    multiple = LENGTH_MULTIPLES.get(model.device.type, 1)  # Any other length would be padded.
    lengths = [max(length, number * multiple) for number, length in enumerate(_PROBE_LENGTHS, start=1)]
    squared, linear, _ = np.polyfit(lengths, [_kept_bytes(model, length) for length in lengths], 2)

    vocabulary = vocabulary_size(model)

    def decide(_embeddings: Any, inputs: tuple[torch.Tensor]) -> None:
        sequences, length = inputs[0].shape
        logits = BYTES_PER_LOGIT * min(sequences * length * vocabulary, MOST_LOGITS)
        checkpoint(bool(sequences * length * (linear + max(0, squared) * length) + logits > spare))

    model.get_input_embeddings().register_forward_pre_hook(decide)


def _kept_bytes(model: Any, length: int) -> int:
    """Return how many bytes a forward pass over `length` tokens saves for its backward pass."""
    storages = {}

    def note(tensor: torch.Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda nothing: nothing):
        example_losses(model.train(), [Example("", [0] * (length - 1), [0])])
    total = sum(storage.nbytes() for storage in storages.values())
    storages.clear()  # The hook outlives the pass.
    return total
