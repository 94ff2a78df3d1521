"""Stand-in lengths for the public corpora's meetings, from the paper's Tables 10 and 13, in Mistral's tokens."""

import math
from collections.abc import Iterator
from statistics import NormalDist

# Rough figures, for when no tokenizer is at hand.
CHARACTERS_PER_TOKEN, PROMPT_TOKENS = 3.7, 80

_PAPERS_ROOM = 16_000
_LEAST_SPREAD = 0.3

# By corpus and split: the number of meetings, their median length, and how many are longer than the paper's window.
_TRANSCRIPTS = {
    "ami": {"train": (98, 7558, 0), "dev": (20, 7212, 0), "test": (20, 8632, 0)},
    "icsi": {"train": (43, 15_667, 22), "dev": (9, 16_596, 6), "test": (6, 13_352, 2)},
    "elitr": {"train": (84, 12_105, 28), "dev": (10, 10_746, 3), "test": (38, 11_200, 5)},
    "epm": {"train": (2065, 9077, 529), "dev": (187, 517, 9), "test": (242, 394, 1)},
    "mb": {"train": (5169, 1890, 397), "dev": (861, 1589, 58), "test": (862, 1294, 31)},
}
# The paper gives the mean length of the test references only.
_MINUTES = {"ami": 376, "icsi": 628, "elitr": 623, "epm": 472, "mb": 101}


def estimated_tokens(text: str) -> int:
    """Tokenizers are made for English, and need about a token for every two bytes of other scripts."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / CHARACTERS_PER_TOKEN + (len(text.encode()) - plain) / 2)


def typical_lengths(corpus: str) -> Iterator[tuple[str, int, int]]:
    """Yield a split, a transcript's tokens and its minutes' tokens for each meeting.

    The lengths are log-normal, with the published median and the published share beyond the window.
    """
    normal = NormalDist()
    for split, (meetings, median, too_long) in _TRANSCRIPTS[corpus].items():
        beyond = normal.inv_cdf(1 - too_long / meetings) if too_long else math.inf
        spread = max(_LEAST_SPREAD, math.log(_PAPERS_ROOM / median) / beyond)
        for number in range(meetings):
            length = median * math.exp(spread * normal.inv_cdf((number + 0.5) / meetings))
            yield split, max(1, round(length)), _MINUTES[corpus]
