import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.meetings.audit.sketches import resemble_any, sketch_of

WORDS = [f"w{n}" for n in range(3000)]


def turns(seed, count=300):
    chance = random.Random(seed)
    return [f"{chance.choice(['Ana', 'Bo'])}: {' '.join(chance.choices(WORDS, k=12))}" for _ in range(count)]


SKETCHES = [sketch_of("\n".join(turns(seed))) for seed in range(5)]
EDITS = {
    "a speaker renamed": lambda lines: [line.replace("Ana:", "Dr. Ana Ruiz (guest):") for line in lines],
    "in capitals": lambda lines: [line.upper() for line in lines],
    "a word of each turn corrected": lambda lines: [f"{line.rpartition(' ')[0]} other" for line in lines],
    "its first fifth": lambda lines: lines[:60],
    "within a longer recording": lambda lines: turns(8) + lines + turns(9),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_transcript_is_recognised(edit):
    assert all(resemble_any(["\n".join(EDITS[edit](turns(seed))) for seed in range(5)], SKETCHES))


@given(st.integers(10, 10**6), st.integers(1, 60))
def test_another_meeting_that_opens_alike_is_not(seed, count):
    assert not any(resemble_any(["\n".join(turns(0)[: count // 5] + turns(seed, count))], SKETCHES))


def test_short_meetings_that_follow_one_formula_are_told_apart():
    def meeting(item):
        return f"Clerk: Item {item} is up for a vote.\nChair: Members, please cast your votes. The motion carries."

    sketches = [sketch_of(meeting("nine, the new bridge,"))]
    again = meeting("nine, the new bridge,").replace("Chair", "Mayor") + " Thanks."
    assert list(resemble_any([meeting("ten, the park,"), again], sketches)) == [False, True]


def test_nothing_resembles_no_sketch():
    assert list(resemble_any(["Ana: Hello."], [])) == [False]


def test_sketches_stay_as_exports_stored_them():
    assert sketch_of("Ana: The council voted for it.\nBø: Très bien.") == "RbX0LucH2UrgO7m0J5Vh9g=="
