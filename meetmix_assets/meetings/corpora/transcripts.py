"""Converting an exported transcript, in any layout, to one `Speaker: text` turn on each line."""

import re
from dataclasses import dataclass

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.office import word_text
from meetmix_assets.core.formats.pdf import pdf_text
from meetmix_assets.core.formats.text import decode
from meetmix_assets.meetings.corpora.layouts.captions import has_cues
from meetmix_assets.meetings.corpora.layouts.layout import Document, Utterance
from meetmix_assets.meetings.corpora.layouts.recogniser_json import recognised_speech
from meetmix_assets.meetings.corpora.layouts.registry import FALLBACK, LAYOUTS
from meetmix_assets.meetings.corpora.meeting import join_turns

CAPTION_SUFFIXES = (".vtt", ".srt", ".sbv")
DOCUMENT_SUFFIXES = (".docx", ".txt", ".md", ".pdf")
MAX_DOCUMENT_MB = 100
# Increase this when a change makes the same file give a different transcript, so that stored corpora are read again.
READER_VERSION = 3
RECOGNISER_JSON = "a speech recogniser's JSON"

_OTHER_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_FEWEST_WORDS_TO_COMPARE = 30


@dataclass(frozen=True)
class ReadTranscript:
    text: str
    layout: str
    share_read: float | None
    """The share of the file's different words that are in `text`, or None if nothing suggests that words were lost."""


def document_text(name: str, data: bytes, encoding: str | None = None, is_minutes: bool = True) -> str:
    if name.lower().endswith(".docx"):
        text = word_text(name, data, as_shown=is_minutes)
    else:
        text = pdf_text(name, data) if name.lower().endswith(".pdf") else decode(data, name, encoding)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def read_transcript(name: str, data: bytes, encoding: str | None = None, layout: str | None = None) -> str:
    return read_transcript_file(name, data, encoding, layout).text


def read_transcript_file(
    name: str, data: bytes, encoding: str | None = None, layout: str | None = None
) -> ReadTranscript:
    """Read the file in the named layout or, without one, in the layout that its structure shows."""
    text = document_text(name, data, encoding, is_minutes=False)
    if name.lower().endswith(".json") and (speech := recognised_speech(text)) is not None:
        transcript, layout = _joined(speech), RECOGNISER_JSON
    else:
        transcript, layout = _with_its_layout(name, text, layout)
    # Gemini's notes are left out on purpose, and can be most of a short meeting's file.
    return ReadTranscript(transcript, layout, None if layout == "google-meet" else _share_read(text, transcript))


def is_recogniser_json(name: str, data: bytes, encoding: str | None = None) -> bool:
    return name.lower().endswith(".json") and recognised_speech(decode(data, name, encoding)) is not None


def transcript_of(name: str, text: str, layout: str | None = None) -> str:
    return _with_its_layout(name, text, layout)[0]


def _with_its_layout(name: str, text: str, layout: str | None) -> tuple[str, str]:
    lines = [line.strip() for line in (text if text.isascii() else _OTHER_SPACE.sub(" ", text)).split("\n")]
    document = Document(lines, name.lower().endswith(CAPTION_SUFFIXES))
    fitting = (
        [layout] if layout else [key for key, found in LAYOUTS.items() if key != FALLBACK and found.fits(document)]
    )
    if document.is_caption_file and not fitting and not has_cues(document):
        if any(not line.startswith(("WEBVTT", "NOTE", "Kind:", "Language:")) for line in document.filled):
            raise MeetMixError(
                f"{name} has no cues, such as 00:00:01.000 --> 00:00:04.000. If it is plain text, name it .txt."
            )
        return "", FALLBACK
    if layout and not LAYOUTS[layout].fits(document) and not _read_as(layout, document):
        raise MeetMixError(f"{name} has no speech in the layout '{layout}', which its corpus's key `layout` names.")
    transcript, *others = {_read_as(key, document) for key in fitting or [FALLBACK]}
    if others:
        raise MeetMixError(
            f"{name} fits the layouts {' and '.join(fitting)}, which read it differently. Choose one for its corpus, "
            f'as in layout = "{fitting[0]}".'
        )
    return transcript, next(iter(fitting), FALLBACK)


def _share_read(text: str, transcript: str) -> float | None:
    """Different words are counted, not characters, because times and repeated names make up most of a caption file."""
    if 2 * len(transcript) > len(text):
        return None
    words = set(filter(str.isalpha, set(text.split())))
    return len(words.intersection(transcript.split())) / len(words) if len(words) >= _FEWEST_WORDS_TO_COMPARE else None


def _read_as(layout: str, document: Document) -> str:
    return _joined(LAYOUTS[layout].read(document))


def _joined(utterances: list[Utterance]) -> str:
    return join_turns([(speaker and " ".join(speaker.split()), " ".join(text.split())) for speaker, text in utterances])
