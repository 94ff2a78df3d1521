import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.false_positives import Case, verdict_rate
from meetmix_assets_tests.analysis.boards import contrasts

A, B, POOLED = "m_balanced_2M_s1", "m_natural_2M_s1", "m_balanced_2M_pruned"
PAPERS_SIZES = {"ami": 20, "icsi": 6, "elitr": 38, "epm": 242, "mb": 862}


def with_gap_in_icsi(gaps, seeds=(1,)):
    random = np.random.RandomState(0)
    base = {domain: random.beta(2, 5, n) for domain, n in PAPERS_SIZES.items()}
    scores = {
        f"m_{scheme}_2M_s{seed}": {domain: own + random.normal(0, 0.02, len(own)) for domain, own in base.items()}
        for scheme in ("balanced", "natural")
        for seed in seeds
    }
    for seed in seeds:
        scores[f"m_balanced_2M_s{seed}"]["icsi"] += gaps
    return scores


@pytest.mark.parametrize(("seeds", "arm"), [((1,), A), ((1, 2, 3), POOLED)])
def test_a_large_steady_gap_in_six_meetings_is_significant_alone(seeds, arm):
    scores = with_gap_in_icsi(0.15, seeds)
    assert [contrasts(scores)[arm, domain]["verdict"] for domain in ("icsi", "ami")] == ["higher", "cannot tell"]
    assert contrasts(scores, test="paired")[arm, "icsi"]["verdict"] == "cannot tell"


def test_a_gap_that_one_meeting_carries_is_not():
    assert contrasts(with_gap_in_icsi(np.array([0.05] * 5 + [0.6])))[A, "icsi"]["verdict"] == "cannot tell"


def test_six_tied_scores_that_agree_are_not_taken_for_certainty():
    coin = np.resize([1.0, 0.0], 20)
    rows = contrasts(
        {A: {"small": np.ones(6), "y": coin, "z": coin}, B: {"small": np.zeros(6), "y": 1 - coin, "z": 1 - coin}}
    )
    assert rows[A, "small"]["p_value"] > 0.02
    assert rows[A, "small"]["verdict"] == "cannot tell"


def test_where_only_seeds_vary_it_is_welchs_test():
    gains = {"balanced": [0.10, 0.16, 0.13], "natural": [0.02, 0.12, 0.05]}
    base = np.random.RandomState(0).beta(2, 5, 50)
    scores = {f"m_{k}_2M_s{seed}": {"x": base + gain} for k, own in gains.items() for seed, gain in enumerate(own)}
    welch, paired = stats.ttest_ind(*gains.values(), equal_var=False), stats.ttest_rel(*gains.values())
    assert contrasts(scores)[POOLED, "x"]["p_value"] == pytest.approx(welch.pvalue, abs=0.015)
    assert contrasts(scores, test="paired")[POOLED, "x"]["p_value"] == pytest.approx(paired.pvalue, abs=0.015)


@pytest.mark.parametrize("case", [Case("skewed", 3, (0, 0), 6), Case("tied", 2, (3, 0), 20)])
def test_false_positives_stay_near_five_percent(case):
    assert verdict_rate(case, "welch", trials=1000) <= 0.07


def test_it_finds_more_real_gaps_than_the_paired_test():
    case = Case("like ROUGE", 3, (1, 1), 20)
    assert verdict_rate(case, "welch", 500, gap=0.105) > verdict_rate(case, "paired", 500, gap=0.105) + 0.1


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(2, 9))
def test_swapping_the_arms_or_rescaling_the_scores_keeps_every_p_value(seed, seeds, meetings):
    drawn = np.random.RandomState(seed).normal([[[[0.5]]], [[[0]]]], 0.3, (2, seeds, 2, meetings))

    def p_values(arms):
        named = zip(("balanced", "natural"), arms, strict=True)
        scores = {f"m_{k}_2M_s{n}": dict(zip("xy", own, strict=True)) for k, arm in named for n, own in enumerate(arm)}
        return [row["p_value"] for row in contrasts(scores, resamples=100).values()]

    assert p_values(3 * drawn[::-1] - 5) == pytest.approx(p_values(drawn), abs=0.02)
