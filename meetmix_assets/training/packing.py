"""Lets several examples share one row, with no attention from one to another.

transformers would do that with a square mask, which rules out the fast attention kernels. Here each example gets its
own call to the kernel, and only the other layers see the whole row.
"""

from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.training.loss import example_losses
from meetmix_assets.training.recipe import Example

_ATTENTION = "meetmix_packed"


def require_packable(config: Any, location: str) -> None:
    config = config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    has_other_layers = bool(
        kinds - {"full_attention", "attention"} or (not kinds and getattr(config, "sliding_window", None))
    )
    if has_other_layers or (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("longrope", "dynamic"):
        raise _cannot_pack(location)


def enable_packing(model: Any, location: str) -> None:
    """Switch the model's attention, and prove that an example's loss does not depend on the one before it."""
    require_packable(model.config, location)
    AttentionInterface.register(_ATTENTION, _attend_within_examples)
    model.set_attn_implementation(_ATTENTION)
    probe = Example("", [5, 6], [7, 8])
    with torch.no_grad():
        first, second = (example_losses(model.eval(), [Example("", [n] * 8, [n]), probe], True)[1] for n in (9, 10))
    if not torch.allclose(first, second, rtol=1e-5):
        raise _cannot_pack(location)


def _attend_within_examples(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, _mask: Any = None, **options: Any
) -> tuple[torch.Tensor, None]:
    options.pop("attention_mask", None)
    lengths = options.pop("packed_lengths", None) or [query.shape[2]]
    examples = zip(*(tensor.split(lengths, dim=2) for tensor in (query, key, value)), strict=True)
    return torch.cat([sdpa_attention_forward(module, *tensors, None, **options)[0] for tensors in examples], 1), None


def _cannot_pack(location: str) -> MeetMixError:
    return MeetMixError(
        f"training.packing: {location} cannot be packed. Packing needs full attention in every layer, and positions "
        "that do not depend on a row's length. Remove the key."
    )
