"""Makes a float32 model's matrix products faster on a CPU. The results differ by rounding alone."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch


@contextmanager
def _through_onednn() -> Iterator[None]:
    """torch hands float32 products to oneDNN only if it may round them. oneDNN then does so only on a CPU with AMX."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def onednn_keeps_float32() -> bool:
    """Multiply by the identity. Any product that is rounded to fewer bits would not give the matrix back."""
    matrix = torch.linspace(1, 2, 256 * 256, dtype=torch.float32, device="cpu").view(256, 256)
    with _through_onednn(), torch.autocast("cpu", enabled=False):
        return torch.equal(matrix @ torch.eye(256, dtype=torch.float32, device="cpu"), matrix)


@cache
def onednn_is_faster() -> bool:
    """torch multiplies float32 with Intel's MKL, which does not use the AVX-512 of an AMD CPU."""
    cpu = torch.cpu.get_capabilities()
    is_amd_with_avx512 = cpu.get("avx512_f") and "AMD" in cpu.get("cpu_name", "")
    return bool(is_amd_with_avx512 and torch.backends.mkldnn.is_available() and onednn_keeps_float32())


def faster_products(model: Any) -> AbstractContextManager[None]:
    """Speed up every product within the `with` block, which may hold a backward pass."""
    is_float32_on_a_cpu = model.device.type == "cpu" and model.dtype == torch.float32
    return _through_onednn() if is_float32_on_a_cpu and onednn_is_faster() else nullcontext()


class _OneDnnLinear(torch.nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with _through_onednn():
            return super().forward(x.contiguous())  # A slice would be multiplied one row at a time.


def speed_up_linear_layers(model: Any, *, small_batches: bool) -> None:
    """For inference. It leaves attention alone, because oneDNN is far slower at the tiny products of decoding."""
    has_onednn = onednn_is_faster()
    # LoRA's own matrices are left as peft made them.
    for name, layer in model.named_modules():
        if ".lora_" in name or type(layer) is not torch.nn.Linear or layer.weight.device.type != "cpu":
            continue
        if has_onednn and layer.weight.dtype == torch.float32:
            layer.__class__ = _OneDnnLinear
        elif small_batches:
            # With weights in column-major order, MKL multiplies a small batch in little over half the time.
            layer.weight.data = layer.weight.data.T.contiguous().T
