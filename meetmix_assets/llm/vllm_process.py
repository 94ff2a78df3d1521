"""Starts and stops vLLM, and checks that the machine has what it needs. Successive steps can share one process."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.model_loading import note_model_loaded
from meetmix_assets.core.progress import log

ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # A forked process cannot use CUDA once its parent has.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",  # It may compile with nvcc at first use, and greedy decoding does not need it.
}
SCORED_FORMATS = {
    # Mistral's repositories hold a second format, which vLLM prefers and training never saw.
    **dict.fromkeys(("tokenizer_mode", "config_format", "load_format"), "hf"),
    "generation_config": "vllm",  # Ignore the publisher's sampling settings.
}

_LEAST_DRIVER_FOR_CUDA_13 = 580
# A running vLLM also serves a step that needs less of these.
_LIMITS = ("max_model_len", "max_lora_rank")


def skipped_layers(names: Iterable[str]) -> str:
    """Return the layers, among an adapter's targets or weights, whose LoRA vLLM leaves out with only a warning.

    Its option to apply them is no remedy: many architectures lack it, and it still ignores saved embeddings.
    """
    return " and ".join(sorted({part for name in names for part in name.split(".")} & {"embed_tokens", "lm_head"}))


def require_vllm(name: str) -> None:
    if find_spec("vllm") is None:
        raise MeetMixError(
            f"The model {name} uses vLLM, which is not installed. Install MeetMix with its extra `gpu`, or set "
            'engine = "transformers" for it.'
        )
    if problems := machine_problems():
        raise MeetMixError(f"The model {name} uses vLLM, which cannot run on this machine. {' '.join(problems)}")


def machine_problems() -> list[str]:
    import torch

    if not torch.version.cuda or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    driver = subprocess.run(query, capture_output=True, text=True, check=False).stdout.partition(".")[0]
    is_old = driver.isdigit() and int(driver) < _LEAST_DRIVER_FOR_CUDA_13 and int(torch.version.cuda.split(".")[0]) > 12
    problems = []
    if is_old and not torch.cuda.is_available():  # NVIDIA's compatibility package can make an older driver work.
        problems.append(
            f"It is built for CUDA 13, which needs NVIDIA's driver {_LEAST_DRIVER_FOR_CUDA_13} or later, and this is "
            f"{driver}. Update the driver, or install vLLM's build for CUDA 12."
        )
    if not any(map(shutil.which, [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"])):
        problems.append("Its kernels need a C compiler at first use. Install gcc, or name a compiler in CC.")
    return problems


class VllmProcess:
    def __init__(self) -> None:
        self.llm: Any = None
        self._arguments: dict[str, Any] = {}
        self._adapters: dict[tuple[Path, str], int] = {}

    def start(self, arguments: dict[str, Any]) -> None:
        """Start vLLM with these arguments, unless the running one already serves them."""
        if self.llm is not None and self._serves(arguments):
            return
        self.close()
        from vllm import LLM

        log.info(f"starting vLLM for sequences of up to {arguments['max_model_len']:,} tokens")
        try:
            self.llm, self._arguments = LLM(**arguments), arguments
        except (RuntimeError, ValueError) as error:
            raise MeetMixError(
                f"vLLM could not start {arguments['model']}; its log above says why ({error}). If memory ran "
                "out, raise the model's gpus, or change its gpu_memory_utilization. Finished work is kept."
            ) from error
        note_model_loaded()

    def lora_request(self, adapter: Path, weights_digest: str) -> Any:
        """vLLM knows a loaded adapter by its number, and a cached prefix by its adapter's name. Neither is reused."""
        from vllm.lora.request import LoRARequest

        number = self._adapters.setdefault((adapter, weights_digest), len(self._adapters) + 1)
        return LoRARequest(f"adapter-{number}", number, str(adapter))

    def close(self) -> None:
        """Shut down vLLM's processes. They hold the weights, so this frees the GPUs."""
        if self.llm is not None:
            self.llm.llm_engine.engine_core.shutdown()
            self.llm = None

    def _serves(self, wanted: dict[str, Any]) -> bool:
        return wanted.keys() == self._arguments.keys() and all(
            value <= self._arguments[key] if key in _LIMITS else value == self._arguments[key]
            for key, value in wanted.items()
        )
