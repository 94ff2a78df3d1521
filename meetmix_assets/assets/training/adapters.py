"""One QLoRA adapter: a model trained on a mixture."""

from collections.abc import Hashable
from pathlib import Path

import polars as pl

from meetmix_assets.assets.splits import training_upstream
from meetmix_assets.assets.step import Built, Job, needs_to_load, step
from meetmix_assets.assets.training.frozen import frozen_adapter
from meetmix_assets.assets.training.same_adapters import copy_same_adapter, is_same_training, training_digest
from meetmix_assets.assets.training.step_losses import copy_step_losses
from meetmix_assets.assets.training.training_run import (
    TRAINING_CHECKS,
    check_training,
    recipe_fields,
    train,
    training_identity,
)
from meetmix_assets.assets.workloads import Sizes, Workload, training_epoch
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.llm.adapter import adapter_digest
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition, damaged
from meetmix_assets.store.placeholders import fetch_weights
from meetmix_assets.study import Mixture
from meetmix_assets.training.recipe import History, Losses

ADAPTER_FOLDER = "adapter"


def checked_adapter_folder(adapter: Output) -> Path:
    """Return the adapter's PEFT folder, after checking that it holds the files that were trained and scored."""
    folder = adapter.folder / ADAPTER_FOLDER
    fetch_weights(folder)
    try:
        if adapter_digest(folder) != adapter.manifest.digests["weights"]:
            raise ValueError("its weights or settings are not those that training wrote")
    except (OSError, ValueError) as error:
        raise damaged(folder, error) from error
    return folder


def adapter_of(job: Job) -> Path | None:
    """Return the checked adapter folder of the job's system, or None for a zero-shot model."""
    if job.system.frozen:
        return frozen_adapter(job)
    return checked_adapter_folder(job.input("adapters", job.key)) if job.system.mixture else None


def _mixture_of(workspace: Workspace, key: str) -> Mixture:
    mixture = workspace.systems[key].mixture
    assert mixture is not None, "only systems with a mixture are partitions of adapters"
    return mixture


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    mixture = _mixture_of(workspace, key)
    return [*training_upstream(workspace.study, mixture), Partition("mixtures", mixture.key)]


def _fingerprint(job: Job) -> Fingerprint:
    mixture = _mixture_of(job.workspace, job.key)
    return recipe_fields(job, job.system.model, mixture) | job.reads("mixtures", [mixture.key], "examples")


def train_or_copy(
    job: Job, draft: Draft, model: str, mixture: Mixture, items: pl.DataFrame, fingerprint: Fingerprint
) -> Built:
    if copied := copy_same_adapter(job, draft, fingerprint):
        return copied
    folder = draft.folder / ADAPTER_FOLDER
    run = train(job, model, mixture, items, folder, draft.scratch)
    copy_step_losses(draft.scratch, draft.folder)
    draft.write("training_runs", [{"system": job.key, **run.summary}])
    losses = _write_losses(job, draft, mixture, run.history, run.best.number)
    return Built(
        digests={"weights": adapter_digest(folder)},
        findings=run.findings,
        metadata={**run.summary, "selected epoch": run.best.number, "dev loss": run.best.dev.pooled, **losses},
    )


def _write_losses(job: Job, draft: Draft, mixture: Mixture, history: History, selected: int) -> dict[str, object]:
    epochs = draft.write(
        "training_epochs",
        (
            {
                "system": job.key,
                "epoch": epoch.number,
                "train_loss": epoch.train.pooled,
                "dev_loss": epoch.dev.pooled,
                "dev_macro_loss": epoch.dev.macro,
                "selected": epoch.number == selected,
            }
            for epoch in history.epochs
        ),
    )
    stages: list[tuple[int, dict[str, float], Losses]] = [(0, {}, history.initial_dev)]
    stages += [(epoch.number, epoch.train.by_domain, epoch.dev) for epoch in history.epochs]
    domains = draft.write(
        "domain_losses",
        (
            {
                "system": job.key,
                "epoch": number,
                "domain": domain,
                "train_loss": train.get(domain),
                "dev_loss": dev.by_domain.get(domain),
                "selected": number == selected,
            }
            for number, train, dev in stages
            for domain in job.study.training_domains_of(mixture.scheme)
        ),
    )
    return {"losses": epochs.drop("system").to_dicts(), "losses by domain": domains.drop("system").to_dicts()}


def _workload(sizes: Sizes, key: str) -> Workload:
    mixture = _mixture_of(sizes.workspace, key)
    domains = sizes.mixture_domains(mixture.key)
    shares = dict(domains["domain", "token_share"].rows())
    return training_epoch(sizes, mixture, float(domains["tokens"].sum()), shares)


def _training(workspace: Workspace, key: str) -> Hashable:
    system = workspace.systems[key]
    return training_identity(workspace.study, system.model, system.mixture)


@step(
    version=1,
    keys=lambda workspace: [key for key, system in workspace.systems.items() if system.mixture],
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks=TRAINING_CHECKS,
    needs=lambda workspace, key: needs_to_load(workspace.study, workspace.systems[key].model),
    workload=_workload,
    preflight=lambda job: check_training(job, job.system.model),
    accepts=is_same_training,
    training=_training,
    training_digest=training_digest,
)
def adapters(job: Job, draft: Draft) -> Built:
    """Trains a QLoRA adapter and keeps its best epoch, with a partition for each model and mixture. A row of
    `training_epochs` is one epoch's losses. An outdated adapter is retrained only if you ask for that, with `meetmix
    run --rebuild` or the job `retrain_outdated_adapters`."""
    mixture = _mixture_of(job.workspace, job.key)
    items = job.input("mixtures", mixture.key).read("mixture_items")
    fingerprint = {"step version": adapters.version, **_fingerprint(job)}
    return train_or_copy(job, draft, job.system.model, mixture, items, fingerprint)
