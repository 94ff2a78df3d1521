"""Reuses an adapter that would train to the same weights, so renaming a model or reordering a list retrains nothing."""

import shutil
from collections.abc import Iterator

import polars as pl

from meetmix_assets.assets.step import Built, Job, differing_fields
from meetmix_assets.core.progress import log
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition

_TARGET_MODULES = "training.target_modules"
EXAMPLES_FIELD = "examples of mixtures/"


def is_same_training(stored: Output, wanted: Fingerprint) -> bool:
    """Return whether the fingerprints match, ignoring the order of the target modules, which peft treats as a set.

    The name of the mixture is ignored too, because two schemes can draw the same examples.
    """
    differing, fields = differing_fields(stored, wanted), stored.manifest.fingerprint
    of_examples = {name for name in differing if name.startswith(EXAMPLES_FIELD)}
    if not differing - of_examples <= {_TARGET_MODULES}:
        return False
    if {fields[name] for name in of_examples & fields.keys()} != {wanted[name] for name in of_examples & wanted.keys()}:
        return False
    return set(fields[_TARGET_MODULES]) == set(wanted[_TARGET_MODULES])


def same_trainings(job: Job, wanted: Fingerprint) -> Iterator[tuple[Partition, Output]]:
    """Yield the stored outputs of the job's asset, under any key, that were trained as `wanted` says."""
    outputs = job.workspace.outputs
    for partition in outputs.stored_partitions():
        for stored in outputs.versions(partition) if partition.asset == job.asset else ():
            if is_same_training(stored, wanted):
                yield partition, stored


def copy_same_adapter(job: Job, draft: Draft, wanted: Fingerprint) -> Built | None:
    """Fill the draft from an identically trained adapter under another key, or return None if there is none."""
    for partition, stored in same_trainings(job, wanted):
        if _has_its_weights(stored):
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
