"""From a model's name in the study file to an engine."""

from pathlib import Path

from meetmix_assets.errors import MeetMixError
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Engine
from meetmix_assets.pipeline.step import Job
from meetmix_assets.store.outputs import Fingerprint


def engine_fields(job: Job, name: str) -> Fingerprint:
    return {"model": job.model(name).identity, "engine": job.study.models[name].engine}


def open_engine(job: Job, name: str, adapter: Path | None, nf4: bool) -> Engine:
    from meetmix_assets.llm.transformers_engine import TransformersEngine

    if (engine := job.study.models[name].engine) != "transformers":
        raise MeetMixError(
            f"models.{name}: this MeetMix has no '{engine}' engine. Use engine = \"transformers\", or generate "
            "the minutes elsewhere and list them under [external]."
        )
    generation = job.study.generation
    return TransformersEngine(
        job.model(name),
        adapter=adapter,
        nf4=nf4,
        batch_size=generation.batch_size,
        batch_tokens=generation.batch_tokens,
    )


def cached_engine(job: Job, name: str, adapter: Path | None = None, nf4: bool = False) -> CachedEngine:
    return CachedEngine(open_engine(job, name, adapter, nf4), job.workspace.folder.cache / "answers")
