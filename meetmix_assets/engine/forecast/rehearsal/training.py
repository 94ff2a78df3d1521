"""The rehearsal of training: steps on the hardest examples, a checkpoint, and an adapter to generate with."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.training_run import encode, training_window
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.engine.forecast.rehearsal.material import Material, MeetingTexts, spread_over
from meetmix_assets.engine.forecast.rehearsal.measuring import Tried, device_name, timed
from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed
from meetmix_assets.training.checkpoint import RunState, restore_checkpoint, save_checkpoint
from meetmix_assets.training.loss import accumulate_gradients, in_batches
from meetmix_assets.training.qlora import apply_gradients, build_model, build_optimiser, build_schedule, dev_losses
from meetmix_assets.training.recipe import Example, History, TrainingSettings

# A few steps must change the model enough for vLLM's check that an adapter is applied.
_LEAST_LEARNING_RATE = 1e-3
# Examples of one length can differ twofold in speed, with the length of their minutes, so one step is too few to time.
_SECONDS_OF_TIMED_STEPS = 60


def rehearse_training(job: Job, name: str, material: Material, folder: Path) -> Tried:
    """Leave the adapter in `folder`. The hardest examples come first, which also warms up what is timed next."""
    window, recipe = training_window(job, name), TrainingSettings(**job.study.training_of(name).model_dump())
    rate = max(recipe.learning_rate, _LEAST_LEARNING_RATE)
    recipe = replace(recipe, learning_rate=rate, lr_scheduler_type="constant")

    def examples(pairs: list[MeetingTexts]) -> list[Example]:
        if found := encode(
            window, (("", str(n), transcript, minutes) for n, (transcript, minutes) in enumerate(pairs))
        )[0]:
            return found
        raise MeetMixError("The minutes leave no room for a transcript in tokens.window. Raise it.")

    hardest = examples(material.hardest_to_train)
    per_step = 8 if torch.cuda.is_available() else 3
    all_typical = examples(material.typical_to_train)
    typical = spread_over(all_typical, per_step)
    others = [example for example in all_typical if example not in typical]
    source = job.model(name)
    model, load_seconds = timed(lambda: build_model(source, recipe, seed=0).train())
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = build_optimiser(parameters, recipe)
    schedule: Any = build_schedule(optimiser, recipe, steps=2)

    accumulate_gradients(model, [e for e in hardest for _ in range(recipe.per_device_train_batch_size)], recipe)
    apply_gradients(parameters, optimiser, schedule, recipe)
    losses, dev_seconds = timed(lambda: dev_losses(model, typical, recipe))
    checkpoint = folder / "checkpoint.pt"
    save_checkpoint(checkpoint, RunState(History(losses)), model, optimiser, schedule)
    restore_checkpoint(checkpoint, model, optimiser, schedule)
    tokens_per_second, update_seconds = time_steps(
        [typical, *in_batches([others[n] for n in shuffled(range(len(others)), "rehearsal")], per_step)],
        lambda step: accumulate_gradients(model.train(), step, recipe),
        lambda: apply_gradients(parameters, optimiser, schedule, recipe),
    )
    model.save_pretrained(folder / "adapter", save_embedding_layers=False)

    dev_tokens_per_second = sum(example.tokens for example in typical) / dev_seconds
    speed = RehearsedSpeed(device_name(), tokens_per_second, load_seconds, dev_tokens_per_second, update_seconds)
    what = f"a step on {max(example.tokens for example in hardest):,} tokens, a checkpoint, and an adapter saved"
    return Tried(what, speed.tokens_per_second, speed)


def time_steps(
    steps: Sequence[Sequence[Example]], accumulate: Callable[[Sequence[Example]], object], update: Callable[[], None]
) -> tuple[float, float]:
    """Take steps until their time is up. Return the tokens a second of the gradients, and the seconds of an update."""
    tokens, seconds, updates = 0, 0.0, []
    for step in steps:
        tokens += sum(example.tokens for example in step)
        seconds += timed(partial(accumulate, step))[1]
        updates.append(timed(update)[1])
        if seconds + sum(updates) >= _SECONDS_OF_TIMED_STEPS:
            break
    return tokens / seconds, fmean(updates)
