"""The section [training]. Its defaults are the paper's Table 16, under the names that transformers and peft use."""

from typing import Annotated, Literal

from pydantic import Field

from meetmix_assets.study.values import Count, Number, Section


class Training(Section):
    bnb_4bit_quant_type: Literal["nf4", "fp4"] = "nf4"
    """How the base model's weights are stored in 4 bits."""
    bnb_4bit_use_double_quant: bool = True
    """Whether the quantisation's constants are quantised too."""
    bnb_4bit_compute_dtype: Literal["auto", "bfloat16", "float32"] = "auto"
    """With auto, bfloat16 on a GPU that has it or a CPU with AVX512-BF16, and float32 elsewhere."""
    r: Count = 32
    """The adapter's rank."""
    lora_alpha: Count = 16
    """The adapter's output is scaled by `lora_alpha / r`."""
    lora_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of the adapter's inputs that are dropped in training."""
    target_modules: list[str] = Field(
        default=["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"], min_length=1
    )
    """The layers of the language model that get an adapter, or "all-linear". A vision tower never gets one."""
    optim: Literal["paged_adamw_8bit", "adamw_8bit", "adamw_torch"] = "paged_adamw_8bit"
    """The optimiser."""
    learning_rate: Annotated[float, Field(gt=0)] = 1e-4
    """The highest learning rate, which is reached after the warm-up."""
    lr_scheduler_type: Literal["cosine", "linear", "constant", "constant_with_warmup"] = "cosine"
    """How the learning rate changes after the warm-up."""
    warmup_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.03
    """The share of steps over which the learning rate rises."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    """AdamW's decay of the adapter's weights."""
    max_grad_norm: Annotated[float, Field(gt=0)] = 0.3
    """Gradients are clipped to this norm."""
    per_device_train_batch_size: Count = 1
    """The examples in one forward pass."""
    gradient_accumulation_steps: Count = 16
    """The forward passes in one optimiser step."""
    num_train_epochs: Count = 5
    """The most passes over the mixture. The best epoch's adapter is kept."""
    early_stopping_patience: Count = 2
    """Training stops after this many epochs without a better dev loss."""
    loss_mean: Literal["examples", "tokens"] = "examples"
    """Whether each example or each token of the minutes has the same weight in a step."""
    select_on: Literal["pooled", "macro"] = "pooled"
    """How the best epoch is chosen: by the dev loss over all meetings (`pooled`), or by the mean of the domains' dev
    losses (`macro`)."""
    gradient_checkpointing: bool = True
    """Whether to recompute activations for sequences that would not fit in memory otherwise."""
    spare_memory: Annotated[Number, Field(ge=0, le=0.9)] = 0.4
    """The share of free memory that training may use to go faster, by keeping the 4-bit weights unpacked and skipping
    gradient checkpointing. On a CPU it uses at most 4 GB. Neither this key nor `gradient_checkpointing` changes the
    adapter."""
    packing: bool = False
    """Whether several short examples are packed into one sequence. The model needs full attention in every layer, and
    the gain in speed has not been measured. Packing changes the dropout masks, so it outdates the adapters."""
