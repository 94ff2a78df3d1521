from dataclasses import replace

import numpy as np
import pytest

from meetmix_assets.decision.contrasts import contrast_rows
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets_tests.decision.boards import board_of, decision_on, system

SEEDS = ["m_balanced_2M_s1", "m_balanced_2M_s2", "m_balanced_2M_s3"]


def noisy(gaps, seed=0):
    random = np.random.RandomState(seed)
    return {
        key: {
            domain: 0.4 + gap + random.normal(0, 0.02, 20)
            for domain, gap in zip(("council", "design"), by_domain, strict=True)
        }
        for key, by_domain in gaps.items()
    }


def rows_of(board, baseline):
    comparisons = comparisons_of(recipes_of(map(system, next(iter(board.scores.values())))), {}, baseline)
    return comparisons, list(contrast_rows(board, comparisons))


def macro(board, baseline, question="baseline"):
    rows = rows_of(board, baseline)[1]
    return [row for row in rows if (row["question"], row["domain"], row["headline"]) == (question, "macro", True)]


def verdicts(scores, baseline):
    result = decision_on(scores, baseline=baseline).baseline
    return {challenger.name: (challenger.verdict, challenger.worse_in) for challenger in result.challengers}


def test_a_recipe_as_the_baseline_gives_the_numbers_of_rq1():
    board = board_of(noisy({key.replace("balanced", s): (0, 0) for key in SEEDS for s in ("balanced", "natural")}))
    [ours], [rq1] = (macro(board, "m_natural_2M_pruned", question) for question in ("baseline", "rq1"))
    assert ours == pytest.approx(rq1 | {"question": "baseline"})


def test_one_seed_as_the_baseline_is_compared_with_all_the_seeds_of_the_others_and_never_with_itself():
    scores = noisy(dict.fromkeys([*SEEDS, "m_natural_2M_s1", "m_natural_2M_s2"], (0, 0)))
    rest, natural = macro(board_of(scores), SEEDS[0])
    mean = {key: np.mean(list(by_domain.values())) for key, by_domain in scores.items()}
    assert (rest["seeds"], natural["seeds"], rest["arm_b"]) == (2, 2, SEEDS[0])
    assert rest["difference"] == pytest.approx((mean[SEEDS[1]] + mean[SEEDS[2]]) / 2 - mean[SEEDS[0]])


def test_likelihoods_of_different_tokenizers_are_not_compared():
    board = board_of(noisy(dict.fromkeys(["a_zero-shot", "b_zero-shot", "c_zero-shot"], (0, 0))))
    tokenizers = {"a_zero-shot": "one", "b_zero-shot": "one", "c_zero-shot": "other"}
    board = replace(board, scores={"likelihood": board.scores["rougeLsum"]}, tokenizers=tokenizers)
    assert [row["arm_a"] for row in macro(board, "a_zero-shot")] == ["b_zero-shot"]


def test_a_winner_has_the_domain_that_it_costs():
    gaps = {"now_zero-shot": (0, 0), "good_zero-shot": (0.3, -0.1), "poor_zero-shot": (-0.1, -0.1)}
    assert verdicts(noisy(gaps), "now_zero-shot") == {
        "good_zero-shot": ("higher", ["design"]),
        "poor_zero-shot": ("lower", ["council", "design"]),
    }


def test_one_lucky_system_among_many_does_not_beat_the_baseline():
    scores = noisy({f"m{n}_zero-shot": (0, 0) for n in range(20)})
    lucky = np.tile([0.0145, -0.0055], 10)  # Alone, p is about 0.02.
    scores["lucky_zero-shot"] = {domain: values + lucky for domain, values in scores["m0_zero-shot"].items()}
    alone = {key: scores[key] for key in ("m0_zero-shot", "lucky_zero-shot")}
    assert verdicts(alone, "m0_zero-shot")["lucky_zero-shot"][0] == "higher"
    assert verdicts(scores, "m0_zero-shot")["lucky_zero-shot"][0] == "cannot tell"


def test_the_answer_opens_with_the_trained_recipe_even_if_it_is_undecided():
    gaps = {"now_zero-shot": (0, 0), "vendor_external": (0.2, 0.2)} | dict.fromkeys(SEEDS, (0, 0))
    assert (
        decision_on(noisy(gaps), baseline="now_zero-shot")
        .answer[0]
        .startswith(
            "On macro ROUGE-Lsum, against the baseline now_zero-shot: m_balanced_2M_pruned cannot be told from it ("
        )
    )


def test_a_challenger_that_skipped_much_of_a_small_domain_is_partial_as_in_the_ranking():
    scores = noisy({"now_zero-shot": (0, 0), "vendor_external": (0.2, 0.2), "other_external": (0, 0)})
    scores["vendor_external"]["design"][:6] = np.nan
    found = decision_on(scores, baseline="now_zero-shot")
    for group in (found.ranking, found.baseline.challengers):
        assert [member.name for member in group if member.is_partial] == ["vendor_external"]


def test_a_leader_that_is_clearly_best_is_also_clearly_better_than_the_baseline():
    scores = noisy({"now_zero-shot": (0, 0)} | {f"m{n}_zero-shot": (-0.1, -0.1) for n in range(20)})
    lead = np.tile([0.0145, -0.0055], 10)  # Alone, p is about 0.02.
    scores["new_zero-shot"] = {domain: values + lead for domain, values in scores["now_zero-shot"].items()}
    scores |= {f"near{n}_zero-shot": {d: v - 0.9 * lead for d, v in scores["now_zero-shot"].items()} for n in range(5)}
    found = decision_on(scores, baseline="now_zero-shot")
    assert (found.verdict, found.baseline.challengers[0].verdict) == ("clear", "higher")
