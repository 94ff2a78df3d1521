"""Keeps the dev losses before training. A new adapter adds zero, so they are the same for every mixture and seed."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version

from meetmix_assets.core.hashing import digest, rows_digest, short
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.training.recipe import Example, Losses, TrainingSettings

_LIBRARIES = ("torch", "transformers", "peft", "bitsandbytes")


def initial_dev_losses(
    folder: StudyFolder,
    source: ModelSource,
    recipe: TrainingSettings,
    dev: Sequence[Example],
    device_and_precision: str,
    measure: Callable[[], Losses],
) -> Losses:
    """Return the losses that an earlier training measured in the same way, or else measure and keep them.

    Workers that start together each measure, because waiting for one another would take as long.
    """
    examples = rows_digest((example.domain, list(example.prompt_ids), list(example.reply_ids)) for example in dev)
    key = [source.identity, asdict(recipe), examples, device_and_precision, list(map(version, _LIBRARIES))]
    file = folder.initial_dev_losses / f"{short(digest(key))}.json"
    if stored := read_checked_json(file):
        return Losses(**stored)
    losses = measure()
    write_checked_json(file, asdict(losses))
    return losses
