"""The meetings that a rehearsal works on: the study's longest, and some of typical length for timing."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self, TypeVar

from meetmix_assets.assets.data.corpora import used_meetings_as_read
from meetmix_assets.assets.data.sources import source_of
from meetmix_assets.assets.step import Job
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.progress import log
from meetmix_assets.meetings.corpora.jsonl import read_jsonl_corpus
from meetmix_assets.meetings.corpora.references import consolidate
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

    def save(self, folder: Path) -> None:
        write_json(folder / "material.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / "material.json"))


def gather_material(jobs: Sequence[Job]) -> Material:
    """`jobs` are those of the study's corpora. Lengths are in characters, as tokenising a corpus takes minutes."""
    window = jobs[0].study.tokens.window * _CHARACTERS_PER_TOKEN
    meetings = [meeting for job in jobs for meeting in _meetings_of(job)]
    everything: list[MeetingTexts] = [pair for _, pair in meetings]
    train = [pair for split, pair in meetings if split != "test"] or everything
    test = [pair for split, pair in meetings if split == "test"] or everything
    leave_room = [pair for pair in train if len(pair[1]) < window / 2] or train
    longest = max(leave_room, key=lambda pair: len(pair[0]) + len(pair[1]))
    wordiest = max(leave_room, key=lambda pair: len(pair[1]))
    return Material(
        [longest] if wordiest == longest else [longest, wordiest],
        _typical(leave_room, window),
        max(test, key=lambda pair: len(pair[0])),
        _typical(test, window),
    )


def _meetings_of(job: Job) -> list[tuple[str, MeetingTexts]]:
    if stored := job.inputs.current(Partition("corpora", job.key)):
        rows = stored.read("meetings", "split", "transcript", "summary", "used").filter("used").rows()
        return [(split, (transcript, summary)) for split, transcript, summary, _ in rows]
    if source_of(job.workspace, job.key).paths:
        log.info(f"reading {job.key}")
        return [(m.split, (m.transcript, consolidate(m.references))) for m in used_meetings_as_read(job)]
    log.info(f"{job.key} is not downloaded, so model-written meetings that fill the window stand in for it")
    return _stand_ins(job)


def _stand_ins(job: Job) -> list[tuple[str, MeetingTexts]]:
    samples = [m for file in sorted((BUNDLED / "data/sample").glob("*.jsonl")) for m in read_jsonl_corpus(file)]
    speech, minutes = "\n".join(m.transcript for m in samples), "\n".join(consolidate(m.references) for m in samples)
    study = job.study
    longest = 6 * max(study.tokens.window, *map(study.generation_window, study.models))
    speech *= longest // len(speech) + 2
    wordiest = min(study.generation.max_new_tokens, study.tokens.window // 4) * _CHARACTERS_PER_TOKEN
    # Each starts elsewhere, so that vLLM's prefix cache cannot make the timing look better.
    pairs = [(speech[50 * n :][: longest // n], minutes[: wordiest // n]) for n in range(1, 13)]
    return [(split, pair) for split in ("train", "test") for pair in pairs]


def _typical(pairs: list[MeetingTexts], window: int) -> list[MeetingTexts]:
    """Choose meetings evenly by their tokens and not by their number, because the time goes where the tokens are."""
    ordered = sorted(pairs, key=lambda pair: len(pair[0]))
    ends = list(accumulate(min(window, len(pair[0])) for pair in ordered))
    places = (bisect_left(ends, ends[-1] * (n + 0.5) / _TYPICAL_MEETINGS) for n in range(_TYPICAL_MEETINGS))
    return [ordered[place] for place in dict.fromkeys(places)]


def spread_over(typical: Sequence[T], count: int) -> list[T]:
    """Return up to `count` of the typical meetings, from short to long."""
    return [typical[place] for place in dict.fromkeys(int(len(typical) * (n + 0.5) / count) for n in range(count))]
