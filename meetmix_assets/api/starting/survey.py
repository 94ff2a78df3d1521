"""Finding the domains in a folder of meetings, and choosing split settings that leave no split empty."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.meetings.corpora.files import file_at, holds_files
from meetmix_assets.meetings.corpora.meeting import SPLIT_SPELLINGS, Meeting
from meetmix_assets.meetings.corpora.pairing import ROLE_FOLDERS, splits_of_tables
from meetmix_assets.meetings.corpora.splitting import seeded_split
from meetmix_assets.meetings.corpora.tables import TABLE_SUFFIXES
from meetmix_assets.meetings.corpora.user_corpus import Reading, read_user_corpus
from meetmix_assets.study.settings import BUILT_IN_CORPORA, Corpus
from meetmix_assets.study.values import MAX_NAME_LENGTH, RESERVED_NAMES

_FEWEST_TO_TRAIN = 3
_WANTED_TEST_MEETINGS = 20
_SEEDS_TRIED = 200
# Beyond this many meetings every seed gives nearly the shares asked for.
_LUCK_EVENS_OUT = 500


@dataclass(frozen=True)
class SurveyedDomain:
    name: str
    path: Path
    corpus: Corpus
    meetings: list[Meeting]
    reading: Reading

    def count(self, split: str) -> int:
        return sum(meeting.split == split for meeting in self.meetings if meeting.references)

    @property
    def unlabelled(self) -> int:
        return sum(not meeting.references for meeting in self.meetings)


def survey(folder: Path) -> tuple[list[SurveyedDomain], list[str]]:
    """Return the domains in `folder`, and notes for the user on whatever is in no domain."""
    if not folder.exists():
        raise MeetMixError(f"{folder} does not exist.")
    children = [c for c in sorted(folder.iterdir()) if not c.name.startswith((".", "~$"))] if folder.is_dir() else []
    parts = [child for child in children if holds_files(child) or child.suffix.lower() in TABLE_SUFFIXES]
    is_one_corpus = any(part.stem.lower() in (*ROLE_FOLDERS, *SPLIT_SPELLINGS) for part in parts if part.is_dir())
    is_one_corpus |= any(part.stem.lower() in SPLIT_SPELLINGS for part in parts)
    # Tables such as calls.train.csv and calls.test.csv are the splits of one domain.
    is_one_corpus |= all(map(Path.is_file, parts)) and all(splits_of_tables(list(map(file_at, parts))).values())
    readings = {} if is_one_corpus else {part: _read(part) for part in parts}
    # Zoom and QMSum have a folder or a file for each meeting. Those are not separate domains.
    if all(len(reading.entries) <= 1 for reading in readings.values()):
        readings, children = {folder: _read(folder)}, []

    domains: list[SurveyedDomain] = []
    for path, reading in readings.items():
        if reading.entries:
            domains.append(_with_splits(name_for(path, [domain.name for domain in domains]), path, reading))
    notes = [problem for reading in readings.values() if not reading.entries for problem in reading.unreadable]
    named = [part.name for part in parts if part.stem.lower() in (*ROLE_FOLDERS, *SPLIT_SPELLINGS)]
    if is_one_corpus and named and (merged := [part.name for part in parts if part.name not in named]):
        notes.append(
            f"{folder} is read as one domain, because it holds {some_of(named)}. So {some_of(merged)} are no domains "
            f"of their own. To make them separate domains, rename or move {some_of(named)}."
        )
    notes += [
        f"{domain.name} is scored but left out of every mixture (test_only), as it has too few meetings with minutes."
        for domain in domains
        if domain.corpus.test_only
    ]
    if not domains:
        raise MeetMixError("\n".join(notes))
    loose = [child for child in children if child not in readings and child.suffix != ".toml"]
    return domains, notes + [f"{child} is in no domain. Move it into a subfolder to have it read." for child in loose]


def _read(path: Path) -> Reading:
    """Read the meetings, with the transcripts that have no minutes if there are any."""
    strict = read_user_corpus(path, Corpus())
    if not strict.unreadable and all(skipped.kind != "unpaired" for skipped in strict.left_out):
        return strict
    lenient = read_user_corpus(path, Corpus(keep_unlabelled=True))
    return lenient if len(lenient.entries) > len(strict.entries) else strict


def name_for(path: Path, taken: list[str]) -> str:
    stem = path.name if path.is_dir() else path.name.partition(".tar")[0].removesuffix(path.suffix)
    letters = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode().lower()
    name = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[: MAX_NAME_LENGTH - 8] or "meetings"
    # With the name of a built-in corpus, the folder would be read in that publisher's format.
    name = f"our-{name}" if name in (*RESERVED_NAMES, *BUILT_IN_CORPORA) else name
    return next(option for option in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if option not in taken)


def _with_splits(name: str, path: Path, reading: Reading) -> SurveyedDomain:
    meetings = reading.with_languages(None).meetings
    if reading.entries[0].split_is_stated:
        corpus = Corpus(test_only=not any(m.split == "train" and m.references for m in meetings))
        return SurveyedDomain(name, path, corpus, meetings, reading)
    units = Counter(meeting.group_id or meeting.id for meeting in meetings if meeting.references)
    corpus = _fitting_splits(units) if len(units) >= _FEWEST_TO_TRAIN else Corpus(test_only=True)
    meetings = [replace(meeting, split=seeded_split(meeting.group_id or meeting.id, corpus)) for meeting in meetings]
    return SurveyedDomain(name, path, corpus, meetings, reading)


def _fitting_splits(units: Counter[str]) -> Corpus:
    """Choose the shares of the splits, and the split seed that comes nearest to those shares.

    Splits are assigned by a hash, so with an unlucky seed a small corpus could get no test meeting at all.
    """
    total = units.total()
    shares = {
        "test": round(min(0.3 if total > 3 else 0.33, max(0.1, _WANTED_TEST_MEETINGS / total)), 2),
        "dev": round(max(0.1, 1 / total), 2),
    }
    shares["train"] = 1 - sum(shares.values())

    def misfit(corpus: Corpus) -> tuple[int, float]:
        sizes: Counter[str] = Counter()
        for unit, size in units.items():
            sizes[seeded_split(unit, corpus)] += size
        return -len(sizes), sum(abs(sizes[split] - share * total) for split, share in shares.items())

    seeds = range(_SEEDS_TRIED if len(units) < _LUCK_EVENS_OUT else 1)
    return min(
        (Corpus(test_share=shares["test"], dev_share=shares["dev"], split_seed=seed) for seed in seeds), key=misfit
    )
