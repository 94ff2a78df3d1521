"""Converting an exported transcript, in any layout, to one `Speaker: text` turn on each line."""

import re
from dataclasses import dataclass, replace

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.markdown import markdown_text
from meetmix_assets.core.formats.office import word_text
from meetmix_assets.core.formats.pdf import pdf_text
from meetmix_assets.core.formats.text import decode
from meetmix_assets.core.turns import Turns, Utterance, merged_turns, transcript_of
from meetmix_assets.meetings.corpora.layouts.captions import has_cues
from meetmix_assets.meetings.corpora.layouts.layout import Document
from meetmix_assets.meetings.corpora.layouts.registry import FALLBACK, LAYOUTS
from meetmix_assets.study.settings import Corpus

CAPTION_SUFFIXES = (".vtt", ".srt", ".sbv")
DOCUMENT_SUFFIXES = (".docx", ".txt", ".md", ".pdf")
MAX_DOCUMENT_MB = 100
# It is in stored fingerprints. After a change to the readers, number it in `store/migrations.py` and leave this alone.
READER_VERSION = 3

_OTHER_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_MARK = r"[\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069\ufeff]"
_DIRECTION_MARK = re.compile(_MARK)
# The start of a line up to its label's colon or time, and its end. Within speech, such a mark is part of the text.
_MARKS_AROUND_A_LABEL = re.compile(
    rf"^(?:[^\n]{{0,120}}?[^\d\n][:\uff1a]|[^\n]{{0,120}}?\d:\d\d[\d:\])]*|)(?: |{_MARK})*|(?:{_MARK} ?)+$",
    re.MULTILINE,
)
_WORDS_IN_A_HEADER_AND_FOOTER = 25


@dataclass(frozen=True)
class FileText:
    text: str
    turns: Turns = ()
    layout: str | None = None
    share_read: float | None = None
    """The share of the file's different words that are in `text`, or None if nothing suggests that words were lost."""


def document_text(name: str, data: bytes, encoding: str | None = None, is_minutes: bool = True) -> str:
    if name.lower().endswith(".docx"):
        text = word_text(name, data, as_shown=is_minutes)
    else:
        text = pdf_text(name, data) if name.lower().endswith(".pdf") else decode(data, name, encoding)
        if name.lower().endswith(".md") or text.startswith("---\n") or "data:image/" in text:
            text = markdown_text(text)
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def read_transcript_file(name: str, data: bytes, corpus: Corpus) -> FileText:
    """Read the file in its corpus's layout or, without one, in the layout that its structure shows."""
    text = document_text(name, data, corpus.encoding, is_minutes=False)
    turns, layout = turns_and_layout(name, text, corpus)
    transcript = transcript_of(turns)
    # Gemini's notes are left out on purpose, and can be most of a short meeting's file.
    return FileText(transcript, turns, layout, None if layout == "google-meet" else _share_read(text, transcript))


def turns_and_layout(name: str, text: str, corpus: Corpus) -> tuple[Turns, str]:
    """Where `speaker_pattern` finds nobody the labels are looked for as usual, since a corpus may mix products."""
    document = _document(name, text)
    if not corpus.speaker_pattern:
        return _read(name, document, corpus.layout)
    for attempt in (replace(document, speaker_pattern=re.compile(corpus.speaker_pattern)), document):
        turns, layout = _read(name, attempt, corpus.layout)
        if not turns or any(turn.speaker for turn in turns):
            return turns, layout
    raise MeetMixError(f"{name} has no line that `speaker_pattern` matches. Its first is: {turns[0].text:.80}")


def _document(name: str, text: str) -> Document:
    if not text.isascii():
        text = _OTHER_SPACE.sub(" ", text)
        if _DIRECTION_MARK.search(text):
            text = _MARKS_AROUND_A_LABEL.sub(lambda found: _DIRECTION_MARK.sub("", found[0]), text)
    lines = [line.strip() for line in text.split("\n")]
    return Document(lines, name.lower().endswith(CAPTION_SUFFIXES))


def _read(name: str, document: Document, layout: str | None) -> tuple[Turns, str]:
    fitting = [layout] if layout else [key for key, found in LAYOUTS.items() if found.fits(document)]
    if document.is_caption_file and not fitting and not has_cues(document):
        if any(not line.startswith(("WEBVTT", "NOTE", "Kind:", "Language:")) for line in document.filled):
            raise MeetMixError(
                f"{name} has no cues, such as 00:00:01.000 --> 00:00:04.000. If it is plain text, name it .txt."
            )
        return [], FALLBACK
    if layout and layout != FALLBACK and not LAYOUTS[layout].fits(document) and not _read_as(layout, document):
        raise MeetMixError(f"{name} has no speech in the layout '{layout}', which its corpus's key `layout` names.")
    turns, *others = [_read_as(key, document) for key in fitting or [FALLBACK]]
    if any(transcript_of(other) != transcript_of(turns) for other in others):
        raise MeetMixError(
            f"{name} fits the layouts {' and '.join(fitting)}, which read it differently. Choose one for its corpus, "
            f'as in layout = "{fitting[0]}".'
        )
    return turns, next(iter(fitting), FALLBACK)


def _share_read(text: str, transcript: str) -> float | None:
    """Different words are counted, not characters, because times and repeated names make up most of a caption file."""
    if 2 * len(transcript) > len(text):
        return None
    words = set(filter(str.isalpha, set(text.split())))
    lost = words.difference(transcript.split())
    return 1 - len(lost) / len(words) if len(lost) > _WORDS_IN_A_HEADER_AND_FOOTER else None


def _read_as(layout: str, document: Document) -> Turns:
    return turns_of(LAYOUTS[layout].read(document))


def turns_of(utterances: list[Utterance]) -> Turns:
    names = {name: name and " ".join(_DIRECTION_MARK.sub("", name).split()) for name in dict(utterances)}
    return merged_turns((names[speaker], " ".join(text.split())) for speaker, text in utterances)
