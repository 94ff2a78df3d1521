"""How many of the people's names that AMI's annotators marked are replaced, and how many other words.

    python -m benchmarks.redaction [--split dev] [--meetings 10] [--lower-case]

The thresholds were chosen on training and dev meetings, so the test meetings are the default. AMI's speakers are
labelled by role, so no name comes from a label. A name's words are the capitalised words of a PERSON in the layer
`namedEntities`, without job titles and acronyms. Each occurrence counts.
"""

import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lxml import etree

from benchmarks.measuring import options_parser, show
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import SPLITS, Meeting
from meetmix_assets.meetings.corpora.public.ami import read_ami
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE, corpora_folder
from meetmix_assets.meetings.corpora.public.nxt import Element, parse_xml
from meetmix_assets.meetings.redaction.bert import BertRecogniser
from meetmix_assets.meetings.redaction.lexicon import WORD
from meetmix_assets.meetings.redaction.recogniser import CachedRecogniser
from meetmix_assets.meetings.redaction.redactor import Redacted, redact

_MARK = "\ue000"
"""It is put before each word of a name, and passes through MeetMix's own reader of AMI."""
_NITE = "{http://nite.sourceforge.net/}"
_PERSON = "id(ne_11"
_JOB_TITLE = re.compile(
    r"(?:design(?:er)?|developer|expert|graphical|industrial|interaction|interface|leader|manager|market(?:ing)?"
    r"|miss|mom|product|program(?:me)?|project|research|technical|user)(?:'?s)?",
    re.IGNORECASE,
)


def marked_meetings(paths: Sequence[Path]) -> list[Meeting]:
    """Return the meetings that have the layer, with a mark before each word of a name."""
    wanted = r"(?:words|dialogueActs|abstractive|corpusResources|namedEntities)/[^/]+\.xml"
    files = {match[0].lstrip("/"): data for match, data in read_members(paths, wanted)}
    layers = [name for name in files if name.startswith("namedEntities/")]
    for layer in layers:
        name = layer.replace("namedEntities/", "words/").replace(".ne.", ".words.")
        words = parse_xml(name, files[name])
        for word in set(_people(parse_xml(layer, files[layer]), list(words))):
            if word.text and word.text[0].isupper() and "_" not in word.text and not _JOB_TITLE.fullmatch(word.text):
                word.text = _MARK + word.text
        files[name] = etree.tostring(words)
    annotated = {Path(layer).name.partition(".")[0] for layer in layers}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(data)
        return [meeting for meeting in read_ami([Path(folder)]) if meeting.id in annotated]


def _people(layer: Element, words: list[Element]) -> Iterator[Element]:
    positions = {word.get(f"{_NITE}id"): position for position, word in enumerate(words)}
    for entity in layer.iter("named-entity"):
        if any(_PERSON in pointer.get("href", "") for pointer in entity.iterfind(f"{_NITE}pointer")):
            for link in entity.iterfind(f"{_NITE}child"):
                ends = re.findall(r"id\(([^)]+)\)", link.get("href", ""))
                yield from words[positions[ends[0]] : positions[ends[-1]] + 1]


def _unmarked(meeting: Meeting, lower_case: bool) -> Meeting:
    texts = (turn.text.replace(_MARK, "") for turn in meeting.turns)
    turns = [
        t._replace(text=text.lower() if lower_case else text) for t, text in zip(meeting.turns, texts, strict=True)
    ]
    return replace(meeting, turns=turns, references={})


def _outcomes(marked: Meeting, redacted: Redacted) -> Iterator[tuple[bool, bool]]:
    """For each spoken word, yield whether it is a name and whether it was replaced."""
    for gold, before, after in zip(marked.turns, redacted.original.turns, redacted.meeting.turns, strict=True):
        are_names = [gold.text[word.start() - 1] == _MARK for word in WORD.finditer(gold.text)]
        old, new = WORD.findall(before.text), WORD.findall(after.text)
        # A replaced address or number can have another number of words.
        are_replaced = map(str.__ne__, old, new) if len(old) == len(new) else (word not in new for word in old)
        yield from zip(are_names, are_replaced, strict=True)


def measure(meetings: Sequence[Meeting], lower_case: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        recogniser, started = CachedRecogniser(BertRecogniser(), Path(folder, "cache")), time.process_time()
        redacted = list(redact([_unmarked(meeting, lower_case) for meeting in meetings], recogniser))
        seconds = time.process_time() - started
    outcomes = [outcome for pair in zip(meetings, redacted, strict=True) for outcome in _outcomes(*pair)]
    names, others = ([replaced for is_name, replaced in outcomes if is_name == kind] for kind in (True, False))
    return {
        "meetings": len(meetings),
        "words of names": len(names),
        "words of names replaced": sum(names),
        "recall": round(sum(names) / len(names), 3),
        "other words": len(others),
        "other words replaced": sum(others),
        "share of other words replaced": round(sum(others) / len(others), 5),
        "words per CPU-second, with loading": round(len(outcomes) / seconds),
    }


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--meetings", type=int, help="a seeded sample of this many")
    parser.add_argument("--lower-case", action="store_true", help="remove the capitals, as automatic captions do")
    options = parser.parse_args()
    if not (folder := corpora_folder()) or not (paths := CATALOGUE["ami"].find_in(folder)):
        sys.exit("Set MEETMIX_CORPORA to a folder that has AMI: see docs/corpora.md.")
    of_split = (meeting for meeting in marked_meetings(paths) if meeting.split == options.split)
    sample = shuffled(of_split, "redaction", key=lambda meeting: meeting.id)[: options.meetings]
    show(measure(sample, options.lower_case), options)


if __name__ == "__main__":
    main()
