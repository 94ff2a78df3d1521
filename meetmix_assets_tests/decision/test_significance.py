import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.false_positives import SERIES, Case, error_rates, paper_case, plain_case, power
from meetmix_assets.decision.published import TEST_SIZES
from meetmix_assets_tests.decision.boards import between, contrasts

POOLED = "m_balanced_2M_pruned"


def with_gap_in_icsi(gaps, seeds=(1, 2, 3)):
    random = np.random.RandomState(0)
    base = {domain: random.beta(2, 5, n) for domain, n in TEST_SIZES.items()}
    scores = {
        f"m_{scheme}_2M_s{seed}": {domain: own + random.normal(0, 0.02, len(own)) for domain, own in base.items()}
        for scheme in ("balanced", "natural")
        for seed in seeds
    }
    for seed in seeds:
        scores[f"m_balanced_2M_s{seed}"]["icsi"] += gaps
    return scores


def test_a_large_steady_gap_in_six_meetings_is_significant_alone():
    rows = contrasts(with_gap_in_icsi(0.15))
    assert [rows[POOLED, domain]["verdict"] for domain in ("icsi", "ami")] == ["higher", "cannot tell"]


def test_a_gap_that_one_meeting_carries_is_not():
    assert contrasts(with_gap_in_icsi(np.array([0.05] * 5 + [0.6])))[POOLED, "icsi"]["verdict"] == "cannot tell"


def test_six_tied_scores_that_agree_are_not_taken_for_certainty():
    coin = np.resize([1.0, 0.0], 20)
    rows = between({"small": np.ones(6), "y": coin}, {"small": np.zeros(6), "y": 1 - coin})
    assert rows["small"]["p_value"] > 0.05


def test_where_only_seeds_vary_it_is_welchs_test():
    gains = {"balanced": [0.10, 0.16, 0.13], "natural": [0.02, 0.12, 0.05]}
    base = np.random.RandomState(0).beta(2, 5, 50)
    scores = {f"m_{k}_2M_s{seed}": {"x": base + gain} for k, own in gains.items() for seed, gain in enumerate(own)}
    welch, paired = stats.ttest_ind(*gains.values(), equal_var=False), stats.ttest_rel(*gains.values())
    assert contrasts(scores)[POOLED, "x"]["p_value"] == pytest.approx(welch.pvalue, abs=0.003)
    assert contrasts(scores, test="paired")[POOLED, "x"]["p_value"] == pytest.approx(paired.pvalue, abs=0.003)


def in_series(sizes):
    return {("x", f"{n:04}"): str(series) for n, series in enumerate(np.repeat(range(len(sizes)), sizes))}


def test_a_gap_that_differs_between_series_is_not_counted_once_for_each_meeting():
    gaps = np.repeat([0.2, 0.15, -0.05, 0.12, -0.02], 4) + np.random.RandomState(0).normal(0, 0.01, 20)
    arms = {"x": 0.5 + gaps}, {"x": np.full(20, 0.5)}
    assert between(*arms)["x"]["verdict"] == "higher"
    assert between(*arms, groups=in_series([4] * 5))["x"]["verdict"] == "cannot tell"


@pytest.mark.parametrize(
    ("sizes", "verdict"), [([4] * 5, "higher"), ([3, 2, 1], "higher"), ([9, 9], "too few meetings")]
)
def test_a_large_steady_gap_over_a_few_series_is_significant(sizes, verdict):
    a, b = np.random.RandomState(0).normal([[0.6], [0.4]], 0.02, (2, sum(sizes)))
    assert between({"x": a}, {"x": b}, groups=in_series(sizes))["x"]["verdict"] == verdict


@pytest.mark.parametrize(
    "case",
    [
        paper_case(2_000_000, seeds=1),
        paper_case(8_000_000, seeds=3, correlation=0.3),
        Case("series", {"ami": SERIES["ami"]}, 3, correlation=0.3),
        Case("series", {"dominated": (20, 1, 1), "none": (1,) * 30}, 3, correlation=0.2),
        plain_case("skewed", 3, (0, 0), 6),
        plain_case("mostly perfect", 1, (0, 0), 6),
    ],
)
def test_verdicts_and_intervals_hold_their_level(case):
    rates = error_rates(case, trials=300)
    assert max(rates["false_gap"], rates["false_equivalent"]) <= 0.07
    assert max(rates["loss_exceeded_of_2"], rates["loss_exceeded_of_6"]) <= 0.07
    assert min(rates["gap_coverage"], rates["score_coverage"]) >= 0.92


def test_it_finds_a_real_gap_with_three_seeds():
    assert power(plain_case("like ROUGE", 3, (1, 1), 20), trials=300, gap=0.2) > 0.9


def random_rows(seed, seeds, meetings, change=lambda arms: arms, **options):
    random = np.random.RandomState(seed)
    arms = change(random.normal([[[[random.uniform(0, 0.6)]]], [[[0]]]], 0.3, (2, seeds, 2, meetings)))
    named = zip(("balanced", "natural"), arms, strict=True)
    scores = {f"m_{k}_2M_s{n}": dict(zip("xy", own, strict=True)) for k, arm in named for n, own in enumerate(arm)}
    return list(contrasts(scores, **options).values())


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(2, 9))
def test_swapping_the_arms_or_rescaling_the_scores_keeps_every_p_value(seed, seeds, meetings):
    plain, changed = random_rows(seed, seeds, meetings), random_rows(seed, seeds, meetings, lambda a: 3 * a[::-1] - 5)
    assert [row["p_value"] for row in changed] == pytest.approx([row["p_value"] for row in plain], abs=0.001)


@given(
    st.integers(0, 10_000), st.integers(1, 3), st.integers(6, 24), st.sampled_from(["welch", "paired"]), st.booleans()
)
def test_an_interval_excludes_zero_exactly_when_its_p_value_is_significant(seed, seeds, meetings, test, has_series):
    groups = in_series([2] * 12) if has_series else None
    for row in random_rows(seed, seeds, meetings, test=test, groups=groups):
        assert (row["ci_low"] > 0 or row["ci_high"] < 0) == (row["p_value"] <= 0.05)
