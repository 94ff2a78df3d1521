"""The loss at each optimiser step, in a file that grows while a training runs and is then kept with its adapter."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

STEP_LOSSES = "step_losses.jsonl"


class StepLoss(NamedTuple):
    step: int
    """From 1, over all epochs."""
    loss: float
    time: float


def record_step_loss(folder: Path, step: int, loss: float) -> None:
    with (folder / STEP_LOSSES).open("a") as file:
        # The line break comes first, to end a line that a killed training left unfinished.
        file.write("\n" + json.dumps(StepLoss(step, loss, time.time())._asdict()))


def read_step_losses(folder: Path) -> list[StepLoss]:
    """A resumed training repeats the steps since its checkpoint, and the last of each is returned."""
    by_step = {}
    with suppress(FileNotFoundError):
        for line in (folder / STEP_LOSSES).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                found = StepLoss(**json.loads(line))
                by_step[found.step] = found
    return sorted(by_step.values())


def copy_step_losses(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # Earlier releases recorded none.
        shutil.copy(source / STEP_LOSSES, target)
