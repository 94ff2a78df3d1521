"""Makes a float32 model's linear layers faster on a CPU, for inference only. The results differ by rounding alone."""

from typing import Any

import torch


class _OneDnnLinear(torch.nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # This is the operator that torch.compile uses. The public way to oneDNN copies each input and output.
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")  # type: ignore[no-any-return]


def onednn_is_faster() -> bool:
    """torch multiplies float32 with Intel's MKL, which reaches half of oneDNN's speed on an AMD CPU with AVX-512."""
    cpu = torch.cpu.get_capabilities()
    return bool(torch.backends.mkldnn.is_available() and cpu.get("avx512_f") and "AMD" in cpu.get("cpu_name", ""))


def speed_up_linear_layers(model: Any, *, small_batches: bool) -> None:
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
