"""From a model's name in the study file to an engine."""

from pathlib import Path
from typing import TYPE_CHECKING

from meetmix_assets.errors import MeetMixError
from meetmix_assets.pipeline.step import Job
from meetmix_assets.store.outputs import Fingerprint

if TYPE_CHECKING:
    from meetmix_assets.llm.transformers_engine import TransformersEngine


def engine_fields(job: Job, name: str) -> Fingerprint:
    return {"model": job.model(name).identity, "engine": job.study.models[name].engine}


def require_engine(job: Job, name: str) -> None:
    if (engine := job.study.models[name].engine) != "transformers":
        raise MeetMixError(
            f"models.{name}: this MeetMix has no '{engine}' engine. Use engine = \"transformers\", or generate "
            "the minutes elsewhere and list them under [external]."
        )


def open_engine(job: Job, name: str, adapter: Path | None = None, nf4: bool = False) -> "TransformersEngine":
    from meetmix_assets.llm.transformers_engine import TransformersEngine

    require_engine(job, name)
    generation = job.study.generation
    return TransformersEngine(
        job.model(name),
        adapter=adapter,
        nf4=nf4,
        batch_size=generation.batch_size,
        batch_tokens=generation.batch_tokens,
    )


def answers_folder(job: Job) -> Path:
    return job.workspace.folder.cache / "answers"
