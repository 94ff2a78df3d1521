"""Opens the engine for a model that the study file names."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

from meetmix_assets.assets.step import Job
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Engine
from meetmix_assets.llm.entailment_engine import EntailmentEngine
from meetmix_assets.llm.vllm_process import VllmProcess, require_vllm
from meetmix_assets.store.outputs import Draft, Fingerprint

_shared_vllm: ContextVar[VllmProcess | None] = ContextVar("shared_vllm", default=None)


def engine_fields(job: Job, name: str) -> Fingerprint:
    model = job.study.models[name]
    if model.engine == "openai":
        served = {"model": model.served_identity, "engine": model.engine, "extra_body": model.extra_body}
        style = job.pins.changed_style(model)
        return served | model.reasoning | ({"api_style": style} if style else {})
    return {"model": job.model(name).identity, "engine": model.engine}


def writer_fields(job: Job, name: str) -> Fingerprint:
    """A server's tokenizer is not available here, so the study's tokenizer truncates the transcripts for its model."""
    is_served = job.study.models[name].engine == "openai"
    return engine_fields(job, name) | ({"tokenizer": job.tokenizer().identity} if is_served else {})


def open_engine(job: Job, name: str, adapter: Path | None, nf4: bool, usual_length: int = 0) -> Engine:
    """State `usual_length` if later rounds of requests are longer than the first, so that vLLM starts only once."""
    model, generation = job.study.models[name], job.study.generation
    if model.engine == "openai":
        from meetmix_assets.llm.openai_engine import OpenAIEngine

        return OpenAIEngine(name, model, job.pins.changed_style(model), is_priced=job.asset == "predictions")
    if model.engine == "entailment":
        return EntailmentEngine(job.model(name))
    if model.engine == "vllm":
        from meetmix_assets.llm.vllm_engine import VllmEngine

        require_vllm(name)
        return VllmEngine(job.model(name), model, adapter=adapter, usual_length=usual_length, shared=_shared_vllm.get())
    from meetmix_assets.llm.transformers_engine import TransformersEngine

    return TransformersEngine(
        job.model(name),
        adapter=adapter,
        nf4=nf4,
        batch_size=generation.batch_size,
        batch_tokens=generation.batch_tokens,
    )


@contextmanager
def sharing_vllm() -> Iterator[None]:
    """Keep vLLM running from one step to the next, until the `with` block ends."""
    with closing(VllmProcess()) as process:
        token = _shared_vllm.set(process)
        try:
            yield
        finally:
            _shared_vllm.reset(token)


@contextmanager
def answering(
    job: Job, draft: Draft, name: str, adapter: Path | None = None, nf4: bool = False, usual_length: int = 0
) -> Iterator[CachedEngine]:
    """Yield a cached engine for the `with` block, then write its calls and tokens to the table `model_usage`."""
    with closing(open_engine(job, name, adapter, nf4, usual_length)) as engine:
        cached = CachedEngine(engine, job.workspace.folder.answers)
        yield cached
    about = {"asset": job.asset, "partition": job.key, "model": name, "engine": cached.identity["engine"]}
    draft.write("model_usage", (about | {"system_fingerprint": build, **used} for build, used in cached.usage.items()))
