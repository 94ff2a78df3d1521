"""Brings a study's MLflow runs up to date with its folder. Only `sender.py` may import this, with telemetry off.

The server says what it already has, so nothing is lost while it is down, and any machine can continue a run.
"""

import math
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException, RestException

from meetmix_assets.assets.answers.comparing import estimates, score_partitions, system_of
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.step_losses import read_step_losses
from meetmix_assets.assets.validation.probing import judge_cautions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import DIGEST_PREFIX
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.files import locked_if_free
from meetmix_assets.store.outputs import Fingerprint, Output, Partition, version_name
from meetmix_assets.study.grid import budget_name

_ADAPTER_TAG, _STEPS_TAG = "meetmix.adapter", "meetmix.steps"


def send_adapters(workspace: Workspace) -> None:
    client, name = MlflowClient(workspace.study.tracking.mlflow), workspace.study.name
    found = client.get_experiment_by_name(name)
    experiment = found.experiment_id if found else client.create_experiment(name)
    runs = {run.data.tags.get(_ADAPTER_TAG): run for run in _runs_in(client, experiment)}
    planner, outputs = Planner(workspace), workspace.outputs
    for partition in (Partition("adapters", key) for key, system in workspace.systems.items() if system.mixture):
        if not (fingerprint := planner.state(partition).fingerprint):
            continue
        version, adapter = version_name(fingerprint), planner.current(partition)
        unfinished = (scratch for scratch in outputs.scratch_folders(partition) if scratch.name == version)
        if not (folder := adapter.folder if adapter else next(unfinished, None)):
            continue
        tags = {_ADAPTER_TAG: f"{partition.key}/{version}"}
        began = _ended_at(adapter) - int(adapter.manifest.seconds * 1000) if adapter else None
        run = runs.get(tags[_ADAPTER_TAG]) or client.create_run(experiment, began, tags, partition.key)
        if run.info.lifecycle_stage == "active":
            _update(client, run, planner.job(partition), fingerprint, folder, adapter)


def problem_of(error: Exception) -> str:
    """The error's own words are left out, because a server or a proxy can repeat the credentials in them."""
    if not isinstance(error, MlflowException):
        return f"sending to it failed with {type(error).__name__}"
    if error.error_code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"):
        return "it refuses the credentials in MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and _PASSWORD"
    if isinstance(error, RestException):
        return f"it answers {error.error_code}. Check that the study's experiment is not deleted"
    return "the address in tracking.mlflow does not answer as an MLflow server"


def _runs_in(client: MlflowClient, experiment: str) -> Iterator[Run]:
    """Those that the user has deleted are included, so that they are not made again."""
    page = client.search_runs([experiment], run_view_type=ViewType.ALL)
    yield from page
    while page.token:
        yield from (page := client.search_runs([experiment], run_view_type=ViewType.ALL, page_token=page.token))


def _update(
    client: MlflowClient, run: Run, job: Job, fingerprint: Fingerprint, folder: Path, adapter: Output | None
) -> None:
    run_id, sent = run.info.run_id, run.data
    if settings := [Param(*setting) for setting in _settings(job, fingerprint) if setting[0] not in sent.params]:
        client.log_batch(run_id, params=settings)
    if steps := [found for found in read_step_losses(folder) if found.step > int(sent.tags.get(_STEPS_TAG, 0))]:
        client.log_batch(run_id, [Metric("train_loss", s.loss, int(s.time * 1000), s.step) for s in steps])
        client.set_tag(run_id, _STEPS_TAG, steps[-1].step)
    if adapter is None:
        with locked_if_free(job.workspace.outputs.draft_lock_of(Partition(job.asset, job.key))) as has_stopped:
            status = "KILLED" if has_stopped else "RUNNING"
        if status != run.info.status:
            client.update_run(run_id, status)
        return
    if run.info.status != "FINISHED":
        ended = _ended_at(adapter)
        client.log_batch(run_id, [Metric("dev_loss", loss, ended, step) for step, loss in _dev_losses(adapter)])
        client.set_terminated(run_id, end_time=ended)
    now = int(time.time() * 1000)
    changed = ((name, s) for name, s in _scores(job) if not math.isclose(s, sent.metrics.get(name, math.nan)))
    if scores := [Metric(name, score, now, 0) for name, score in changed]:
        client.log_batch(run_id, scores)


def _ended_at(adapter: Output) -> int:
    """MLflow's times are in milliseconds."""
    return int(datetime.fromisoformat(adapter.manifest.built_at).timestamp() * 1000)


def _settings(job: Job, fingerprint: Fingerprint) -> Iterator[tuple[str, str]]:
    system = job.system
    budget = system.budget_tokens or budget_name(system.scheme, None) or None
    of_grid = {"scheme": system.scheme, "budget_tokens": budget, "condition": system.condition}
    for name, value in (fingerprint | of_grid).items():
        if name == "model" or not str(value).startswith(DIGEST_PREFIX):
            yield name, str(value)


def _dev_losses(adapter: Output) -> list[tuple[int, float]]:
    steps, initial = adapter.read("training_runs", "optimiser_steps", "initial_dev_loss").row(0)
    epochs = adapter.read("training_epochs", "epoch", "dev_loss").rows()
    return [(0, initial), *((epoch * steps // len(epochs), loss) for epoch, loss in epochs)]


def _scores(job: Job) -> Iterator[tuple[str, float]]:
    """MLflow has no place for a caution, so the scores of a judge that failed its probes are left out."""
    means = estimates(job, (p for p in score_partitions(job.workspace) if system_of(p) == job.key))
    unreliable = judge_cautions(job.workspace, job.inputs)[0]
    for metric, domain, score in means["metric", "domain", "score"].drop_nulls().rows():
        if metric not in unreliable:
            yield f"{metric}/{domain}", score
