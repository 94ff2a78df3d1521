"""An IRC log. Where a scribe types what others say, as at the W3C, the words go to the person who said them."""

import re
from itertools import pairwise

from meetmix_assets.core.turns import Utterance
from meetmix_assets.meetings.corpora.layouts.labels import labelled
from meetmix_assets.meetings.corpora.layouts.layout import TIME, Document, Layout

_MESSAGE = re.compile(rf"(?:\[?{TIME}\]?\s+)?<[@+ ]?([^\s<>/:]{{1,40}})>\s+(.*)")
_ON_THE_WEB = re.compile(rf"{TIME} \[([^\s\]]{{1,40}})\]")
_SERVER_NOTICE = re.compile(rf"(?:\[?{TIME}\]?\s+)?(?:-!-|-->|<--|\*\*\*|--- ).*")
_BOTS = ("rrsagent", "zakim", "trackbot", "gb", "agendabot")
_NEW_SCRIBE = re.compile(r"scribe(?:nick)?\s*(?::\s*(\S+)|\+\s*(\S*))", re.IGNORECASE)
_COMMAND = re.compile(
    rf"(?:present|regrets|agenda)\s*[+:-].*|q[+?-]|ack \S+|(?:{'|'.join(_BOTS)}),.*|\S+ has (?:joined|left) #\S+",
    re.IGNORECASE,
)
_CONTINUATION = re.compile(r"(?:\.\.\.?|\N{HORIZONTAL ELLIPSIS})\s*")


def _messages(document: Document) -> Document:
    """On its web page, a log has each message under `09:10:00 [nick]`. The scribe's commands show that it is one."""
    if "]\n" not in document.head_text or not any(
        _NEW_SCRIBE.fullmatch(line) or " joined #" in line for line in document.head
    ):
        return document
    found = ((_ON_THE_WEB.fullmatch(above), line) for above, line in pairwise(document.filled))
    return Document([f"<{heading[1]}> {line}" for heading, line in found if heading] or document.lines)


def _fits(document: Document) -> bool:
    document = _messages(document)
    if "> " not in document.head_text.replace("--> ", "") and ">\t" not in document.head_text:
        return False
    messages = [found for line in document.head if (found := _MESSAGE.fullmatch(line)) and f"</{found[1]}>" not in line]
    return 2 * len(messages) > len(document.head)


def _read(document: Document) -> list[Utterance]:
    utterances: list[Utterance] = []
    scribes: set[str] = set()
    minuted: dict[str, str] = {}  # The person whom each scribe last wrote for.
    for line in _messages(document).filled:
        if (message := _MESSAGE.fullmatch(line)) is None:
            utterances += [] if _SERVER_NOTICE.fullmatch(line) else [(None, line)]
            continue
        nick, text = message.groups()
        if appointed := _NEW_SCRIBE.fullmatch(text):
            scribes = {appointed[1].lower()} if appointed[1] else scribes | {(appointed[2] or nick).lower()}
        elif nick.lower() in _BOTS or _COMMAND.fullmatch(text):
            continue
        elif nick in minuted and (dots := _CONTINUATION.match(text)):
            utterances.append((minuted[nick], text[dots.end() :]))
        elif nick.lower() in scribes and (spoken := labelled(text))[0]:
            minuted[nick] = str(spoken[0])
            utterances.append(spoken)
        else:
            utterances.append((nick, text))
    return utterances


IRC = Layout(_fits, _read)
