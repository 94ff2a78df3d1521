"""Marks the names that their place gives away, whatever a recogniser says: in labels, in handles and in lists."""

import regex

from meetmix_assets.core.turns import Turns
from meetmix_assets.meetings.redaction.lexicon import WORD, is_ordinary, key_of
from meetmix_assets.meetings.redaction.people import name_in_label
from meetmix_assets.meetings.redaction.recogniser import MarkedText

_HANDLE = regex.compile(r"(?i)(?<=(?<![\w.+-])@|linkedin\.com/in/)(?!channel\b)\p{L}[\w.-]{2,}")
_COLUMN_OF_PEOPLE = regex.compile(
    r"(?i)(?:attendee|author|chair|host|invitee|organi[sz]er|participant|speaker)s?(?:[ _]?names?)?"
)
_LISTED = regex.compile(r"[^|;,/\n]+")


def with_labels_marked(transcript: MarkedText, turns: Turns) -> MarkedText:
    starts, line_start = set(transcript.starts), 0
    names = {speaker: name_in_label(speaker) for speaker in {turn.speaker for turn in turns} if speaker}
    for turn in turns:
        if turn.speaker:
            words = WORD.finditer(turn.label)
            starts.update(line_start + word.start() for word in words if key_of(word[0]) in names[turn.speaker])
        line_start += len(turn.line) + 1
    return MarkedText(transcript.text, frozenset(starts))


def with_handles_marked(marked: MarkedText) -> MarkedText:
    words = (word for handle in _HANDLE.finditer(marked.text) for word in WORD.finditer(marked.text, *handle.span()))
    names = (word.start() for word in words if len(word[0]) > 2 and not is_ordinary(key_of(word[0])))
    return MarkedText(marked.text, marked.starts.union(names))


def with_listed_people_marked(cell: MarkedText, column: str) -> MarkedText:
    """Each item in a column such as `attendees` is read as a speaker's label is."""
    if not _COLUMN_OF_PEOPLE.fullmatch(column):
        return cell
    names = {key for item in _LISTED.findall(cell.text) for key in name_in_label(item)}
    words = WORD.finditer(cell.text)
    return MarkedText(cell.text, cell.starts.union(word.start() for word in words if key_of(word[0]) in names))
