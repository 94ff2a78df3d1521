from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from meetmix_assets.decision.contrasts import contrast_rows
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.statistics.significance import holm
from meetmix_assets.study import System, load_study, systems_of
from meetmix_assets_tests.decision.boards import between, board_of, contrasts, system

A, B, POOLED = "m_balanced_2M_s1", "m_natural_2M_s1", "m_balanced_2M_pruned"


def noise(n, seed=0, gain=0.0):
    return np.random.RandomState(seed).beta(2, 5, n) + gain


@pytest.mark.parametrize("n", [6, 20, 242])
def test_a_p_value_is_that_of_the_paired_t_test_with_an_allowance_for_skew(n):
    a, b = noise(n, 1, gain=0.02), noise(n, 2)
    ours, statistic = between({"x": a}, {"x": b})["x"], abs(stats.ttest_rel(a, b).statistic) / (1 + 2.5 / n)
    assert ours["p_value"] == pytest.approx(2 * stats.t.sf(statistic, n - 1), abs=0.001)
    assert (ours["difference"], ours["score_a"], ours["score_b"]) == pytest.approx(((a - b).mean(), a.mean(), b.mean()))


@pytest.mark.parametrize("question", ["rq1", "zero-shot"])
def test_a_question_about_recipes_needs_seeds_and_keeps_the_two_adapters_figures(question):
    scores = {A: {"x": noise(50, 1, gain=0.3)}, B: {"x": noise(50, 2)}, "m_zero-shot": {"x": noise(50, 3)}}
    row = contrasts(scores, question)[A, "x"]
    assert (row["verdict"], row["limited_by"]) == ("needs seeds", "seeds")
    assert row["p_value"] < 0.001
    assert row["ci_low"] > 0


def test_minutes_made_elsewhere_that_state_a_scheme_and_a_seed_need_seeds_too():
    systems = [System(f"external_{s}", "m", s, 2000, "pruned", 1, external=s) for s in ("balanced", "natural")]
    board = board_of({"external_balanced": {"x": noise(50, 1, gain=0.3)}, "external_natural": {"x": noise(50, 2)}})
    rows = contrast_rows(board, comparisons_of(recipes_of(systems), {}))
    assert {(row["question"], row["verdict"]) for row in rows} == {("rq1", "needs seeds")}


@pytest.mark.parametrize(("baseline", "verdict"), [(B, "higher"), ("m_natural_2M_pruned", "needs seeds")])
def test_a_baseline_needs_seeds_only_if_it_is_a_recipe(baseline, verdict):
    board = board_of({A: {"x": noise(50, 1, gain=0.3)}, B: {"x": noise(50, 2)}})
    rows = contrast_rows(board, comparisons_of(recipes_of(map(system, [A, B])), {}, baseline))
    assert {row["verdict"] for row in rows if row["question"] == "baseline"} == {verdict}


def test_the_margin_gives_equivalence_only_on_its_own_metric_and_a_failed_judge_gives_no_verdict():
    a, b = {"x": noise(50) + noise(50, 1) / 100}, {"x": noise(50)}
    others = {"rouge1": {"a_zero-shot": a, "b_zero-shot": b}, "faithfulness": {"a_zero-shot": a, "b_zero-shot": b}}
    scores = {"b_zero-shot": b, "a_zero-shot": a}
    board = board_of(scores, other_metrics=others, margins={"rougeLsum": 0.02}, unreliable={"faithfulness": "why"})
    rows = contrast_rows(board, comparisons_of(recipes_of(map(system, scores)), {}))
    verdicts = {row["metric"]: row["verdict"] for row in rows}
    assert verdicts == {"rougeLsum": "equivalent", "rouge1": "higher", "faithfulness": "cannot tell"}


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_lies_between_raw_and_bonferroni(p_values):
    assert all(p <= q <= min(1, len(p_values) * p) for p, q in zip(p_values, holm(p_values), strict=True))


@pytest.mark.parametrize(
    ("sizes", "verdicts"), [([5, 30], ["too few meetings", "higher"]), ([6, 6], ["higher", "higher"])]
)
def test_a_domain_that_can_never_be_significant_says_so(sizes, verdicts):
    base = {f"d{position}": noise(n) for position, n in enumerate(sizes)}
    rows = between({domain: own + 0.2 for domain, own in base.items()}, base)
    assert [rows[domain]["verdict"] for domain in base] == verdicts
    assert [rows[domain]["p_adjusted"] for domain in base] == holm([rows[domain]["p_value"] for domain in base])
    assert rows["macro"]["p_adjusted"] == rows["macro"]["p_value"] < 0.01


def test_macro_and_micro_can_disagree_and_equal_systems_do_not_differ():
    base = {"big": noise(200), "small": noise(20)}
    scores = {A: {"big": base["big"] - 0.05, "small": base["small"] + 0.3}, B: base, "m_zero-shot": base}
    rows = contrasts(scores)
    assert [between(scores[A], base)[domain]["verdict"] for domain in ("macro", "micro")] == ["higher", "lower"]
    assert rows[A, "micro"]["zero_shot"] == pytest.approx(np.concatenate(list(base.values())).mean())
    same = between(base, base)["macro"]
    assert (same["difference"], same["p_value"], same["verdict"]) == (0, 1, "cannot tell")


def test_seeds_that_disagree_widen_the_pooled_contrast_and_a_missing_one_is_counted():
    base, gains = noise(200), {1: 0.2, 2: -0.1, 3: 0.05}
    scores = {f"m_balanced_2M_s{seed}": {"x": base + gain} for seed, gain in gains.items()}
    scores |= {f"m_natural_2M_s{seed}": {"x": base} for seed in (*gains, 4)}
    rows = contrasts(scores, unscored=["m_balanced_2M_s4"])
    pooled = rows[POOLED, "x"]
    assert (rows[A, "x"]["verdict"], rows[A, "x"]["headline"]) == ("needs seeds", False)
    assert (pooled["seeds"], pooled["seeds_planned"], pooled["headline"]) == (3, 4, True)
    assert (pooled["verdict"], pooled["limited_by"], pooled["difference"]) == (
        "cannot tell",
        "seeds",
        pytest.approx(0.05),
    )
    assert pooled["ci_low"] < 0 < pooled["ci_high"]
    assert pooled["p_value"] == pytest.approx(stats.ttest_1samp(list(gains.values()), 0).pvalue, abs=0.03)


def test_a_meeting_without_a_score_is_left_out_of_both_arms():
    rows = contrasts({A: {"x": [0.9, np.nan, 0.5], "y": [np.nan]}, B: {"x": [np.nan, 0.1, 0.4], "y": [0.3]}})
    assert [rows[A, "x"][column] for column in ("n", "score_a", "score_b", "ci_low")] == [1, 0.5, 0.4, None]
    assert [rows[A, domain]["difference"] for domain in ("y", "macro", "micro")] == [None, None, pytest.approx(0.1)]


def test_the_papers_comparisons():
    systems = systems_of(load_study("paper"))
    comparisons = comparisons_of(recipes_of(systems.values()), dict.fromkeys(systems, 3_500_000))
    assert Counter(c.question for c in comparisons) == {
        "models": 6 + 15,  # The two trained models on six mixtures, and each pair of the six zero-shot models.
        "rq1": 13,
        "rq2": 24,
        "rq3": 11,
        "rq4": 2,
        "rq5": 2,
        "zero-shot": 28,
    }
    assert {c.b.recipe.budget_tokens for c in comparisons if c.question == "rq4"} == {4_000_000}
    assert [c.a.name(c.a.runs) for c in comparisons if c.question == "rq5"] == [
        "mistral-7b_balanced_2M+8M+32M_pruned",
        "llama-3.2-3b_balanced_2M+8M+32M_pruned_s42",
    ]
    assert all(c.base.model == c.a.recipe.model for c in comparisons)


def test_minutes_made_elsewhere_are_never_pooled_with_adapters():
    labels = ("m", "balanced", 2000, "pruned", 1)
    systems = [System("own", *labels), *(System(f"external_{name}", *labels, external=name) for name in "ab")]
    assert [list(r.systems.values()) for r in recipes_of(systems)] == [["own"], ["external_a"], ["external_b"]]


def test_minutes_made_elsewhere_are_pooled_only_where_they_state_different_seeds():
    seeds = {"a": 1, "b": 2, "c": None, "d": None}
    found = recipes_of(System(f"external_{n}", "m", "external", seed=seed, external=n) for n, seed in seeds.items())
    assert {r.name(): len(r.systems) for r in found} == {"external_m_external": 2, "external_c": 1, "external_d": 1}


def test_scores_that_are_null_are_not_reported_as_too_few_meetings():
    mostly_empty = np.where(np.arange(30) < 2, 0.5, np.nan)
    rows = between({"x": mostly_empty, "y": noise(3)}, {"x": noise(30), "y": noise(3, 1)})
    assert [(rows[domain]["verdict"], rows[domain]["limited_by"]) for domain in ("x", "y")] == [
        ("too few scores", "scores"),
        ("too few meetings", "meetings"),
    ]
