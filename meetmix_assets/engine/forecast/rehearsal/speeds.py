"""The speeds that a rehearsal measured, kept in the study's cache for `plan`."""

from dataclasses import asdict, dataclass
from pathlib import Path

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.store.files import read_derived_json, write_json

_FORMAT = 2


@dataclass(frozen=True)
class RehearsedSpeed:
    device: str
    tokens_per_second: float
    load_seconds: float


def keep_speed(workspace: Workspace, model: str, asset: str, speed: RehearsedSpeed) -> None:
    file = _file(workspace, model, asset)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_json(file, asdict(speed))


def rehearsed_speed(workspace: Workspace, model: str, asset: str) -> RehearsedSpeed | None:
    """Return the speed of the model's last rehearsal, unless a setting that affects it has changed since."""
    stored = read_derived_json(_file(workspace, model, asset))
    return RehearsedSpeed(**stored) if stored else None


def _file(workspace: Workspace, model: str, asset: str) -> Path:
    study, settings = workspace.study, workspace.study.models[model]
    if STEPS[asset].training:
        no_effect = {"num_train_epochs", "early_stopping_patience", "learning_rate", "gradient_accumulation_steps"}
        work = ["training", study.tokens.window, study.training_of(model).model_dump(exclude=no_effect)]
    else:
        work = [asset, study.generation_window(model), settings.engine, settings.gpus, study.generation.model_dump()]
    where = study.executor.model_dump(include={"kind", "partition", "gpu_type", "constraint"})
    return workspace.folder.cache / "speeds" / f"{short(digest([_FORMAT, settings.id, work, where]))}.json"
