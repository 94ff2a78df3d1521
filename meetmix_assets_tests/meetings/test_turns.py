"""Who speaks is found once, and every later step goes by that."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.core.lines import Lines
from meetmix_assets.core.turns import Turn, transcript_of, turns_in, turns_up_to
from meetmix_assets.evaluation.passages import Passages
from meetmix_assets.meetings.audit.duplicates import find_twins
from meetmix_assets.meetings.corpora.cells import turns_in_cell
from meetmix_assets.meetings.pruning.guard import decide
from meetmix_assets.meetings.pruning.lexicon import propose_filler
from meetmix_assets.study.settings import Corpus

TRANSCRIPTS = st.lists(st.sampled_from([*"ab :\n\uff1a-?", "Ana: ", "(PERSON1)", ">>"])).map("".join)
ODD_NAME = "Dr. Ana Ruiz (she/her) | Room 4: who?"


@given(TRANSCRIPTS, st.integers(0, 40))
def test_turns_give_their_text_back_whole_or_cut(text, characters):
    assert transcript_of(turns_in(text)) == text
    assert transcript_of(turns_up_to(turns_in(text), characters)) == text[:characters]


@pytest.mark.parametrize(
    ("line", "speaker", "text"),
    [
        ("Dr. Wu : At 10:30.", "Dr. Wu", "At 10:30."),
        ("- Ana:  Yes.", "Ana", "Yes."),
        ("(PERSON6) Okay.", "PERSON6", "Okay."),
        ("田中\uff1aはい。", "田中", "はい。"),
        ("Item 4:", None, "Item 4:"),
        ("So what I wanted to say was: no.", None, "So what I wanted to say was: no."),
    ],
)
def test_a_line_of_a_cell_has_its_speaker(line, speaker, text):
    assert turns_in(line)[0][:2] == (speaker, text)


@pytest.mark.parametrize(
    "cell",
    [
        "Ana: Hello.\nLi: Hi.",
        ["Ana: Hello.", "Li: Hi."],
        [{"speaker": "Ana", "text": "Hello."}, {"speaker": "Li", "text": "Hi."}],
        "WEBVTT\n\n0:01.000 --> 0:02.000\n<v Ana>Hello.\n\n0:02.000 --> 0:03.000\n<v Li>Hi.",
    ],
)
def test_every_kind_of_cell_gives_the_same_turns(cell):
    assert turns_in_cell(cell, "transcript", Corpus()) == [Turn("Ana", "Hello."), Turn("Li", "Hi.")]


def test_filler_is_pruned_under_any_name_that_the_reader_found():
    lines = Lines.of([Turn(ODD_NAME, "The roof leaks."), Turn("Li", "It is old."), Turn(ODD_NAME, "Okay.")])
    assert [line.kept for line in decide(lines, propose_filler(lines))] == [True, True, False]


def test_a_clause_that_was_taken_for_a_name_is_not_pruned():
    lines = Lines.of([Turn("Li", "The roof leaks."), Turn("What the builder told me about it was", "fine.")])
    assert decide(lines, {1})[1].kept


def test_a_passage_names_the_speaker_of_a_later_sentence():
    turns = [Turn(ODD_NAME, "Good morning to you all. I will mend the roof."), Turn("Li", "The pool stays shut.")]
    passages = Passages.of_transcript(turns, lambda texts: [len(text.split()) for text in texts], 50)
    assert passages.best_for("The roof is mended.", 0) == f"{ODD_NAME}: I will mend the roof."


def test_a_copy_under_other_names_is_a_duplicate():
    said = ["The roof leaks.", "Mend it.", "When?", "On Friday."]
    [twins] = find_twins([[Turn(name, text) for text in said] for name in (ODD_NAME, "Li")], ["train", "test"])
    assert twins.overlap == 1
