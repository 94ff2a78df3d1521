"""The checks that `meetmix run` starts with."""

from collections.abc import Iterator, Sequence

from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline import preflight
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import log
from meetmix_assets.store.outputs import Partition


def check_before_running(workspace: Workspace, partitions: Sequence[Partition]) -> None:
    if not (work := preflight.work_left(workspace, partitions)):
        return
    log.info("checking the models, GPUs and disk")
    if problems := list(dict.fromkeys(_problems(workspace, work))):
        raise MeetMixError(
            "Nothing was started, because the run would fail:\n  "
            + "\n  ".join(problems)
            + "\nTo build the rest first, choose it with --only or --until, or pass --skip-checks."
        )


def _problems(workspace: Workspace, work: preflight.Work) -> Iterator[str]:
    from meetmix_assets.executors.choice import executor_of
    from meetmix_assets.executors.gpus import installed_gpus

    yield from preflight.model_problems(workspace, work)
    settings, gpus = workspace.study.executor, []
    try:
        if any(needs.gpus is not None for needs in work.values()):
            gpus = executor_of(workspace.study).gpus_by_machine()
            if not (settings.kind == "ray" and settings.slots):
                yield from preflight.gpu_problems(workspace, work, gpus)
    except MeetMixError as error:
        yield str(error)
    if settings.kind == "local" and any(gpus) and installed_gpus():
        import torch

        if not torch.cuda.is_available():
            yield (
                f"This machine has GPUs, but torch {torch.__version__} cannot use them. Install a CUDA build that "
                "suits the driver; or, to run on the CPU, set CUDA_VISIBLE_DEVICES to nothing."
            )
    yield from preflight.disk_problems(workspace, work, settings.slots or max(1, sum(gpus)))
