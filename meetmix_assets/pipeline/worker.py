"""The one way that a partition gets built, whoever asks for it."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version

from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.results import refresh_database
from meetmix_assets.pipeline.steps import STEPS
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log
from meetmix_assets.store.files import locked
from meetmix_assets.store.outputs import Fingerprint, Manifest, Output, Partition

_RECORDED_LIBRARIES = ("meetmix", "torch", "transformers", "tokenizers", "peft", "bitsandbytes", "rouge-score-rs")


@dataclass(frozen=True)
class Outcome:
    output: Output
    reused: bool


def materialize(workspace: Workspace, partition: Partition, rebuild: bool = False) -> Outcome:
    """Reuses the output that matches the study, or builds it. Either way the database then shows it."""
    step, outputs = STEPS[partition.asset], workspace.outputs
    workspace.folder.create()
    with locked(outputs.lock_of(partition), f"another process that is building {partition}"):
        if step.prepare and Planner(workspace).state(partition).status != "current":
            step.prepare(workspace, partition.key)
        planner = Planner(workspace, may_pin=True)
        for upstream in step.upstream(workspace, partition.key):
            planner.output(upstream)
        fingerprint = planner.fingerprint(partition)
        stored = outputs.find(partition, fingerprint)
        if step.needs_rebuild_flag and not rebuild and (state := planner.state(partition)).status == "outdated":
            raise MeetMixError(
                f"{partition} is outdated: {state.reason}. Training it again costs GPU time, so ask for it with "
                "`meetmix run --rebuild` (in the UI, `rebuild: true` in the run config), or undo the change."
            )
        output = stored or _build(workspace, planner, partition, fingerprint)
        outputs.mark_used(output)
    warn_of_failed_checks(partition, output)
    refresh_database(workspace)
    return Outcome(output, reused=stored is not None)


def warn_of_failed_checks(partition: Partition, output: Output) -> None:
    for finding in output.manifest.findings.values():
        if not finding.passed:
            log.warning(f"{partition}: {finding.message}")


def _build(workspace: Workspace, planner: Planner, partition: Partition, fingerprint: Fingerprint) -> Output:
    step = STEPS[partition.asset]
    with _compute_slot(workspace) if step.loads_model else nullcontext(), _explaining_exhaustion(workspace):
        started = time.monotonic()
        draft = workspace.outputs.start(partition, fingerprint)
        built = step.build(planner.job(partition), draft)
        if planner.fingerprint(partition) != fingerprint:
            raise MeetMixError(f"A file that {partition} reads was changed while it was being built. Run it again.")
        manifest = Manifest(
            fingerprint=fingerprint,
            digests=built.digests,
            findings={name: built.findings[name] for name in step.checks},
            metadata=built.metadata,
            built_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - started, 3),
            libraries={name: version(name) for name in _RECORDED_LIBRARIES},
        )
        return workspace.outputs.publish(partition, draft, manifest)


@contextmanager
def _compute_slot(workspace: Workspace) -> Iterator[None]:
    """One model at a time: two would share a GPU's memory, or slow each other tenfold on a CPU."""
    with locked(workspace.folder.compute_lock, "another step that has a model loaded"):
        _release_memory()  # A step that failed held its model until its error was dealt with.
        try:
            yield
        finally:
            _release_memory()


def _release_memory() -> None:
    if models := sys.modules.get("meetmix_assets.llm.models"):  # Otherwise no model was ever loaded.
        models.release_memory()


@contextmanager
def _explaining_exhaustion(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # By name, so as not to import torch.
            raise
        raise MeetMixError(
            "The GPU ran out of memory. Lower generation.batch_tokens or turn on training.gradient_checkpointing, "
            "which outdate nothing; or lower tokens.window. Finished work is kept."
        ) from error
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise MeetMixError(
            f"The disk that holds {workspace.folder.root} is full. Free some space (`meetmix clean` may help) and "
            "run again; finished work is kept."
        ) from error
