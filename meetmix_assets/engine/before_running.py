"""Checks that find problems before a run starts, not hours into it. They write nothing and download no weights."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from meetmix_assets.assets.data.redaction import warn_if_names_are_sent
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Job, Needs
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.progress import log
from meetmix_assets.engine.executors.gpus import installed_gpus
from meetmix_assets.engine.executors.registry import executor_of
from meetmix_assets.engine.forecast.estimate import training_disk_gb
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.sizes import asking_job
from meetmix_assets.engine.plan import Planner
from meetmix_assets.llm.entailment_engine import entailment_label
from meetmix_assets.store.outputs import Partition

Work = dict[Partition, Needs]

_SPARE_GB = 0.2
"""For the tables."""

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
    planner = Planner(workspace)
    to_build = (p for p in partitions if not (planner.current(p) or planner.state(p).inherited))
    if not (work := {p: STEPS[p.asset].needs(workspace, p.key) for p in to_build}):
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


def warn_of_real_names(workspace: Workspace, partitions: Sequence[Partition]) -> None:
    planner = Planner(workspace)
    asked = {p: STEPS[p.asset].needs(workspace, p.key).model for p in partitions}
    served = {p: name for p, name in asked.items() if name and workspace.study.models[name].engine == "openai"}
    models = [name for partition, name in served.items() if not planner.current(partition)]
    if not all(corpus.is_built_in for corpus in workspace.study.corpora.values()):
        warn_if_names_are_sent(workspace.study, models)


def _problems(workspace: Workspace, work: Work) -> Iterator[str]:
    yield from _model_problems(workspace, work)
    settings, gpus = workspace.study.executor, []
    try:
        if any(needs.gpus is not None for needs in work.values()):
            gpus = executor_of(workspace.study).gpus_by_machine()
            if settings.is_local or not settings.slots:
                yield from _gpu_problems(workspace, work, gpus)
    except MeetMixError as error:
        yield str(error)
    if settings.is_local and any(gpus) and installed_gpus():
        import torch

        if not torch.cuda.is_available():
            yield (
                f"This machine has GPUs, but torch {torch.__version__} cannot use them. Install a CUDA build that "
                "matches the driver. Or, to run on the CPU, set CUDA_VISIBLE_DEVICES to an empty string."
            )
    yield from _disk_problems(workspace, work, settings.slots or max(1, sum(gpus)))


def _model_problems(workspace: Workspace, work: Work) -> Iterator[str]:
    planner, job = Planner(workspace, "ask"), asking_job(workspace)
    prompts = [name for name, (_, file) in workspace.study.prompt_files.items() if file]
    checks: list[Callable[[], object]] = [partial(job.prompt, name) for name in prompts]
    for name in _served_by_vllm(workspace, work):
        has_adapter = any(needs.has_adapter for needs in work.values() if needs.model == name)
        checks.append(partial(_check_vllm, job, name, has_adapter))
    checks += [partial(_check_model, job, name) for name in dict.fromkeys(n.model for n in work.values()) if name]
    for partition in {(partition.asset, needs): partition for partition, needs in work.items()}.values():
        if preflight := STEPS[partition.asset].preflight:
            checks.append(partial(preflight, planner.job(partition)))
    for check in checks:
        try:
            check()
        except MeetMixError as error:
            yield str(error)


def _gpu_problems(workspace: Workspace, work: Work, gpus_by_machine: Sequence[int]) -> Iterator[str]:
    study, most = workspace.study, max(gpus_by_machine, default=0)
    if most or not study.executor.is_local:
        if greedy := [str(p) for p, needs in work.items() if (needs.gpus or 0) > most]:
            yield (
                f"{some_of(greedy, most=3)} need more GPUs than the {most} that one machine has. Lower the model's "
                "gpus; or, for a cluster that adds nodes on demand, set executor.slots."
            )
    elif on_vllm := _served_by_vllm(workspace, work):
        import torch

        if torch.version.cuda:  # If torch is a CPU build, vLLM is a CPU build too.
            yield f'{some_of(on_vllm)}: vLLM needs a GPU, and this machine shows none. Set engine = "transformers".'


def _disk_problems(workspace: Workspace, work: Work, slots: int) -> Iterator[str]:
    from huggingface_hub.constants import HF_HUB_CACHE

    root, needed = workspace.folder.root, _SPARE_GB + training_disk_gb(workspace, list(work), slots)
    if needed > _free_gb(root):
        yield (
            f"The study needs about {needed:,.1f} GB more in {root}, and {_free_gb(root):,.1f} GB are free. Free some "
            "space, or set MEETMIX_HOME to a larger disk."
        )
    loaded = {workspace.study.models[n.model].id for n in work.values() if n.model and n.gpus is not None}
    needed = sum(shape_of(location).weights_gb for location in loaded if not _is_on_this_machine(location))
    if workspace.study.executor.is_local and needed > _free_gb(Path(HF_HUB_CACHE)):
        yield (
            f"The models need about {needed:,.1f} GB in {HF_HUB_CACHE}, and {_free_gb(Path(HF_HUB_CACHE)):,.1f} GB are "
            "free. Free some space, or set HF_HOME to a larger disk."
        )


def _served_by_vllm(workspace: Workspace, work: Work) -> list[str]:
    queried = {needs.model for needs in work.values() if needs.uses_engine}
    return [name for name, model in workspace.study.models.items() if name in queried and model.engine == "vllm"]


def _check_vllm(job: Job, name: str, has_adapter: bool) -> None:
    from meetmix_assets.llm.vllm_adapters import require_servable

    require_servable(job.model(name), None)
    if job.study.executor.is_local:  # On a cluster, only the nodes need vLLM.
        from transformers import AutoConfig

        from meetmix_assets.llm.vllm_engine import vllm_dtype
        from meetmix_assets.llm.vllm_process import require_vllm

        require_vllm(name)
        vllm_dtype(job.model(name).load(AutoConfig), has_adapter)


def _check_model(job: Job, name: str) -> None:
    from meetmix_assets.llm.encoding import ChatEncoder
    from meetmix_assets.llm.openai_engine import OpenAIEngine

    model = job.study.models[name]
    if model.engine == "openai":
        with closing(OpenAIEngine(name, model)) as engine:
            engine.check_access()
    elif model.engine == "entailment":
        entailment_label(job.model(name))
    else:
        ChatEncoder.load(job.model(name)).encode_reply("")  # Fails unless the chat template marks the end of a turn.


def _is_on_this_machine(location: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    names = ("model.safetensors", "model.safetensors.index.json")
    return Path(location).is_absolute() or any(isinstance(try_to_load_from_cache(location, n), str) for n in names)


def _free_gb(folder: Path) -> float:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e9
