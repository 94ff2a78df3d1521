from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.false_positives import false_positive_rates
from meetmix_assets.analysis.questions import comparisons_of
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.analysis.significance import holm
from meetmix_assets.study import System, load_study, systems_of
from meetmix_assets_tests.analysis.boards import contrasts

A, B, POOLED = "m_balanced_2M_s1", "m_natural_2M_s1", "m_balanced_2M_pruned"


def noise(n, seed=0, gain=0.0):
    return np.random.RandomState(seed).beta(2, 5, n) + gain


@pytest.mark.parametrize("n", [6, 20, 242])
def test_intervals_and_p_values_agree_with_scipy(n):
    a, b = noise(n, 1, gain=0.02), noise(n, 2)
    ours = contrasts({A: {"x": a}, B: {"x": b}}, resamples=10_000)[A, "x"]

    def gap(a, b, axis):
        return (a - b).mean(axis)

    low, high = stats.bootstrap((a, b), gap, paired=True, method="percentile", rng=1).confidence_interval
    assert (ours["ci_low"], ours["ci_high"]) == pytest.approx((low, high), abs=0.03 * (high - low))
    test = stats.permutation_test((a, b), gap, permutation_type="samples", n_resamples=20_000, rng=1)
    assert ours["p_value"] == pytest.approx(test.pvalue, abs=1e-12 if n == 6 else 0.025)
    assert (ours["difference"], ours["score_a"], ours["score_b"]) == pytest.approx(((a - b).mean(), a.mean(), b.mean()))


@pytest.mark.parametrize(("meetings", "seeds", "shift"), [(6, 1, 0), (20, 2, 3)])
def test_verdicts_hold_the_false_positive_rate_where_intervals_do_not(meetings, seeds, shift):
    rates = false_positive_rates(meetings, seeds, shift, trials=600, resamples=300)
    assert rates["verdict"] < 0.07
    assert rates["interval_excludes_zero"] > 0.1


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_lies_between_raw_and_bonferroni(p_values):
    assert all(p <= q <= min(1, len(p_values) * p) for p, q in zip(p_values, holm(p_values), strict=True))


@pytest.mark.parametrize(
    ("sizes", "test", "verdicts"),
    [
        ([5, 30], "welch", ["too few meetings", "higher"]),
        ([6, 6], "welch", ["higher", "higher"]),
        ([6, 30], "paired", ["higher", "higher"]),
        ([6, 6], "paired", ["too few meetings"] * 2),  # Holm doubles the least p-value that six flips can give.
    ],
)
def test_a_domain_that_can_never_be_significant_says_so(sizes, test, verdicts):
    base = {f"d{position}": noise(n) for position, n in enumerate(sizes)}
    rows = contrasts({A: {domain: own + 0.2 for domain, own in base.items()}, B: base}, test=test)
    assert [rows[A, domain]["verdict"] for domain in base] == verdicts
    assert [rows[A, domain]["p_adjusted"] for domain in base] == holm([rows[A, d]["p_value"] for d in base])
    assert rows[A, "macro"]["p_adjusted"] == rows[A, "macro"]["p_value"] < 0.01


def test_macro_and_micro_can_disagree_and_equal_systems_do_not_differ():
    base = {"big": noise(200), "small": noise(20)}
    scores = {A: {"big": base["big"] - 0.05, "small": base["small"] + 0.3}, B: base, "m_zero-shot": base}
    rows = contrasts(scores)
    assert [rows[A, domain]["verdict"] for domain in ("macro", "micro")] == ["higher", "lower"]
    assert rows[A, "micro"]["zero_shot"] == pytest.approx(np.concatenate(list(base.values())).mean())
    same = contrasts(scores, "zero-shot")[B, "macro"]
    assert (same["difference"], same["p_value"], same["verdict"]) == (0, 1, "cannot tell")


def test_seeds_that_disagree_widen_the_pooled_contrast_and_a_missing_one_is_counted():
    base, gains = noise(200), {1: 0.2, 2: -0.1, 3: 0.05}
    scores = {f"m_balanced_2M_s{seed}": {"x": base + gain} for seed, gain in gains.items()}
    scores |= {f"m_natural_2M_s{seed}": {"x": base} for seed in (*gains, 4)}
    rows = contrasts(scores, unscored=["m_balanced_2M_s4"])
    pooled = rows[POOLED, "x"]
    assert (rows[A, "x"]["verdict"], rows[A, "x"]["headline"]) == ("higher", False)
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


def test_resampling_by_group_counts_a_series_once():
    gaps = noise(8, 3) - 0.2
    groups = {("x", f"{n:04}"): f"series {n // 4}" for n in range(32)}
    repeated = {A: {"x": np.repeat(gaps, 4)}, B: {"x": np.zeros(32)}}
    grouped, alone = (
        contrasts(repeated, groups=groups)[A, "x"],
        contrasts({A: {"x": gaps}, B: {"x": np.zeros(8)}})[A, "x"],
    )
    for column in ("ci_low", "ci_high", "p_value"):
        assert grouped[column] == pytest.approx(alone[column])
    assert contrasts(repeated)[A, "x"]["ci_high"] < grouped["ci_high"]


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
    rows = contrasts({A: {"x": mostly_empty, "y": noise(3)}, B: {"x": noise(30), "y": noise(3, 1)}})
    assert [(rows[A, domain]["verdict"], rows[A, domain]["limited_by"]) for domain in ("x", "y")] == [
        ("too few scores", "scores"),
        ("too few meetings", "meetings"),
    ]
