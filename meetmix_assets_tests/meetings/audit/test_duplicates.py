import random

import pytest

from meetmix_assets.core.turns import turns_in
from meetmix_assets.meetings.audit.duplicates import find_twins

DRAW = random.Random(0)
WORDS = [f"w{n}" for n in range(3000)]
OPENING = " ".join(DRAW.choices(WORDS, k=60))
TEXTS = [f"Chair: {OPENING} " + " ".join(DRAW.choices(WORDS, k=800)) for _ in range(200)]


def misheard(text):
    return " ".join(word if DRAW.random() > 0.08 else "um" for word in text.split())


@pytest.mark.parametrize(
    "copy_of",
    [
        str,
        lambda text: text.upper().replace("CHAIR", "Ana Ruiz").replace(" ", ", "),
        misheard,
        lambda text: text[2000:3500],
    ],
)
def test_a_copy_is_found_among_meetings_that_all_open_alike(copy_of):
    texts = [*TEXTS, *map(copy_of, TEXTS[:20])]
    twins = find_twins(list(map(turns_in, texts)), ["train"] * 200 + ["test"] * 20)
    assert [(pair.earlier, pair.later) for pair in twins] == [(n, 200 + n) for n in range(20)]


def test_a_twin_in_its_own_split_does_not_hide_one_in_another():
    kinds = ["train", *["test"] * 10]
    twins = list(find_twins([turns_in("A: Hi.")] * 11, kinds))
    assert {pair.later for pair in twins if pair.earlier == 0} == set(range(1, 11))
    assert len(twins) < 2 * len(kinds)
