"""Reuses an adapter that would train to the same weights, so renaming a model or reordering a list retrains nothing."""

import shutil

import polars as pl

from meetmix_assets.assets.step import Built, Job, differing_fields
from meetmix_assets.core.progress import log
from meetmix_assets.store.outputs import Draft, Fingerprint, Output

_TARGET_MODULES = "training.target_modules"


def is_same_training(stored: Output, wanted: Fingerprint) -> bool:
    """Return whether the fingerprints match, ignoring the order of the target modules, which peft treats as a set."""
    if not differing_fields(stored, wanted) <= {_TARGET_MODULES}:
        return False
    return set(stored.manifest.fingerprint[_TARGET_MODULES]) == set(wanted[_TARGET_MODULES])


def copy_same_adapter(job: Job, draft: Draft, wanted: Fingerprint) -> Built | None:
    """Fill the draft from an identically trained adapter under another key, or return None if there is none."""
    outputs = job.workspace.outputs
    others = (partition for partition in outputs.stored_partitions() if partition.asset == job.asset)
    for partition in others:
        for stored in outputs.versions(partition):
            if is_same_training(stored, wanted) and _has_its_weights(stored):
                log.info(f"{partition} was trained in the same way, so it is copied and nothing is trained.")
                shutil.copytree(stored.folder / "adapter", draft.folder / "adapter")
                for file in stored.table_files():
                    stored.read(file.stem).with_columns(system=pl.lit(job.key)).write_parquet(draft.folder / file.name)
                return Built(stored.manifest.digests, stored.manifest.findings, stored.manifest.metadata)
    return None


def _has_its_weights(stored: Output) -> bool:
    from meetmix_assets.llm.adapter import adapter_digest

    try:
        return adapter_digest(stored.folder / "adapter") == stored.manifest.digests["weights"]
    except OSError:
        return False
