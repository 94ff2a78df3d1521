"""The meetings that a rehearsal works on: the study's longest, and some of typical length for timing."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self, TypeVar

from meetmix_assets.assets.data.corpora import used_meetings_as_read
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.splits import stored_meetings
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.progress import log
from meetmix_assets.meetings.corpora.external import match_external_minutes
from meetmix_assets.meetings.corpora.jsonl import read_jsonl_corpus
from meetmix_assets.meetings.pruning.guard import can_guard
from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.outputs import Partition

T = TypeVar("T")
MeetingTexts = Sequence[str]
"""A transcript and its minutes."""

_TYPICAL_MEETINGS = 32
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Material:
    hardest_to_train: list[MeetingTexts]
    """The longest meeting, and the one with the longest minutes, whose logits take the most memory."""
    typical_to_train: list[MeetingTexts]
    longest_test: MeetingTexts
    typical_tests: list[MeetingTexts]
    longest_to_prune: str
    longest_to_judge: MeetingTexts

    def save(self, folder: Path) -> None:
        write_json(folder / "material.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "material.json"))


@dataclass(frozen=True)
class _Meeting:
    domain: str
    id: str
    split: str
    language: str
    texts: MeetingTexts


def gather_material(jobs: Sequence[Job], partitions: Sequence[Partition]) -> Material:
    """`jobs` are those of the study's corpora. Lengths are in characters, as tokenising a corpus takes minutes.

    Each task gets only meetings that a run of `partitions` would give it, because its model may be behind an API.
    Where there are none, model-written meetings stand in.
    """
    window = jobs[0].study.tokens.window * _CHARACTERS_PER_TOKEN
    meetings = [meeting for job in jobs for meeting in _meetings_of(job) if meeting.texts[1]]
    tested, others = [m for m in meetings if m.split == "test"], [m for m in meetings if m.split != "test"]
    pruned = [m for m in others if can_guard(m.language) and Partition("pruned_transcripts", m.domain) in partitions]
    train, test, to_prune, to_judge = (
        [meeting.texts for meeting in chosen] or _stand_ins(jobs[0])
        for chosen in (others, tested, pruned, _judged(jobs[0].workspace, partitions, tested))
    )
    leave_room = [pair for pair in train if len(pair[1]) < window / 2] or train
    longest = max(leave_room, key=lambda pair: len(pair[0]) + len(pair[1]))
    wordiest = max(leave_room, key=lambda pair: len(pair[1]))
    return Material(
        hardest_to_train=[longest] if wordiest == longest else [longest, wordiest],
        typical_to_train=_typical(leave_room, window),
        longest_test=_longest(test),
        typical_tests=_typical(test, window),
        longest_to_prune=_longest(to_prune)[0],
        longest_to_judge=_longest(to_judge),
    )


def _longest(pairs: list[MeetingTexts]) -> MeetingTexts:
    return max(pairs, key=lambda pair: len(pair[0]))


def _judged(workspace: Workspace, partitions: Sequence[Partition], tested: list[_Meeting]) -> list[_Meeting]:
    """Minutes made elsewhere may lack some meetings, whose transcripts the judge then never gets."""
    covered: set[tuple[str, str]] = set()
    for system in (workspace.systems[p.key] for p in partitions if p.asset == "judge_scores"):
        if not system.external:
            return tested
        with suppress(MeetMixError):
            settings = workspace.study.external[system.external]
            covered |= match_external_minutes(settings, [(m.domain, m.id) for m in tested]).texts.keys()
    return [meeting for meeting in tested if (meeting.domain, meeting.id) in covered]


def _meetings_of(job: Job) -> list[_Meeting]:
    if stored := job.inputs.current(Partition("corpora", job.key)):
        rows = stored_meetings(stored).filter("used")["meeting_id", "split", "language", "transcript", "summary"].rows()
        return [_Meeting(job.key, name, split, language, texts) for name, split, language, *texts in rows]
    if source_of(job.workspace, job.key).paths:
        log.info(f"reading {job.key}")
        meetings = used_meetings_as_read(job)
        return [_Meeting(job.key, m.id, m.split, m.language, (m.transcript, m.summary)) for m in meetings]
    log.info(f"{job.key} is not downloaded, so model-written meetings that fill the window stand in for it")
    return [_Meeting(job.key, "", split, ENGLISH, texts) for split in ("train", "test") for texts in _stand_ins(job)]


def _stand_ins(job: Job) -> list[MeetingTexts]:
    samples = [m for file in sorted((BUNDLED / "data/sample").glob("*.jsonl")) for m in read_jsonl_corpus(file)]
    speech, minutes = "\n".join(m.transcript for m in samples), "\n".join(m.summary for m in samples)
    study = job.study
    longest = 6 * max(study.tokens.window, *map(study.generation_window, study.models))
    speech *= longest // len(speech) + 2
    wordiest = min(study.generation.max_new_tokens, study.tokens.window // 4) * _CHARACTERS_PER_TOKEN
    # Each starts elsewhere, so that vLLM's prefix cache cannot make the timing look better.
    return [(speech[50 * n :][: longest // n], minutes[: wordiest // n]) for n in range(1, 13)]


def _typical(pairs: list[MeetingTexts], window: int) -> list[MeetingTexts]:
    """Choose meetings evenly by their tokens and not by their number, because the time goes where the tokens are."""
    ordered = sorted(pairs, key=lambda pair: len(pair[0]))
    ends = list(accumulate(min(window, len(pair[0])) for pair in ordered))
    places = (bisect_left(ends, ends[-1] * (n + 0.5) / _TYPICAL_MEETINGS) for n in range(_TYPICAL_MEETINGS))
    return [ordered[place] for place in dict.fromkeys(places)]


def spread_over(typical: Sequence[T], count: int) -> list[T]:
    """Return up to `count` of the typical meetings, from short to long."""
    return [typical[place] for place in dict.fromkeys(int(len(typical) * (n + 0.5) / count) for n in range(count))]
