"""GPUs by their makers' data sheets."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class GpuType:
    name: str
    memory_gb: float
    teraflops: float
    """The peak in bfloat16 with float32 sums, without sparsity. For a card that lacks bfloat16, that in float32."""
    terabytes_per_second: float
    has_bfloat16: bool = True


GPU_TYPES = {
    card.name: card
    for card in (
        GpuType("h100", 80, 989, 3.35),
        GpuType("h100-pcie", 80, 756, 2.0),
        GpuType("h200", 141, 989, 4.8),
        GpuType("a100", 80, 312, 2.0),
        GpuType("a100-40gb", 40, 312, 1.55),
        GpuType("l40s", 48, 362, 0.86),
        GpuType("a40", 48, 150, 0.7),
        GpuType("a6000", 48, 155, 0.77),
        GpuType("rtx4090", 24, 165, 1.0),
        GpuType("l4", 24, 121, 0.3),
        GpuType("v100", 16, 15.7, 0.9, has_bfloat16=False),
        GpuType("v100-32gb", 32, 15.7, 0.9, has_bfloat16=False),
        GpuType("t4", 16, 8.1, 0.32, has_bfloat16=False),
    )
}
DEFAULT_GPU = GPU_TYPES["h100"]


def find_gpu_type(written: str) -> GpuType | None:
    """Find a card by its name here, or as nvidia-smi gives it, such as `NVIDIA A100-SXM4-40GB`."""
    words = set(re.split(r"[\s_-]+", re.sub(r"(rtx) ?(?=\d)|(?<=\d) (?=gb)", r"\1", written.strip().lower())))
    fitting = [card for name, card in GPU_TYPES.items() if set(name.split("-")) <= words]
    return max(fitting, key=lambda card: len(card.name), default=None)
