import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.evaluation.rouge import defining_rouge_scores, is_unseen_by_rouge, rouge_scores

WORDS = "The team agreed agreeing budgets budget was dying 12.50 café - . ? \n \n\n".split(" ")  # noqa: SIM905
TEXTS = st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join)


def score(minutes, *references):
    return rouge_scores([minutes], [references])[0]


def test_two_sentences_swapped_on_one_line_score_one_on_lsum():
    scores = score("The vote passed. Our budget is small.", "Our budget is small. The vote passed.")
    assert scores["rougeLsum"] == 1.0
    assert scores["rougeL"] == pytest.approx(4 / 7)


def test_words_are_stemmed():
    assert score("meetings started", "Meeting starts")["rouge2"] == 1.0


def test_each_metric_takes_its_own_best_reference():
    scores = score("a b c d", "d c b a", "a b x y")
    assert (scores["rouge1"], scores["rouge2"]) == (1.0, pytest.approx(1 / 3))


@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=1, max_size=3))
def test_every_value_is_rouge_scores(meetings):
    fast = rouge_scores(*zip(*meetings, strict=True))
    assert fast == [pytest.approx(defining_rouge_scores(*meeting), abs=1e-12) for meeting in meetings]


@pytest.mark.parametrize(
    ("text", "unseen"), [("बैठक समाप्त हुई", True), ("会议于 2024 年结束", True), ("Café décisions", False), ("", False)]
)
def test_text_that_rouge_cannot_see_is_recognised(text, unseen):
    assert is_unseen_by_rouge(text, "en") == unseen
    assert not is_unseen_by_rouge(text, "hi")


def test_looping_minutes_are_recognised():
    assert is_looping("The team met. " + "They discussed the remote control. " * 8)
    assert not is_looping(" ".join(f"Item {n} was adopted." for n in range(20)))
