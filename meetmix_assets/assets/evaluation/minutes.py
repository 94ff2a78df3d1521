"""Generates a system's minutes. Test meetings and new meetings go through the same code."""

from collections.abc import Sequence
from typing import Any

from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.engine import Answer, Request


def is_served(job: Job) -> bool:
    """Return whether the system's model is behind an API.

    A server's tokenizer is not available here, so the study's tokenizer truncates the transcripts for such a model.
    """
    return job.study.models[job.system.model].engine == "openai"


def _is_usable(answer: Answer) -> bool:
    return bool(answer.text) or answer.finish_reason != "stop"


def write_minutes(job: Job, engine: CachedEngine, transcripts: Sequence[str]) -> list[dict[str, Any]]:
    """Generate minutes for each transcript, and return them as columns of the table `predictions`."""
    from meetmix_assets.llm.encoding import ChatEncoder
    from meetmix_assets.llm.models import require_context
    from meetmix_assets.llm.window import Window

    generation, prompt, size = job.study.generation, job.prompt("summary"), job.study.tokens.window
    if is_served(job):
        source = job.tokenizer()
    else:
        source = job.model(job.system.model)
        require_context(source, size, generation.max_new_tokens)
    inputs = list(map(Window(ChatEncoder.load(source), prompt, size).fit_prompt, transcripts))
    chats = [prompt.chat(transcript=fitted.transcript) for fitted in inputs]
    requests = [Request(chat, generation.max_new_tokens, is_usable=_is_usable) for chat in chats]
    answers = engine.answer(requests, "minutes")
    if overflows := sum(answer.finish_reason == "overflow" for answer in answers):
        raise MeetMixError(
            f"{overflows:,} of {len(answers):,} prompts do not fit the context of {job.system.model}. Start its server "
            "with a longer one, or lower tokens.window. The other answers are kept."
        )
    return [
        {
            "text": answer.text,
            "tokens": answer.tokens,
            "finish_reason": answer.finish_reason,
            "prompt_tokens": answer.prompt_tokens,
            "truncated": fitted.truncated,
            "transcript_chars": len(fitted.transcript),
            "engine": engine.identity["engine"],
            "precision": engine.identity["precision"],
        }
        for fitted, answer in zip(inputs, answers, strict=True)
    ]
