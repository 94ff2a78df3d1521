"""Making one partition current: its stored output is reused, or an order goes to the executor."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.core.progress import log
from meetmix_assets.engine.building import Order, order_for
from meetmix_assets.engine.cap import require_hours_for
from meetmix_assets.engine.executors.registry import execute
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.storage import fetch_weights_for
from meetmix_assets.engine.study_files import record_study_file
from meetmix_assets.store.files import locked
from meetmix_assets.store.hours import counting_hours
from meetmix_assets.store.outputs import Output, Partition


@dataclass(frozen=True)
class Outcome:
    output: Output
    reused: bool


def materialize(
    workspace: Workspace,
    partition: Partition,
    rebuild: bool = False,
    followers: Sequence[Partition] = (),
    is_scheduled: bool = False,
) -> Outcome:
    """The scheduler has already built the upstreams of a partition that `is_scheduled`, and held it against the cap."""
    step, outputs = STEPS[partition.asset], workspace.outputs
    if not step.draws_on:
        workspace.require_study_file(f"build {partition}")
    workspace.folder.create()
    for upstream in () if is_scheduled else step.upstream(workspace, partition.key):
        if STEPS[upstream.asset].is_built_on_demand and not Planner(workspace).current(upstream):
            materialize(workspace, upstream)
    with (
        explaining_exhaustion(workspace.folder.root),
        locked(outputs.lock_of(partition), f"another process that is building {partition}"),
    ):
        if not workspace.last_check:
            record_study_file(workspace)
        if workspace.parent_folders:
            _copy_from_a_parent(workspace, partition)
        order = order_for(workspace, partition, rebuild)
        if (stored := order.output()) is None:
            if not is_scheduled:
                require_hours_for(workspace, partition)
            _execute(replace(order, followers=followers))
        elif order.asks_again:
            _ask_again(order)
        if (output := order.output()) is None:
            raise MeetMixError(f"{partition} was built, but is not in {workspace.folder.root}. Is it a shared folder?")
        outputs.mark_used(output)
        if step.is_linked:
            outputs.link(partition.asset, output)
    log_failed_checks(partition, output)
    return Outcome(output, reused=output == stored)


def log_failed_checks(partition: Partition, output: Output) -> None:
    for name, finding in output.manifest.findings.items():
        if not finding.passed:
            severity = STEPS[partition.asset].severity_of(name)
            write = {"error": log.error, "warning": log.warning}.get(severity, lambda text: log.info(f"note: {text}"))
            write(f"{partition}: {finding.message}")


def _copy_from_a_parent(workspace: Workspace, partition: Partition) -> None:
    """Take the output of a study that this one extends, if that study has built the same thing."""
    planner, outputs = Planner(workspace), workspace.outputs
    planner.job(partition).pins.keep_inherited()
    # Without its upstreams, `clean` and `export` could not tell which meetings a copied adapter has learnt.
    upstream = STEPS[partition.asset].upstream(workspace, partition.key)
    if (inherited := planner.state(partition).inherited) and all(map(planner.current, upstream)):
        # With no record of its hours, the time in the manifest would count against this study's cap.
        at_no_cost = counting_hours(workspace.folder, partition, inherited.folder.name, gpus=0)
        with locked(outputs.draft_lock_of(partition), "an earlier worker"), at_no_cost:
            try:
                outputs.copy_in(partition, inherited)
            except (FileNotFoundError, shutil.Error) as error:
                raise MeetMixError(f"{inherited.folder} could not be copied: {error}. Run again.") from error


def _execute(order: Order) -> None:
    if order.gpus is not None and order.workspace.folder.storage.exists():
        fetch_weights_for(order)
    execute(order)


def _ask_again(order: Order) -> None:
    try:
        _execute(order)
    except MeetMixError as error:
        log.warning(f"{order.partition} is kept as it is, because its failed calls could not be asked again: {error}")
