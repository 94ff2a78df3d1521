"""Measures each training meeting's length in the window, once per domain. All mixtures share the measurements."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from meetmix_assets.assets.splits import training_fields, training_rows
from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import Progress
from meetmix_assets.llm.encoding import ChatEncoder
from meetmix_assets.llm.window import Window
from meetmix_assets.store.files import read_checked_json, write_checked_json
from meetmix_assets.store.outputs import Fingerprint

Lengths = dict[str, dict[str, Any] | None]
"""Maps a meeting id to its columns of `mixture_items` and a `digest` of the text that fits, or to None if none fits."""

VERSION = 1


def window_fields(job: Job) -> Fingerprint:
    return {"tokens.window": job.study.tokens.window, **job.prompt_fields("summary")}


def window_of(job: Job) -> Window:
    """Return the window of the study's tokenizer. It raises an error if the prompt leaves no room for a transcript."""
    return Window(load_tokenizer(job), job.prompt("summary"), job.study.tokens.window)


def load_tokenizer(job: Job) -> ChatEncoder:
    return ChatEncoder.load(job.tokenizer())


def prompt_tokens(job: Job) -> int:
    """Return the number of tokens in the summary prompt and the chat template, without a transcript."""
    if tokens := read_checked_json(_prompt_tokens_file(job)):
        return int(tokens)
    return len(load_tokenizer(job).encode_prompt(job.prompt("summary").chat(transcript="")))


def keep_prompt_tokens(job: Job) -> None:
    """Cache the prompt's token count. Call this from a step that has already loaded the tokenizer.

    `plan` stores nothing, so without this cache it would spend seconds loading the tokenizer.
    """
    with suppress(MeetMixError):  # The steps that need the prompt report any problem with it.
        write_checked_json(_prompt_tokens_file(job), prompt_tokens(job))


def _prompt_tokens_file(job: Job) -> Path:
    return _cache_file(job, job.prompt_fields("summary"))


def _cache_file(job: Job, *inputs: Fingerprint) -> Path:
    name = short(digest([VERSION, job.tokenizer().identity, *inputs]))
    return job.workspace.folder.lengths / f"{name}.json"


def measured_lengths(job: Job, condition: str, domain: str) -> Lengths:
    file = _cache_file(job, window_fields(job), training_fields(job, condition, "train", domain))
    lengths: Lengths | None = read_checked_json(file)
    if lengths is None:
        lengths = _measure(job, condition, domain)
        write_checked_json(file, lengths)
    return lengths


def _measure(job: Job, condition: str, domain: str) -> Lengths:
    encoder, size = load_tokenizer(job), job.study.tokens.window
    window, meetings = window_of(job), training_rows(job, condition, "train", domain)

    def measure(meeting: dict[str, Any]) -> dict[str, Any] | None:
        kept, summary = meeting["transcript"], meeting["summary"]
        reply_tokens = len(encoder.encode_reply(summary))
        if (tokens := window.uncut_prompt_tokens(kept, meeting["tokens"]) + reply_tokens) > size:
            if (fitted := window.fit_example(kept, summary)) is None:
                return None
            kept, tokens = fitted.transcript, fitted.tokens
        return {
            "tokens": tokens,
            "summary_tokens": reply_tokens,
            "truncated": kept != meeting["transcript"],
            "transcript_chars": len(kept),
            "digest": digest([kept, summary]),
        }

    # This cache is keyed by content, so a meeting is not measured again when pruning leaves it unchanged or when a
    # larger corpus contains it too.
    file = _cache_file(job, window_fields(job), {"by content": domain})
    known: Lengths = read_checked_json(file) or {}
    contents = [digest(texts) for texts in meetings["transcript", "summary"].iter_rows()]
    new = {content: row for content, row in zip(contents, meetings.to_dicts(), strict=True) if content not in known}
    progress = Progress(f"measuring {domain}", len(new), "meetings")
    with ThreadPoolExecutor() as threads:
        for content, length in zip(new, threads.map(measure, new.values()), strict=True):
            known[content] = length
            progress.advance()
    write_checked_json(file, known)
    marked = zip(meetings["meeting_id"], map(known.get, contents), meetings["model_written"], strict=True)
    return {name: length and length | {"model_written": is_so} for name, length, is_so in marked}
