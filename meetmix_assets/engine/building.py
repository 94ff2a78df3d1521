"""Building one partition in this process. Every build goes through this module, wherever it runs."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from itertools import islice

from meetmix_assets.assets.engines import sharing_vllm
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.core.progress import log
from meetmix_assets.core.version import __version__
from meetmix_assets.engine.forecast.rehearsal.measurement import measuring
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.reasons import NotCurrentError
from meetmix_assets.engine.releasing_memory import releasing_memory
from meetmix_assets.store.files import locked, locked_if_free
from meetmix_assets.store.hours import counted_gpus, counting_hours
from meetmix_assets.store.outputs import Fingerprint, Manifest, Output, Partition

_RECORDED_LIBRARIES = (
    *("torch", "transformers", "tokenizers", "peft", "bitsandbytes"),
    *("llguidance", "vllm", "rouge-score-rs"),
)


@dataclass(frozen=True)
class Order:
    """A partition to build, and the fingerprint that its output has to have."""

    workspace: Workspace
    partition: Partition
    fingerprint: Fingerprint
    asks_again: bool = False
    """True to retry the stored output's failed calls. The output is replaced if fewer calls fail this time."""
    replaces: str | None = None
    """When the stored output with this fingerprint was built, if its step rejects it."""
    followers: Sequence[Partition] = ()
    """The partitions to build next with the same vLLM engine. If one fails, it is left to its own turn."""

    @property
    def name(self) -> str:
        """A name that only one worker of the study has at a time."""
        return f"{self.partition.asset}.{self.partition.key}"

    @property
    def gpus(self) -> int | None:
        return STEPS[self.partition.asset].needs(self.workspace, self.partition.key).gpus

    def output(self) -> Output | None:
        found = self.workspace.outputs.find(self.partition, self.fingerprint)
        return found if found and found.manifest.built_at != self.replaces else None


def build_here(order: Order) -> None:
    with _one_model_at_a_time(order):
        build(order)


def build(order: Order) -> None:
    """Build the order in this process. The caller must already hold the GPU or CPU lock."""
    with sharing_vllm() if order.followers else nullcontext():
        _build_partition(order)
        for follower in order.followers:
            if not _build_follower(order.workspace, follower):
                break


def _build_follower(workspace: Workspace, partition: Partition) -> bool:
    """Return False after a failure, which may have left the engine unusable."""
    with locked_if_free(workspace.outputs.lock_of(partition)) as is_free:
        try:
            if is_free:
                log.info(f"going on to {partition} with the same engine")
                _build_partition(order_for(workspace, partition, rebuild=False))
        except Exception as error:
            log.warning(f"{partition} failed here, and will be tried by itself: {error}")
            return False
    return True


def _build_partition(order: Order) -> None:
    workspace, partition = order.workspace, order.partition
    step, outputs, planner = STEPS[partition.asset], workspace.outputs, Planner(workspace, "pin")

    def require_same_inputs() -> None:
        if planner.fingerprint(partition) != order.fingerprint:
            raise MeetMixError(
                f"What {partition} reads changed after its run began, or differs on the machine that builds it. "
                "Run it again."
            )

    with explaining_exhaustion(workspace.folder.root), locked(outputs.draft_lock_of(partition), "an earlier worker"):
        stored = order.output()
        if stored and not order.asks_again:
            return
        require_same_inputs()
        started = time.monotonic()
        draft = outputs.start(partition, order.fingerprint)
        gpus = counted_gpus(order.gpus)
        counting = counting_hours(workspace.folder, partition, draft.scratch.name, gpus)
        with counting if step.may_load_a_model else nullcontext(), measuring(workspace, partition):
            built = step.build(planner.job(partition), draft)
        require_same_inputs()
        manifest = Manifest(
            fingerprint=order.fingerprint,
            digests=built.digests,
            findings={name: built.findings[name] for name in step.checks},
            metadata=built.metadata,
            built_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - started, 3),
            libraries={"meetmix": __version__, **_library_versions()},
        )
        if stored and step.failed_calls:
            job = planner.job(partition)
            if step.failed_calls(job, Output(draft.folder, manifest)) >= step.failed_calls(job, stored):
                shutil.rmtree(draft.scratch)
                return
        outputs.publish(partition, draft, manifest)


def order_for(workspace: Workspace, partition: Partition, rebuild: bool) -> Order:
    step = STEPS[partition.asset]
    if step.prepare and Planner(workspace).state(partition).status != "current":
        step.prepare(workspace, partition.key)
    planner = Planner(workspace, "pin")
    for upstream in step.upstream(workspace, partition.key):
        planner.output(upstream)
    order = Order(workspace, partition, planner.fingerprint(partition))
    state = planner.state(partition)
    if state.status != "current" and (why := planner.held_back(partition)):
        raise MeetMixError(f"It is not built, because {why}.")
    if step.training and not rebuild and state.damage:
        raise NotCurrentError(
            f"{partition} is {state.reason}. Restore it from a copy.",
            "Training it again costs GPU time, so ask for that with `meetmix run --rebuild`.",
            retrain=partition,
        )
    if step.training and not rebuild and state.status == "outdated":
        raise NotCurrentError(
            f"{partition} is outdated: {state.reason}.",
            "Training it again costs GPU time, so ask for it with `meetmix run --rebuild`, or undo the change.",
            retrain=partition,
        )
    is_rejected = state.status == "outdated" and state.output == order.output()
    replaces = state.output.manifest.built_at if state.output and is_rejected else None
    return replace(order, asks_again=state.failed_calls > 0, replaces=replaces)


@cache
def _library_versions() -> dict[str, str]:
    return {name: found.version for name in _RECORDED_LIBRARIES for found in islice(distributions(name=name), 1)}


@contextmanager
def _one_model_at_a_time(order: Order) -> Iterator[None]:
    """Hold the compute lock while a model is loaded. Two models on a CPU would slow each other down tenfold."""
    if order.gpus is None:
        yield
        return
    with locked(order.workspace.folder.compute_lock, "another step that has a model loaded"), releasing_memory():
        yield
