"""Keeps the memory of float32 attention on a GPU linear in the length.

Most models have fewer key heads than query heads, and transformers leaves it to torch to share them (`enable_gqa`).
Of the CUDA kernels that can, only the plain one takes float32, and it holds every score: 34 GB for one layer of
Mistral-7B at 16K tokens. With the key heads repeated, torch can use its memory-efficient kernel.
"""

from typing import Any

import torch
from transformers.integrations import sdpa_attention

_NO_FUSED_GQA_KERNEL = {("cuda", torch.float32)}
_transformers_uses_gqa = sdpa_attention.use_gqa_in_sdpa


def avoid_quadratic_attention() -> None:
    """Have transformers repeat the key heads where it must, in every model of this process. It has no such option."""
    sdpa_attention.use_gqa_in_sdpa = _uses_gqa


def _uses_gqa(mask: torch.Tensor | None, key: torch.Tensor, *others: Any) -> bool:
    return (key.device.type, key.dtype) not in _NO_FUSED_GQA_KERNEL and bool(_transformers_uses_gqa(mask, key, *others))
