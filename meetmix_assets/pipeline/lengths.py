"""Each training meeting's length in the window: measured once for a domain, and shared by its mixtures."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import digest, short
from meetmix_assets.pipeline.splits import training_fields, training_meetings
from meetmix_assets.pipeline.step import Job
from meetmix_assets.progress import Progress
from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.outputs import Fingerprint

Lengths = dict[str, dict[str, Any] | None]
"""By meeting id: columns of `mixture_items` and a `digest` of the text that fits. None where nothing fits."""

VERSION = 1


def window_fields(job: Job) -> Fingerprint:
    return {"tokens.window": job.study.tokens.window, **job.prompt_fields("summary")}


def prompt_tokens(job: Job) -> int:
    """Of the summary prompt and the chat template, with no transcript."""
    if (file := _prompt_tokens_file(job)).exists():
        return int(read_json(file))
    from meetmix_assets.llm.encoding import ChatEncoder

    return len(ChatEncoder.load(job.tokenizer()).encode_prompt(job.prompt("summary").chat(transcript="")))


def keep_prompt_tokens(job: Job) -> None:
    """For a step that has the tokenizer loaded: it spares `plan`, which stores nothing, the seconds of that."""
    with suppress(MeetMixError):  # The steps that need the prompt say what is wrong with it.
        tokens, file = prompt_tokens(job), _prompt_tokens_file(job)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_json(file, tokens)


def _prompt_tokens_file(job: Job) -> Path:
    return _cache_file(job, job.prompt_fields("summary"))


def _cache_file(job: Job, *inputs: Fingerprint) -> Path:
    name = short(digest([VERSION, job.tokenizer().identity, *inputs]))
    return job.workspace.folder.cache / "lengths" / f"{name}.json"


def measured_lengths(job: Job, condition: str, domain: str) -> Lengths:
    file = _cache_file(job, window_fields(job), training_fields(job, condition, "train", domain))
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        write_json(file, _measure(job, condition, domain))
    lengths: Lengths = read_json(file)
    return lengths


def _measure(job: Job, condition: str, domain: str) -> Lengths:
    from meetmix_assets.llm.encoding import ChatEncoder
    from meetmix_assets.llm.window import Window

    window = Window(ChatEncoder.load(job.tokenizer()), job.prompt("summary"), job.study.tokens.window)
    meetings = training_meetings(job, condition, "train", domain)

    def measure(meeting_id: str) -> dict[str, Any] | None:
        transcript, summary = meetings[meeting_id]
        if (fitted := window.fit_example(transcript, summary)) is None:
            return None
        return {
            "tokens": fitted.tokens,
            "summary_tokens": len(fitted.reply_ids),
            "truncated": fitted.truncated,
            "transcript_chars": len(fitted.transcript),
            "digest": digest([fitted.transcript, summary]),
        }

    lengths: Lengths = {}
    progress = Progress(f"measuring {domain}", len(meetings), "meetings")
    with ThreadPoolExecutor() as threads:
        for meeting_id, length in zip(meetings, threads.map(measure, meetings), strict=True):
            lengths[meeting_id] = length
            progress.advance()
    return lengths
