"""The English part of the ELITR Minuting Corpus, with its three test sets and every human reference."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.text import decode
from meetmix_assets.core.turns import Turns, merged_turns
from meetmix_assets.meetings.corpora.archive import read_members
from meetmix_assets.meetings.corpora.meeting import Meeting, Split

# The pattern names the human-written minutes explicitly, because system outputs are in folders with the same layout.
_FILES = (
    r"(?P<id>meeting_en_(?P<subset>train|dev|test|test2|test2023)_\d+)/"
    r"(?P<file>transcript_MAN[^/]*|minutes_(?i:GENER\d*_annot\d+|ORIG)(?:\.deidentified)?)\.txt"
)
_SPLITS: dict[str, Split] = {"train": "train", "dev": "dev"}
_LABEL = re.compile(r"\(\?*(PERSON\d+)?\?*\):?\s*")


def read_elitr(paths: Sequence[Path]) -> list[Meeting]:
    copies: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    for match, data in read_members(paths, _FILES):
        if "submissions-and-scores/" not in match.string:
            folder = match.string.rpartition("/")[0]
            copies[match["id"], match["subset"]][folder][match["file"]] = decode(data, match.string).strip()
    # AutoMin's repository repeats test and test2 under test_data/, with fewer references than the corpus has.
    return [
        _meeting(name, subset, folders[min(folders, key=lambda folder: "test_data/" in folder)])
        for (name, subset), folders in copies.items()
    ]


def _meeting(name: str, subset: str, files: dict[str, str]) -> Meeting:
    transcripts = [text for file, text in files.items() if file.startswith("transcript")]
    references = {file: text for file, text in files.items() if file.startswith("minutes") and text}
    if len(transcripts) != 1 or not references:
        raise MeetMixError(f"{name} has {len(transcripts)} transcripts and {len(references)} minutes.")
    split = _SPLITS.get(subset, "test")
    return Meeting(name, split, _turns(transcripts[0]), references, subset=subset if split == "test" else None)


def _turns(transcript: str) -> Turns:
    """Convert a transcript to turns. A speaker label starts a turn, and unlabelled lines continue it."""
    speaker = None
    utterances: list[tuple[str | None, str]] = []
    for line in map(str.strip, transcript.split("\n")):
        if label := _LABEL.match(line):
            speaker = label[1] or "Unknown"
        utterances.append((speaker, line[label.end() :] if label else line))
    return merged_turns(utterances)
