"""Saves and restores everything that a killed training run needs to resume as if it had not stopped."""

import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model_state_dict, set_peft_model_state_dict

from meetmix_assets.core.progress import log
from meetmix_assets.training.recipe import Epoch, History, Losses


@dataclass
class RunState:
    history: History
    epoch_losses: list[float] = field(default_factory=list)
    """The loss of each example that the unfinished epoch has trained on so far."""
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    seconds: float = 0.0


def adapter_weights(model: Any) -> dict[str, torch.Tensor]:
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in weights.items()}


def save_checkpoint(file: Path, state: RunState, model: Any, optimiser: Any, schedule: Any) -> None:
    saved = {
        "state": asdict(state),
        "weights": adapter_weights(model),
        "optimiser": optimiser.state_dict(),
        "schedule": schedule.state_dict(),
    }
    unfinished = file.with_suffix(".part")
    try:
        with unfinished.open("wb") as stream:
            torch.save(saved, stream)
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)  # If the disk is full, this frees the space to record the failure.


def is_whole(file: Path) -> bool:
    """Return whether the checkpoint exists and its checksums match. torch writes them but does not check them."""
    if not file.exists():
        return False
    with suppress(zipfile.BadZipFile, EOFError, ValueError), zipfile.ZipFile(file) as archive:
        if archive.testzip() is None:
            return True
    log.warning(f"{file} is damaged, so this training starts again from the beginning.")
    return False


def restore_checkpoint(file: Path, model: Any, optimiser: Any, schedule: Any) -> RunState:
    # Earlier releases pickled these classes, so they must keep their names and modules.
    with torch.serialization.safe_globals([RunState, History, Epoch, Losses]):
        saved = torch.load(file, map_location="cpu", weights_only=True)
    set_peft_model_state_dict(model, saved["weights"])
    optimiser.load_state_dict(saved["optimiser"])
    if getattr(optimiser, "is_paged", False):
        _page_again(optimiser)
    schedule.load_state_dict(saved["schedule"])
    return saved["state"] if isinstance(saved["state"], RunState) else _run_state(**saved["state"])


def _run_state(history: dict[str, Any], **others: Any) -> RunState:
    epochs = (Epoch(epoch["number"], Losses(**epoch["train"]), Losses(**epoch["dev"])) for epoch in history["epochs"])
    return RunState(History(Losses(**history["initial_dev"]), tuple(epochs)), **others)


def _page_again(optimiser: Any) -> None:
    """bitsandbytes loads the moments into ordinary memory, which cannot be moved off a full GPU."""
    for parameter, state in optimiser.state.items():
        for moment in ("state1", "state2"):
            state[moment] = optimiser.get_state_buffer(parameter, dtype=state[moment].dtype).copy_(state[moment])
