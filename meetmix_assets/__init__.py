"""MeetMix: how to mix meeting domains under a token budget, with evidence.

    >>> import meetmix_assets as mm
    >>> study = mm.open_study("demo")
    >>> print(study.run().answer)

docs/python.md describes the API.
"""

import logging
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from meetmix_assets.core.version import __version__ as __version__

__all__ = [
    "Advice",
    "GateResult",
    "MeetMixError",
    "OpenedStudy",
    "RunFailedError",
    "RunResult",
    "StudyComponent",
    "dagster_definitions",
    "draw_balanced",
    "fit_mixture_law",
    "open_study",
]

# The Hugging Face libraries read this when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# On a CPU with AVX512-BF16, importing bitsandbytes downloads and loads a compiled kernel from the hub, which MeetMix
# never uses. Sent to look for it where there is none, bitsandbytes only warns.
os.environ.setdefault("LOCAL_KERNELS", f"kernels-community/quantization-bitsandbytes={os.devnull}")
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
# For a Dagster instance that does not read our dagster.yaml.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
# torch's threads spin while they wait for each other, which is several times slower if another process has a core.
# A short spin is fast in both cases. OpenMP reads this when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")

if TYPE_CHECKING:
    from meetmix_assets.api.dagster_location import StudyComponent, dagster_definitions
    from meetmix_assets.api.study import (
        Advice,
        GateResult,
        MeetMixError,
        OpenedStudy,
        RunFailedError,
        RunResult,
        open_study,
    )
    from meetmix_assets.mixing.law import fit_mixture_law
    from meetmix_assets.mixing.own_function import draw_balanced
else:

    def __getattr__(name: str) -> Any:
        """Import the API at its first use, so that `meetmix --help` and a bare GPU node need none of its libraries."""
        if name == "fit_mixture_law":
            return import_module("meetmix_assets.mixing.law").fit_mixture_law
        if name == "draw_balanced":
            return import_module("meetmix_assets.mixing.own_function").draw_balanced
        if name in ("StudyComponent", "dagster_definitions"):
            return getattr(import_module("meetmix_assets.api.dagster_location"), name)
        if name in __all__:
            return getattr(import_module("meetmix_assets.api.study"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
