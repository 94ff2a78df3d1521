"""The public corpora's test meetings, from the folder that MEETMIX_CORPORA names."""

import sys
from functools import cache

from meetmix_assets.core.hashing import shuffled
from meetmix_assets.llm.hub import ModelSource, resolve_commit
from meetmix_assets.meetings.corpora.meeting import Meeting
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE, corpora_folder

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def from_hub(name: str) -> ModelSource:
    return ModelSource(name, resolve_commit(name, None))


def real_meetings(count: int) -> list[Meeting]:
    """A seeded draw from the pooled test sets of AMI, ICSI, ELITR and EuroParlMin, in file order."""
    meetings = _test_meetings()
    return [meetings[n] for n in sorted(shuffled(range(len(meetings)), "benchmark")[:count])]


def reference_of(meeting: Meeting) -> str:
    return next(iter(meeting.references.values()))


def extract(meeting: Meeting, system: int) -> str:
    """Return a stretch of the transcript as long as the reference, to stand in for a system's minutes."""
    words, length = meeting.transcript.split(" "), len(reference_of(meeting).split())
    start = system * max(1, (len(words) - length) // 10) % max(1, len(words) // 2)
    return " ".join(words[start : start + length])


def public_corpus(name: str) -> list[Meeting]:
    """Return all the corpus's meetings, or none if the folder lacks it."""
    if (folder := corpora_folder()) is None:
        sys.exit("Set MEETMIX_CORPORA to a folder of the public corpora: see docs/corpora.md.")
    paths = CATALOGUE[name].find_in(folder)
    return CATALOGUE[name].read(paths) if paths else []


@cache
def _test_meetings() -> list[Meeting]:
    found = map(public_corpus, ("ami", "icsi", "elitr", "epm"))
    return [meeting for meetings in found for meeting in meetings if meeting.split == "test"]
