"""The checks of the models, GPUs and disk that a run makes before it builds anything."""

from collections.abc import Iterator, Sequence

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.progress import log
from meetmix_assets.engine import preflight
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition

SKIP_THE_CHECKS = "choose it with --only or --until, or pass --skip-checks"


def check_before_running(workspace: Workspace, partitions: Sequence[Partition], remedy: str = SKIP_THE_CHECKS) -> None:
    workspace.require_study_file("check its models")
    if problems := problems_before_running(workspace, partitions):
        raise MeetMixError(
            "Nothing was started, because the run would fail:\n  "
            + "\n  ".join(problems)
            + f"\nTo build the rest first, {remedy}."
        )


def problems_before_running(workspace: Workspace, partitions: Sequence[Partition]) -> list[str]:
    if not (work := preflight.work_left(workspace, partitions)):
        return []
    log.info("checking the models, GPUs and disk")
    return list(dict.fromkeys(_problems(workspace, work)))


def warn_of_small_pilots(workspace: Workspace, partitions: Sequence[Partition]) -> None:
    """Warn before the pilots are paid for. Afterwards, the search's check `pilots_large_enough` says the same."""
    chosen, planner = set(partitions), Planner(workspace)
    for search in workspace.searches.values():
        pilots = [Partition("pilots", pilot.key) for pilot in search.series.pilots]
        if search.size_warning and any(pilot in chosen and not planner.current(pilot) for pilot in pilots):
            log.warning(search.size_warning)


def _problems(workspace: Workspace, work: preflight.Work) -> Iterator[str]:
    from meetmix_assets.engine.executors.gpus import installed_gpus
    from meetmix_assets.engine.executors.registry import executor_of

    yield from preflight.model_problems(workspace, work)
    settings, gpus = workspace.study.executor, []
    try:
        if any(needs.gpus is not None for needs in work.values()):
            gpus = executor_of(workspace.study).gpus_by_machine()
            if settings.is_local or not settings.slots:
                yield from preflight.gpu_problems(workspace, work, gpus)
    except MeetMixError as error:
        yield str(error)
    if settings.is_local and any(gpus) and installed_gpus():
        import torch

        if not torch.cuda.is_available():
            yield (
                f"This machine has GPUs, but torch {torch.__version__} cannot use them. Install a CUDA build that "
                "matches the driver. Or, to run on the CPU, set CUDA_VISIBLE_DEVICES to an empty string."
            )
    yield from preflight.disk_problems(workspace, work, settings.slots or max(1, sum(gpus)))
