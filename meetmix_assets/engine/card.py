"""The type of GPU that a study's forecasts are made for."""

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.executors.gpus import gpu_product_name, usable_gpus
from meetmix_assets.engine.forecast.hardware import DEFAULT_GPU, GpuType, find_gpu_type


def card_for(workspace: Workspace) -> GpuType | None:
    """Return None for a CPU. A study that uses vLLM is taken to run on a GPU, even when it is planned on a laptop."""
    study = workspace.study
    uses_vllm = any(study.models[s.model].engine == "vllm" for s in workspace.systems.values() if not s.external)
    if study.executor.is_local and not uses_vllm and not usable_gpus():
        return None
    return find_gpu_type(study.executor.gpu_type or gpu_product_name()) or DEFAULT_GPU
