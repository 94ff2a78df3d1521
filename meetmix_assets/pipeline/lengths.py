"""Each training meeting's length in the window: measured once for a domain, and shared by its mixtures."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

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
    from meetmix_assets.llm.encoding import ChatEncoder

    return len(ChatEncoder.load(job.tokenizer()).encode_prompt(job.prompt("summary").chat(transcript="")))


def measured_lengths(job: Job, condition: str, domain: str) -> Lengths:
    inputs = [VERSION, job.tokenizer().identity, window_fields(job), training_fields(job, condition, "train", domain)]
    file = job.workspace.folder.cache / "lengths" / f"{short(digest(inputs))}.json"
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
