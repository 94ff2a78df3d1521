"""The bundled model-written meetings, laid out as Teams, Zoom and Word export them."""

import io
import json
import uuid
from pathlib import PurePosixPath

import docx

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.turns import merged_turns, transcript_of
from meetmix_assets.meetings.corpora.files import File
from meetmix_assets.meetings.corpora.turn_tables import read_any_transcript
from meetmix_assets.study.settings import Corpus


def join_turns(utterances):
    return transcript_of(merged_turns(utterances))


def sample(domain):
    return [json.loads(line) for line in (BUNDLED / f"data/sample/{domain}.jsonl").read_text().splitlines()]


def cues(transcript):
    """Each turn as two cues, as captions break them."""
    for speaker, _, text in (line.partition(": ") for line in transcript.split("\n")):
        words = text.split()
        yield from ((speaker, " ".join(part)) for part in (words[:4], words[4:]) if part)


def teams_vtt(transcript):
    blocks = [
        f"{uuid.UUID(int=n + 2**127)}/{n}-0\n0:0:{n}.540 --> 0:0:{n + 1}.85\n<v {speaker}>{text}</v>"
        for n, (speaker, text) in enumerate(cues(transcript))
    ]
    return "\n\n".join(["WEBVTT", *blocks]) + "\n"


def zoom_vtt(transcript, header="WEBVTT\n\n", point="."):
    blocks = [
        f"{n}\n00:00:{n:02}{point}000 --> 00:00:{n:02}{point}900\n{speaker}: {text}"
        for n, (speaker, text) in enumerate(cues(transcript), start=1)
    ]
    return header + "\n\n".join(blocks) + "\n"


def word(*paragraphs, edit=None):
    document, file = docx.Document(), io.BytesIO()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if edit:
        edit(document)
    document.save(file)
    return file.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def export_folder(folder, domains=("design", "standup")):
    """The first domain comes from Teams, with minutes beside it; the second from Zoom, in two folders."""
    for position, domain in enumerate(domains):
        for row in sample(domain):
            name, minutes = row["id"], row["summary"] if isinstance(row["summary"], str) else row["summary"][0]
            names = (
                (f"transcripts/{name}.transcript.vtt", f"minutes/{name}.docx")
                if position
                else (f"{name}.vtt", f"{name}.minutes.docx")
            )
            contents = ((zoom_vtt if position else teams_vtt)(row["source"]), word(*minutes.split("\n")))
            write(folder / domain.title(), dict(zip(names, contents, strict=True)))
    return folder


def read_transcript(name, data, **settings):
    return read_any_transcript(File(name, PurePosixPath(name), lambda: data), data, Corpus(**settings)).text
