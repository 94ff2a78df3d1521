"""One QLoRA run, from a base model to the adapter of its best epoch."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bitsandbytes
import torch
from peft import LoraConfig, get_peft_model, set_peft_model_state_dict
from transformers import get_scheduler

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import seed_from, shuffled
from meetmix_assets.core.progress import Progress, log
from meetmix_assets.core.time_limit import time_is_nearly_up
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.models import dtype_name
from meetmix_assets.training.base_model import load_base_model
from meetmix_assets.training.checkpoint import RunState, adapter_weights, is_whole, restore_checkpoint, save_checkpoint
from meetmix_assets.training.cpu_lora import streamline_lora
from meetmix_assets.training.loss import accumulate_gradients, example_losses, passes_over
from meetmix_assets.training.packing import enable_packing
from meetmix_assets.training.recipe import Epoch, Example, History, Losses, TrainingSettings
from meetmix_assets.training.spare_memory import use_spare_memory
from meetmix_assets.training.targets import peft_targets

SECONDS_BETWEEN_CHECKPOINTS = 300


@dataclass(frozen=True)
class TrainedAdapter:
    history: History
    steps_per_epoch: int
    trainable_parameters: int
    device: str
    precision: str
    seconds: float


def train_adapter(
    source: ModelSource,
    train: Sequence[Example],
    dev: Sequence[Example],
    recipe: TrainingSettings,
    seed: int,
    *,
    adapter_folder: Path,
    checkpoint: Path,
    shuffle: bool = True,
    on_step: Callable[[int, float], None] = lambda _number, _loss: None,
    initial_dev_losses: Callable[[str, Callable[[], Losses]], Losses] = lambda _setup, measure: measure(),
) -> TrainedAdapter:
    """Train an adapter and write it to `adapter_folder` in PEFT's format. Resume from `checkpoint` if it exists.

    `initial_dev_losses` gets the device and precision, and may return stored losses in place of measuring them.
    """
    model = build_model(source, recipe, seed)
    device = torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else "cpu"
    precision = f"{recipe.bnb_4bit_quant_type}+{dtype_name(model.dtype)}"
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    steps_per_epoch = math.ceil(len(train) / recipe.examples_per_step)
    optimiser = build_optimiser(parameters, recipe)
    schedule = build_schedule(optimiser, recipe, steps_per_epoch * recipe.num_train_epochs)

    if is_whole(checkpoint):
        state = restore_checkpoint(checkpoint, model, optimiser, schedule)
        log.info(f"resuming after {len(state.history.epochs)} epochs and {len(state.epoch_losses)} examples")
    else:
        state = RunState(History(initial_dev_losses(f"{device} {precision}", partial(dev_losses, model, dev, recipe))))
        log.info(f"dev loss before training: {state.history.initial_dev.pooled:.4f}")
    last_saved = time.monotonic()

    def save() -> None:
        nonlocal last_saved
        state.seconds += time.monotonic() - last_saved
        save_checkpoint(checkpoint, state, model, optimiser, schedule)
        last_saved = time.monotonic()

    while not state.history.is_finished(recipe):
        number = len(state.history.epochs) + 1
        order = epoch_order(train, seed, number) if shuffle else list(train)
        remaining = order[len(state.epoch_losses) :]
        progress = Progress(f"epoch {number}", sum(example.tokens for example in remaining), "tokens")
        model.train()
        for start in range(0, len(remaining), recipe.examples_per_step):
            step = remaining[start : start + recipe.examples_per_step]
            # Seeded per step, so that a resumed run draws the same dropout masks.
            torch.manual_seed(seed_from(seed, number, len(state.epoch_losses)))
            losses = accumulate_gradients(model, step, recipe)
            apply_gradients(parameters, optimiser, schedule, recipe)
            state.epoch_losses += losses
            steps = (number - 1) * steps_per_epoch + math.ceil(len(state.epoch_losses) / recipe.examples_per_step)
            on_step(steps, Losses.of(step, losses, recipe).pooled)
            progress.advance(sum(e.tokens for e in step), f", loss {sum(losses) / len(losses):.3f}")
            if time.monotonic() - last_saved >= SECONDS_BETWEEN_CHECKPOINTS or time_is_nearly_up.is_set():
                save()

        epoch = Epoch(number, Losses.of(order, state.epoch_losses, recipe), dev_losses(model, dev, recipe))
        log.info(f"epoch {number}: train loss {epoch.train.pooled:.4f}, dev loss {epoch.dev.pooled:.4f}")
        state.history = History(state.history.initial_dev, (*state.history.epochs, epoch))
        state.epoch_losses = []
        if state.history.best(recipe) is epoch:
            state.best_weights = adapter_weights(model)
        save()

    set_peft_model_state_dict(model, state.best_weights)
    model.save_pretrained(adapter_folder, save_embedding_layers=False)
    return TrainedAdapter(
        history=state.history,
        steps_per_epoch=steps_per_epoch,
        trainable_parameters=sum(parameter.numel() for parameter in parameters),
        device=device,
        precision=precision,
        seconds=state.seconds,
    )


def build_model(source: ModelSource, recipe: TrainingSettings, seed: int) -> Any:
    base = load_base_model(source, recipe)
    targets = peft_targets(base, recipe.target_modules, source.location)
    if recipe.packing:
        enable_packing(base, source.location)
    if recipe.gradient_checkpointing:
        # Its new name is not in every version of transformers that is supported.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            base.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.r,
        lora_alpha=recipe.lora_alpha,
        lora_dropout=recipe.lora_dropout,
        target_modules=targets,
    )
    torch.manual_seed(seed)
    model = get_peft_model(base, config, revision=None if source.is_folder else source.revision)
    # peft keeps these in a set, whose order in the saved file would differ from one process to the next.
    model.peft_config["default"].target_modules = targets
    if model.device.type == "cpu":
        streamline_lora(model)
    use_spare_memory(model, recipe)
    return model


def build_optimiser(parameters: list[torch.nn.Parameter], recipe: TrainingSettings) -> Any:
    if recipe.optim == "adamw_torch":
        # A GPU updates many weights in one call by default, and a CPU only if it is asked to.
        kind: Any = partial(torch.optim.AdamW, fused=parameters[0].is_cpu or None)
    elif recipe.optim == "paged_adamw_8bit" and parameters[0].is_cuda:
        kind = bitsandbytes.optim.PagedAdamW8bit
    else:  # Paging only moves state off a GPU, so the result is the same without it.
        kind = bitsandbytes.optim.AdamW8bit
    return kind(parameters, lr=recipe.learning_rate, weight_decay=recipe.weight_decay)


def build_schedule(optimiser: Any, recipe: TrainingSettings, steps: int) -> Any:
    # Warm-up starts at a learning rate of zero, so a run that was all warm-up might never change the weights.
    warmup = min(math.ceil(recipe.warmup_ratio * steps), steps - 1)
    return get_scheduler(recipe.lr_scheduler_type, optimiser, num_warmup_steps=warmup, num_training_steps=steps)


def apply_gradients(
    parameters: list[torch.nn.Parameter], optimiser: Any, schedule: Any, recipe: TrainingSettings
) -> None:
    _require_finite(float(torch.nn.utils.clip_grad_norm_(parameters, recipe.max_grad_norm)), "gradient")
    optimiser.step()
    schedule.step()
    optimiser.zero_grad()


def epoch_order(train: Sequence[Example], seed: int, epoch: int) -> list[Example]:
    """Return an epoch's examples in order. The first epoch keeps the mixture's order, which is already shuffled."""
    positions = range(len(train)) if epoch == 1 else shuffled(range(len(train)), "epoch", seed, epoch)
    return [train[position] for position in positions]


def dev_losses(model: Any, dev: Sequence[Example], recipe: TrainingSettings) -> Losses:
    model.eval()
    progress = Progress("dev loss", len(dev), "meetings")
    losses: dict[int, float] = {}
    with torch.no_grad():
        for positions in passes_over(dev, recipe):
            batch = [dev[position] for position in positions]
            losses.update(zip(positions, example_losses(model, batch, recipe.packing).tolist(), strict=True))
            progress.advance(len(batch))
    _require_finite(sum(losses.values()), "dev loss")
    return Losses.of(dev, (losses[position] for position in range(len(dev))), recipe)


def _require_finite(value: float, what: str) -> None:
    if not math.isfinite(value):
        raise MeetMixError(f"Training diverged: the {what} is {value}. Lower training.learning_rate.")
