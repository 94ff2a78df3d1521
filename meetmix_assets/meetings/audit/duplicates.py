"""Finding duplicate and near-duplicate transcripts. The time grows with the amount of text, not the number of pairs."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from meetmix_assets.core.language import words_of
from meetmix_assets.core.turns import Turns, speech_of

Shingles = NDArray[np.uint64]

SHINGLE_WORDS = 4
NEARLY_THE_SAME = 0.5
"""Two texts are near duplicates if the longer one has at least this share of the shorter one's runs of words."""

_SKETCH_SIZE = 64
# A shorter text, such as a formula that opens a sitting, can lie within a long one by chance.
_SHORTEST_EXCERPT = 100
_NEIGHBOURS = 3
_CANDIDATES = 6
_NOT_A_WORD = bytes(code if chr(code).isalnum() or code > 127 else 32 for code in range(256))
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Twins:
    earlier: int
    later: int
    overlap: float


def find_twins(transcripts: Sequence[Turns], kinds: Sequence[Hashable]) -> Iterator[Twins]:
    """For each text, yield its closest earlier duplicate of each kind. A kind is, for example, one domain's split.

    Texts that share some of their lowest hashes are compared in full. The index keeps only a few texts of each kind for
    each hash, because a hash that every meeting has would otherwise make every pair a candidate.
    """
    shingles_of = lru_cache(maxsize=256)(lambda position: shingles(speech_of(transcripts[position])))
    index: dict[int, dict[Hashable, list[int]]] = defaultdict(dict)
    for position, kind in enumerate(kinds):
        hashes = shingles_of(position)
        votes: Counter[int] = Counter()
        for low in hashes[:_SKETCH_SIZE].tolist():
            votes.update(earlier for same_kind in index[low].values() for earlier in same_kind)
            holders = index[low].setdefault(kind, [])
            holders[:] = [*holders, position][-_NEIGHBOURS:]
        tried: Counter[Hashable] = Counter()
        for earlier, count in votes.most_common():
            if tried[kinds[earlier]] < _CANDIDATES and count >= min(2, len(hashes)):
                tried[kinds[earlier]] += 1
                if (overlap := _overlap(hashes, shingles_of(earlier))) >= NEARLY_THE_SAME:
                    tried[kinds[earlier]] = _CANDIDATES
                    yield Twins(earlier, position, overlap)


def shingles(speech: str) -> Shingles:
    """Return the sorted hashes of the distinct runs of words, ignoring case and punctuation."""
    spaced = speech.lower() if speech.isascii() else " ".join(words_of(speech))
    words = spaced.encode().translate(_NOT_A_WORD).split() or [speech.encode()]
    hashes = np.fromiter(map(zlib.crc32, words), np.uint64, len(words))
    width = min(SHINGLE_WORDS, len(words))
    runs = np.zeros(len(words) - width + 1, np.uint64)
    for offset in range(width):
        runs = (runs ^ runs >> np.uint64(29)) * _MIXER + hashes[offset : offset + len(runs)]
    runs = np.sort(runs * _MIXER)
    return np.asarray(runs[np.concatenate([[True], runs[1:] != runs[:-1]])])


def _overlap(first: Shingles, second: Shingles) -> float:
    shorter, longer = sorted((first, second), key=len)
    shared = int((longer[np.minimum(np.searchsorted(longer, shorter), len(longer) - 1)] == shorter).sum())
    return shared / len(shorter if len(shorter) >= _SHORTEST_EXCERPT else longer)
