"""Writing minutes for new transcripts."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from meetmix_assets.api.chosen_system import chosen_system
from meetmix_assets.assets.data.redaction import recogniser_of, refusal, warn_if_names_are_sent
from meetmix_assets.assets.engines import open_engine
from meetmix_assets.assets.minutes import merging_length, write_minutes
from meetmix_assets.assets.step import needs_to_ask
from meetmix_assets.assets.training.adapters import adapter_of, checked_adapter_folder
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.exhaustion import explaining_exhaustion
from meetmix_assets.core.progress import log
from meetmix_assets.engine.executors.gpus import take_gpus, usable_gpus
from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.corpora.new_transcripts import NewTranscript, read_new_transcripts
from meetmix_assets.meetings.redaction.recogniser import MarkedText
from meetmix_assets.meetings.redaction.redactor import Redacted, other_languages, redact, texts_of

_MOST_NAME_BYTES = 200


@dataclass(frozen=True)
class NewMinutes:
    file: str
    """Where the transcript came from."""
    id: str
    prediction: dict[str, Any]
    """The minutes, under the key `text`, and the other columns of the `predictions` table that apply."""
    written_to: Path | None

    @property
    def row(self) -> dict[str, Any]:
        return {"file": self.file, "id": self.id, **self.prediction}


def summarize_files(
    workspace: Workspace, system: str, paths: Sequence[Path], out: Path | None, truncate: bool = False
) -> list[NewMinutes]:
    job, adapter = chosen_system(workspace, system)
    study, transcripts = workspace.study, read_new_transcripts(paths, workspace.study.corpora.values())
    targets = _targets(out, transcripts) if out else []
    warn_if_names_are_sent(study, [job.system.model])
    redacted = _redacted(workspace, transcripts) if study.privacy.redact else []
    texts = [each.meeting.transcript for each in redacted] or [transcript.text for transcript in transcripts]
    with ExitStack() as held, explaining_exhaustion(workspace.folder.root):
        if usable_gpus():
            held.enter_context(take_gpus(needs_to_ask(study, job.system.model).gpus or 0))
        folder = checked_adapter_folder(adapter) if adapter else adapter_of(job)
        nf4 = study.generation.precision == "nf4"
        length = merging_length(job, job.system.model, merge=not truncate)
        engine = held.enter_context(closing(open_engine(job, job.system.model, folder, nf4, length)))
        cached = CachedEngine(engine, workspace.folder.answers)
        rows = write_minutes(job, cached, texts, merge=not truncate)

    for each, row in zip(redacted, rows, strict=False):
        row["text"] = each.stand_ins.restoring.apply(MarkedText(row["text"]))
    for transcript, text, row in zip(transcripts, texts, rows, strict=True):
        _warn(transcript, len(text), row, study.generation_window(job.system.model))
    for target, row in zip(targets, rows, strict=False):
        target.write_text(row["text"] + "\n", encoding="utf-8")
    return [
        NewMinutes(transcript.origin, transcript.name, row, target)
        for transcript, row, target in zip_longest(transcripts, rows, targets)
    ]


def _redacted(workspace: Workspace, transcripts: Sequence[NewTranscript]) -> list[Redacted]:
    """A local model gets the redacted text too, because its answers are cached in the study's folder."""
    recogniser = recogniser_of(workspace)
    meetings = [Meeting("", "test", transcript.turns, {}).in_its_language(None) for transcript in transcripts]
    for transcript, meeting in zip(transcripts, meetings, strict=True):
        if languages := other_languages(texts_of(meeting), recogniser, are_stated=False):
            raise MeetMixError(f"{transcript.origin}: {refusal(languages)}")
    return list(redact(meetings, recogniser))


def _targets(out: Path, transcripts: Sequence[NewTranscript]) -> list[Path]:
    """Create `out`, and return the path NAME.draft.md in it for each transcript.

    The name is not NAME.minutes.md, because a corpus would treat that file as reference minutes and train on it.
    """
    stems = (
        re.sub(r"[^\w. -]+", "_", transcript.name).lstrip(".").encode()[:_MOST_NAME_BYTES] for transcript in transcripts
    )
    targets = [out / f"{stem.decode(errors='ignore')}.draft.md" for stem in stems]
    uses = Counter(target.name.casefold() for target in targets)
    if taken := [str(target) for target in targets if target.exists() or uses[target.name.casefold()] > 1]:
        raise MeetMixError(f"--out: {some_of(taken)} would be overwritten. Name another folder, or fewer files.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MeetMixError(f"--out: {out} cannot be written: {error.strerror}.") from error
    return targets


def _warn(transcript: NewTranscript, characters: int, row: dict[str, Any], window: int) -> None:
    if row["truncated"]:
        kept = row["transcript_chars"] / characters
        log.warning(
            f"{transcript.origin} was cut to fit the window of {window:,} tokens: "
            f"the minutes cover only its first {kept:.0%}."
        )
    if row["parts"] > 1:
        log.info(f"{transcript.origin} is over the window of {window:,} tokens: it was read in {row['parts']} parts.")
    if row["empty_parts"]:
        log.warning(f"The minutes of {transcript.origin} lack {row['empty_parts']} parts, which got no minutes.")
    if row["cut_parts"]:
        log.warning(
            f"The minutes of {row['cut_parts']} parts of {transcript.origin} were cut before they were merged. Raise "
            "generation.max_new_tokens, and keep generation.window over twice as large."
        )
    if row["finish_reason"] == "length":
        log.warning(f"The minutes of {transcript.origin} were cut at generation.max_new_tokens.")
    if not row["text"] or is_looping(row["text"]):
        log.warning(f"The minutes of {transcript.origin} {'repeat themselves' if row['text'] else 'are empty'}.")
