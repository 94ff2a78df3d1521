"""Checks that find problems before a run starts, not hours into it. They write nothing and download no weights."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from meetmix_assets.assets.evaluation.metric_scores import bertscore_of
from meetmix_assets.assets.minutes import summariser_of
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.step import Job, Needs
from meetmix_assets.assets.training.same_adapters import ADAPTER_ASSETS
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.engine.forecast.estimate import training_disk_gb
from meetmix_assets.engine.forecast.model_shapes import shape_of
from meetmix_assets.engine.forecast.sizes import asking_job
from meetmix_assets.engine.plan import Planner
from meetmix_assets.evaluation.custom_metric import require_function
from meetmix_assets.llm.entailment_engine import entailment_label
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.training import Training

Work = dict[Partition, Needs]

_SPARE_GB = 0.2
"""For the tables."""


def work_left(workspace: Workspace, partitions: Sequence[Partition]) -> Work:
    planner = Planner(workspace)
    return {p: STEPS[p.asset].needs(workspace, p.key) for p in partitions if planner.state(p).status != "current"}


def model_problems(workspace: Workspace, work: Work) -> Iterator[str]:
    job, study = asking_job(workspace), workspace.study
    checks: list[Callable[[], object]] = []
    if any(p.asset in ("corpora", "pruned_transcripts", "mixtures") for p in work):
        checks.append(lambda: _load_tokenizer(job.tokenizer()))
    checks += [partial(job.prompt, name) for name, (_, file) in study.prompt_files.items() if file]
    if any(p.asset == "mixtures" for p in work):
        checks.append(lambda: _check_window(job, job.tokenizer(), job.prompt("summary")))
    if study.metrics.bertscore_model and any(p.asset == "metric_scores" for p in work):
        checks.append(lambda: job.pins.source(bertscore_of(job)[0]))
    if any(p.asset == "custom_scores" for p in work):
        checks += [partial(require_function, c.file, c.function_name) for c in study.metrics.custom.values()]
    for name in dict.fromkeys(needs.model for needs in work.values() if needs.model):
        assets = {p.asset for p, needs in work.items() if needs.model == name}
        if name in _served_by_vllm(workspace, work):
            has_adapter = any(needs.has_adapter for needs in work.values() if needs.model == name)
            checks.append(partial(_check_vllm, job, name, has_adapter))
        checks.append(partial(_check_model, job, name, assets))
    for check in checks:
        try:
            check()
        except MeetMixError as error:
            yield str(error)


def gpu_problems(workspace: Workspace, work: Work, gpus_by_machine: Sequence[int]) -> Iterator[str]:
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


def disk_problems(workspace: Workspace, work: Work, slots: int) -> Iterator[str]:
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


def _load_tokenizer(source: ModelSource) -> Any:
    from meetmix_assets.llm.encoding import ChatEncoder

    return ChatEncoder.load(source)


def _check_vllm(job: Job, name: str, has_adapter: bool) -> None:
    if job.study.executor.is_local:  # On a cluster, only the nodes need vLLM.
        from transformers import AutoConfig

        from meetmix_assets.llm.vllm_engine import vllm_dtype
        from meetmix_assets.llm.vllm_process import require_vllm

        require_vllm(name)
        vllm_dtype(job.model(name).load(AutoConfig), has_adapter)


def _check_model(job: Job, name: str, assets: set[str]) -> None:
    study, merge = job.study, True if "written_minutes" in assets else None
    if study.models[name].engine == "openai":
        from meetmix_assets.llm.openai_engine import OpenAIEngine

        with closing(OpenAIEngine(name, study.models[name])) as engine:
            engine.check_access()
        if assets & {"predictions", "written_minutes"}:
            summariser_of(job, name, merge).require_room_to_merge()
        return
    source = job.model(name)
    if study.models[name].engine == "entailment":
        entailment_label(source)
        return
    _load_tokenizer(source).encode_reply("")  # Fails unless the chat template marks the end of a turn.
    if assets & {"predictions", "likelihood_scores", "written_minutes"}:
        summariser_of(job, name, merge).require_room_to_merge()
    if assets & {"pilots", *ADAPTER_ASSETS}:
        from meetmix_assets.llm.models import require_context

        require_context(source, study.tokens.window, study.generation.max_new_tokens)
        _check_window(job, source, job.summary_prompt_of(name))
        _check_training(study.training_of(name), source)


def _check_training(training: Training, source: ModelSource) -> None:
    from meetmix_assets.llm.models import empty_model
    from meetmix_assets.training.packing import require_packable
    from meetmix_assets.training.targets import target_layers

    model = empty_model(source)
    target_layers(model, training.target_modules, source.location)
    if training.packing:
        require_packable(model.config, source.location)


def _check_window(job: Job, source: ModelSource, prompt: Prompt) -> None:
    """Raise an error if the summary prompt leaves no room for a transcript."""
    from meetmix_assets.llm.window import Window

    Window(_load_tokenizer(source), prompt, job.study.tokens.window)


def _is_on_this_machine(location: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    names = ("model.safetensors", "model.safetensors.index.json")
    return Path(location).is_absolute() or any(isinstance(try_to_load_from_cache(location, n), str) for n in names)


def _free_gb(folder: Path) -> float:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e9
