"""Chooses what to rehearse, and runs one trial where the executor has put it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.engine.forecast.rehearsal.material import Material
from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.outputs import Partition

# In the order in which they are tried: an adapter is trained before it is used.
TASKS = {
    "pruned_transcripts": "pruning",
    "adapters": "training",
    "pilots": "training",
    "predictions": "minutes",
    "likelihood_scores": "likelihood",
    "metric_scores": "scoring",
    "judge_scores": "judging",
}
_BERTSCORE = "BERTScore"


@dataclass(frozen=True)
class Trial:
    model: str
    task: str
    partition: Partition
    """A partition that does this work. The trial gets the GPUs that it would get."""


def trials_for(workspace: Workspace, partitions: Iterable[Partition]) -> list[Trial]:
    """Return one trial for each model and task."""
    trials: dict[tuple[str, str], Trial] = {}
    for partition in sorted((p for p in partitions if p.asset in TASKS), key=lambda p: list(TASKS).index(p.asset)):
        if model := _model_of(workspace, partition):
            task = TASKS[partition.asset]
            trials.setdefault((model, task), Trial(model, task, partition))
    return list(trials.values())


def run_trial(job: Job, folder: Path) -> None:
    """Try the hardest work of the job's model and asset. `folder` has the material, and gets the outcome."""
    import torch

    from meetmix_assets.engine.forecast.rehearsal import calls
    from meetmix_assets.engine.forecast.rehearsal.measuring import device_name, watching_memory
    from meetmix_assets.engine.forecast.rehearsal.training import rehearse_training

    rehearse = {
        "pruning": calls.rehearse_pruning,
        "training": rehearse_training,
        "minutes": calls.rehearse_minutes,
        "likelihood": calls.rehearse_likelihood,
        "scoring": calls.rehearse_bertscore,
        "judging": calls.rehearse_judging,
    }[TASKS[job.asset]]
    partition = Partition(job.asset, job.key)
    name, is_served = (
        str(_model_of(job.workspace, partition)),
        STEPS[job.asset].needs(job.workspace, job.key).gpus is None,
    )
    models_folder = folder / f"model {name}"
    models_folder.mkdir(exist_ok=True)
    on_gpu = not is_served and torch.cuda.is_available()
    with explaining_exhaustion(job.workspace.folder.root), watching_memory(on_gpu) as readings:
        tried = rehearse(job, name, Material.load(folder), models_folder)
    where = (
        {"device": "its server", "peak_gb": None} if is_served else {"device": device_name(), "peak_gb": max(readings)}
    )
    write_json(_outcome_file(folder, partition), asdict(tried) | where)


def outcome_of(trial: Trial, folder: Path) -> dict[str, Any]:
    return dict(read_json(_outcome_file(folder, trial.partition)))


def _outcome_file(folder: Path, partition: Partition) -> Path:
    return folder / f"{partition.asset}.{partition.key}.json"


def _model_of(workspace: Workspace, partition: Partition) -> str | None:
    needs = STEPS[partition.asset].needs(workspace, partition.key)
    return needs.model or (_BERTSCORE if partition.asset == "metric_scores" and needs.gpus is not None else None)
