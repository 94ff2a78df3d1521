import pytest
from transformers import AutoModel, AutoTokenizer

from meetmix_assets.evaluation.bertscore import BertScorer
from meetmix_assets.llm.hub import ModelSource

# From bert-score 0.3.13 with roberta-base, under transformers 4.57.
KNOWN = [
    ("Budget approved.", ["Members approved the budget."], 0.924821),
    (
        "Abstract:\nThe team chose a rubber case.\n\nDecisions:\nNo screen.",
        ["They picked rubber, and no display."],
        0.887122,
    ),
    ("Café opens 3 May", ["The bridge stays shut.", "The café will open on May 3."], 0.902539),
    ("The vote passed. " * 200, ["Parliament voted, and the motion passed."], 0.751645),
]


@pytest.fixture(scope="module")
def scorer(roberta_base):
    return BertScorer(roberta_base, whole=False)


@pytest.mark.parametrize(("minutes", "references", "f1"), KNOWN, ids=range(len(KNOWN)))
def test_values_are_bert_scores_under_transformers_4(scorer, minutes, references, f1):
    assert scorer.score(minutes, references).f1 == pytest.approx(f1, abs=1e-5)


@pytest.mark.parametrize("blank", ["", " \n\t"])
def test_blank_minutes_score_zero(scorer, blank):
    assert scorer.score(blank, ["The vote passed."]).f1 == 0.0


def test_texts_that_differ_only_after_token_512_are_marked_as_cut(scorer):
    head = "The council met and talked. " * 100
    result = scorer.score(head + "It said yes.", [head + "Nobody came to any decision."])
    assert (result.f1, result.cut) == (pytest.approx(1.0), True)
    assert not scorer.score("Yes.", ["No."]).cut


def test_by_default_a_long_text_is_read_whole_and_a_short_one_scores_the_same(scorer, roberta_base):
    whole, head = BertScorer(roberta_base), "".join(f"The council talked about item {n}. " for n in range(80))
    reference = head + "Nobody came to any decision on the bridge. " * 20
    assert whole.score(reference, [reference]).f1 == pytest.approx(1.0)
    result = whole.score(head + "Lunch was soup and bread, as always. " * 20, [reference])
    assert (result.f1 < 0.98, result.cut) == (True, False)
    assert all(whole.score(*known[:2]) == scorer.score(*known[:2]) for known in KNOWN[:3])


def test_minutes_that_leave_things_out_have_more_precision_than_recall(scorer):
    short, long = "The vote passed.", "The vote passed. The bridge stays shut until the spring."
    result, other_way = scorer.score(short, [long]), scorer.score(long, [short])
    assert result.precision > result.f1 > result.recall
    assert (other_way.recall, other_way.precision) == pytest.approx((result.precision, result.recall))


def test_kept_references_score_the_same_even_after_damage(roberta_base, tmp_path):
    scorer, (minutes, references, f1) = BertScorer(roberta_base, cache=tmp_path), KNOWN[2]
    first = scorer.score(minutes, references)
    damaged, _ = tmp_path.rglob("*.safetensors")
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert scorer.score(minutes, references) == first
    assert first.f1 == pytest.approx(f1, abs=1e-5)


def test_a_folder_scores_as_the_hub_model_does(roberta_base, tmp_path):
    for part in (AutoModel, AutoTokenizer):
        roberta_base.load(part).save_pretrained(tmp_path)
    scorer, (minutes, references, f1) = BertScorer(ModelSource(str(tmp_path))), KNOWN[0]
    assert (scorer.layer, scorer.layer_is_a_guess) == (10, False)
    assert scorer.score(minutes, references).f1 == pytest.approx(f1, abs=1e-5)
