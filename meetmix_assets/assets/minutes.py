"""Generates a system's minutes. Test meetings and new meetings go through the same code."""

from collections.abc import Sequence
from typing import Any

from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.summarising.summariser import PromptTooLongError, Summariser
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.store.outputs import Fingerprint


def generation_window_fields(job: Job) -> Fingerprint:
    """Return a fingerprint field only if generation has a window of its own."""
    window = job.study.generation_window(job.system.model)
    return {} if window == job.study.tokens.window else {"generation.window": window}


def merging_fields(job: Job) -> Fingerprint:
    if not job.study.merges_long_meetings(job.system.model):
        return {}
    return {"generation.long_meetings": "merge", **job.prompt_fields("merge")}


def merging_length(job: Job, model: str, merge: bool) -> int:
    """Return the length that the rounds of merging can reach, or 0 if there are none."""
    return job.study.generation_window(model) + job.study.generation.max_new_tokens if merge else 0


def summariser_of(job: Job, model: str, merge: bool | None = None) -> Summariser:
    """`merge` says whether long meetings are summarised in parts. By default, the study file says."""
    from meetmix_assets.llm.models import require_context

    study = job.study
    window, max_new_tokens = study.generation_window(model), study.generation.max_new_tokens
    if is_served := study.models[model].engine == "openai":
        source = job.tokenizer()
    else:
        source = job.model(model)
        require_context(source, window, max_new_tokens, study.generation_window_key(model))
    merges = study.merges_long_meetings(model) if merge is None else merge
    prompt, merge_prompt = job.summary_prompt_of(model), job.prompt("merge") if merges else None
    return Summariser(ChatEncoder.load(source), prompt, window, max_new_tokens, merge_prompt, is_served)


def write_minutes(
    job: Job, engine: CachedEngine, transcripts: Sequence[str], merge: bool | None = None, model: str | None = None
) -> list[dict[str, Any]]:
    """Generate minutes for each transcript, and return them as columns of the table `predictions`.

    By default, the model is that of the job's system.
    """
    model = model or job.system.model
    try:
        written = summariser_of(job, model, merge).write(engine, transcripts)
    except PromptTooLongError as error:
        raise MeetMixError(
            f"{error} of {model}. Start its server with a longer context, or lower "
            f"{job.study.generation_window_key(model)}. The other answers are kept."
        ) from None
    return [
        {
            "text": minutes.final.text,
            "tokens": minutes.final.tokens - minutes.final.thinking_tokens,
            "finish_reason": minutes.final.finish_reason,
            "prompt_tokens": sum(answer.prompt_tokens for answer in minutes.answers),
            "truncated": minutes.transcript_chars < len(transcript),
            "transcript_chars": minutes.transcript_chars,
            "engine": engine.identity["engine"],
            "precision": engine.identity["precision"],
            "parts": minutes.parts,
            "cut_parts": minutes.cut_parts,
            "empty_parts": minutes.empty_parts,
            "unanswered_parts": minutes.unanswered_parts,
        }
        for transcript, minutes in zip(transcripts, written, strict=True)
    ]
