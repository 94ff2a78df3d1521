"""Trying each model's hardest work briefly, through the study's executor. Only the measured speeds are kept."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine.before_running import problems_before_running
from meetmix_assets.engine.building import Order
from meetmix_assets.engine.forecast.rehearsal.material import gather_material
from meetmix_assets.engine.forecast.rehearsal.speeds import RehearsedSpeed, keep_speed
from meetmix_assets.engine.forecast.rehearsal.trials import Trial, outcome_of, trials_for
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import select_partitions
from meetmix_assets.store.files import locked
from meetmix_assets.store.outputs import Partition


@dataclass(frozen=True)
class TrialResult:
    model: str
    task: str
    problem: str | None = None
    """What failed, and its cure. It is None if the trial passed."""
    tried: str | None = None
    device: str | None = None
    peak_gb: float | None = None
    tokens_per_second: float | None = None
    seconds: float | None = None


def rehearse_study(workspace: Workspace, only: Sequence[str] = ()) -> list[TrialResult]:
    """Return a result for each model and task, and for each other problem that would keep `run` from starting."""
    workspace.require_study_file("rehearse it")
    partitions, planner = select_partitions(workspace, only=only), Planner(workspace, "ask")
    if not (trials := trials_for(workspace, partitions)):
        raise MeetMixError("There is nothing to rehearse, because the study uses no model.")
    problems = problems_before_running(workspace, partitions)
    material = gather_material(
        [planner.job(Partition("corpora", domain)) for domain in workspace.study.domains], partitions
    )
    workspace.folder.create()
    folder = workspace.folder.rehearsal  # A cluster's nodes can reach it here.
    with locked(workspace.folder.lock("rehearsal"), "another rehearsal"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            material.save(folder)
            results = [_run(workspace, trial, folder, f"[{n}/{len(trials)}]") for n, trial in enumerate(trials, 1)]
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    found_in_trials = {result.problem for result in results}
    return results + [TrialResult("", "checks", problem) for problem in problems if problem not in found_in_trials]


def _run(workspace: Workspace, trial: Trial, folder: Path, number: str) -> TrialResult:
    from meetmix_assets.defs.rehearse import execute_without_history

    log.info(f"{number} {trial.model}: {trial.task}")
    started = time.monotonic()
    try:
        execute_without_history(Order(workspace, trial.partition, {}, rehearsal=folder))
        found = outcome_of(trial, folder)
    except MeetMixError as error:
        return TrialResult(trial.model, trial.task, str(error))
    except Exception as error:  # The other trials still run, so that one rehearsal shows every fault.
        log.exception(f"{trial.model}: {trial.task} failed")
        last_line = f"{type(error).__name__}: {error}".strip().splitlines()[-1]
        return TrialResult(trial.model, trial.task, f"An unexpected error, whose traceback is above: {last_line}")
    if found["speed"]:
        keep_speed(workspace, trial.model, trial.partition.asset, RehearsedSpeed(**found["speed"]))
    measured = (found[name] for name in ("what", "device", "peak_gb", "tokens_per_second"))
    return TrialResult(trial.model, trial.task, None, *measured, seconds=time.monotonic() - started)  # type: ignore[misc]
