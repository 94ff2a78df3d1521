"""The peak memory of one QLoRA training, from the model's shape. docs/performance.md checks it."""

from dataclasses import dataclass

from meetmix_assets.engine.forecast.hardware import GpuType
from meetmix_assets.engine.forecast.model_shapes import ModelShape
from meetmix_assets.study.training import Training
from meetmix_assets.training.recipe import BYTES_PER_LOGIT, MOST_LOGITS, MOST_SPARE_BYTES_ON_A_CPU

_RUNTIME_BYTES = 1e9
"""Python with torch and transformers, or CUDA's context and kernels."""
_FRAGMENTED_SHARE = 1 / 6
"""On a CPU, malloc does not reuse all that a checkpointed layer frees. This share was fitted at 2,048 tokens."""
_BYTES_IN_4_BITS = 0.53
_BYTES_PER_SCORE = 6
"""Without a fused kernel, a layer keeps its attention scores in 32 bits, and about half as much beside them."""
# A LoRA weight has its gradient and the best epoch's copy in 32 bits, and two moments in the optimiser.
_BYTES_PER_LORA_WEIGHT = {"adamw_torch": 20, "adamw_8bit": 14, "paged_adamw_8bit": 14}


@dataclass(frozen=True)
class TrainingMemory:
    least_gb: float
    """What the longest example needs. Training fails on a card that has less."""
    peak_gb: float
    """The same, with the spare memory that training uses to go faster."""


def training_memory(
    shape: ModelShape, training: Training, tokens: int, reply: int, gpu: GpuType | None
) -> TrainingMemory:
    """`tokens` is the length of the longest example, and `reply` that of the longest minutes."""
    dtype = training.bnb_4bit_compute_dtype
    is_16_bit = dtype == "bfloat16" or (dtype == "auto" and gpu and gpu.has_bfloat16)
    size, rows = 2 if is_16_bit else 4, training.per_device_train_batch_size
    embeddings = max(0, shape.billions * 1e9 - shape.linear_weights)
    weights = shape.linear_weights * _BYTES_IN_4_BITS + embeddings * size
    lora = shape.lora_weights(training.r) * _BYTES_PER_LORA_WEIGHT[training.optim]
    logits = BYTES_PER_LOGIT * min(rows * reply * shape.vocabulary, MOST_LOGITS)
    fixed = _RUNTIME_BYTES + weights + lora + logits

    # For its backward pass, a layer keeps the input and the dropout mask of its seven projections, the inputs of its
    # two norms, attention's inputs and output, and three tensors inside the MLP. In float32 on a GPU, the keys and
    # values are repeated for each query head (llm/attention.py).
    key_width = shape.attention_width if gpu and not is_16_bit else shape.key_width
    widths = 12 * shape.width + 4 * shape.attention_width + 2 * key_width + 5 * shape.mlp_width
    one_layer = rows * tokens * widths * size
    if not shape.has_fused_attention or (is_16_bit and gpu and not gpu.has_bfloat16):
        one_layer += rows * shape.attention_width // shape.head_width * tokens**2 * _BYTES_PER_SCORE
    all_kept = shape.layers * one_layer
    # With checkpointing, each layer keeps only its input, and one layer at a time has its tensors and their gradients.
    checkpointed = shape.layers * rows * tokens * shape.width * size + 2 * one_layer
    if gpu is None:
        checkpointed += round(_FRAGMENTED_SHARE * all_kept)
    least = checkpointed if training.gradient_checkpointing else all_kept

    # These are the choices that training/spare_memory.py makes.
    free = gpu.memory_gb * 1e9 - _RUNTIME_BYTES - weights if gpu else float("inf")
    spare = training.spare_memory and min(training.spare_memory * free, free if gpu else MOST_SPARE_BYTES_ON_A_CPU)
    unpacked = shape.linear_weights * size if shape.linear_weights * size <= spare / 2 else 0
    activations = all_kept if all_kept + logits <= spare - unpacked else least
    return TrainingMemory((fixed + least) / 1e9, (fixed + unpacked + activations) / 1e9)


def memory_verdict(model: str, memory: TrainingMemory, gpu: GpuType | None) -> str:
    """Say how much memory the training needs, and whether it fits the card."""
    if gpu is None:
        return f"Training {model} takes about {memory.peak_gb:.1f} GB of memory."
    needs = f"Training {model} needs about {memory.least_gb:.0f} GB"
    if memory.least_gb <= gpu.memory_gb:
        return f"{needs}, which fits the {gpu.memory_gb:g} GB of the GPU {gpu.name}. It may use {memory.peak_gb:.0f}."
    return (
        f"{needs}, which does not fit the {gpu.memory_gb:g} GB of the GPU {gpu.name}. Lower tokens.window or the batch "
        "size, turn gradient_checkpointing on, or choose a larger card."
    )
