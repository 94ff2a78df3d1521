"""The registry of executors. It is here, and not in the engine, so that a study file can be checked against it."""

from typing import Annotated

from pydantic import AfterValidator

from meetmix_assets.core.errors import suggest

# Each module has a function `create_executor(settings)`, and is imported only when a study uses its kind.
EXECUTOR_MODULES = {
    "local": "meetmix_assets.engine.executors.local",
    "ray": "meetmix_assets.engine.executors.ray",
    "slurm": "meetmix_assets.engine.executors.slurm",
}


def _check_kind(written: str) -> str:
    if (kind := written.strip().lower()) not in EXECUTOR_MODULES:
        raise ValueError(f"'{written}' is unknown. {suggest(kind, EXECUTOR_MODULES)}")
    return kind


ExecutorKind = Annotated[str, AfterValidator(_check_kind)]
