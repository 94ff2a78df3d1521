"""Reuses an adapter that would train to the same weights, so renaming a model or reordering a list retrains nothing."""

import shutil
from collections.abc import Container, Iterator

import polars as pl

from meetmix_assets.assets.step import Built, Job
from meetmix_assets.assets.training.step_losses import copy_step_losses
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.progress import log
from meetmix_assets.llm.adapter import adapter_digest
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Outputs, Partition
from meetmix_assets.store.placeholders import fetch_weights
from meetmix_assets.study.searches import FULL_RUN_ASSETS

_TARGET_MODULES = "training.target_modules"
EXAMPLES_FIELD = "examples of mixtures/"
ADAPTER_ASSETS = ("adapters", *FULL_RUN_ASSETS)
"""The assets whose outputs hold an adapter's weights."""


def training_digest(fingerprint: Fingerprint) -> str:
    """Return a digest that ignores the order of the target modules, which peft treats as a set.

    The name of the mixture is ignored too, because two schemes can draw the same examples.
    """
    fields = {EXAMPLES_FIELD if name.startswith(EXAMPLES_FIELD) else name: value for name, value in fingerprint.items()}
    return digest(sorted((fields | {_TARGET_MODULES: sorted(set(fields[_TARGET_MODULES]))}).items()))


def is_same_training(stored: Output, wanted: Fingerprint) -> bool:
    found = stored.manifest.digests.get("training") or training_digest(stored.manifest.fingerprint)
    return found == training_digest(wanted)


def same_trainings(job: Job, assets: Container[str], wanted: Fingerprint) -> Iterator[tuple[Partition, Output]]:
    """Yield the stored outputs of these assets, under any key or in a parent study, that were trained alike."""
    for outputs in (job.workspace.outputs, *map(Outputs, job.workspace.parent_folders)):
        for partition in outputs.stored_partitions():
            for stored in outputs.versions(partition) if partition.asset in assets else ():
                if is_same_training(stored, wanted):
                    yield partition, stored


def copy_same_adapter(job: Job, draft: Draft, wanted: Fingerprint) -> Built | None:
    """Fill the draft from an identically trained adapter under another key, or return None if there is none."""
    for partition, stored in same_trainings(job, ADAPTER_ASSETS, wanted):
        if _has_its_weights(stored):
            log.info(f"{partition} was trained in the same way, so it is copied and nothing is trained.")
            shutil.copytree(stored.folder / "adapter", draft.folder / "adapter")
            copy_step_losses(stored.folder, draft.folder)
            for table in ("training_runs", "training_epochs", "domain_losses"):
                stored.read(table).with_columns(system=pl.lit(job.key)).write_parquet(draft.folder / f"{table}.parquet")
            return Built(stored.manifest.digests, stored.manifest.findings, stored.manifest.metadata)
    return None


def _has_its_weights(stored: Output) -> bool:
    fetch_weights(stored.folder)
    try:
        return adapter_digest(stored.folder / "adapter") == stored.manifest.digests["weights"]
    except OSError:
        return False
