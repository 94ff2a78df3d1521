from dataclasses import replace

import numpy as np
import pytest

from benchmarks.search import forecast_beside_truth, simulated_scores
from meetmix_assets.analysis.detectable import Design, Variances, detectable_gap, remedies_for
from meetmix_assets.analysis.panel import Panel

ONE = np.ones(1)


def design(meetings, seeds):
    return Design(np.array([meetings]), np.array([meetings]), seeds)


def test_with_many_seeds_and_meetings_the_factor_is_2_8():
    gap = detectable_gap(Variances.assumed(1), design(900, 200), ONE)
    assert gap == pytest.approx(2.8 * np.sqrt(2 * 0.025**2 / 200 + 0.15**2 / 900), rel=0.005)
    assert detectable_gap(Variances.assumed(1), design(5, 200), ONE) is None


def test_the_forecast_is_within_a_quarter_of_the_gap_that_the_real_test_finds():
    found = forecast_beside_truth(meetings=20, seeds=3, seed_sd=0.025, studies=50)
    assert [result["ratio"] for result in found.values()] == pytest.approx([1, 1], abs=0.25)


def test_the_variances_are_recovered_and_a_missing_score_counts_for_no_recipe():
    panel, random = Panel.of(("a", f"{n:04}") for n in range(300)), np.random.RandomState(0)
    recipes = [simulated_scores(panel, 20, 0.03, random) for _ in range(8)]
    recipes[0][0, 0], recipes[1][:, 0] = np.nan, 1000
    found = Variances.of(panel, recipes, assumed_seed_sd=9)
    assert (found.between_seeds.item(), found.within_runs.item(), found.between_meetings.item()) == pytest.approx(
        (0.03**2, 0.06**2, 2 * 0.06**2), rel=0.25
    )


@pytest.mark.parametrize(
    ("seed_sd", "paired_sd", "gap", "expected"),
    [
        (0.05, 0.02, 0.08, [(True, False)]),
        (0.001, 0.15, 0.05, [(False, True)]),
        (0.02, 0.15, 0.045, [(True, True)]),
        (0.02, 0.15, 0.001, []),
    ],
)
def test_a_remedy_adds_what_is_short_and_no_more(seed_sd, paired_sd, gap, expected):
    variances, now = Variances(np.array([[seed_sd**2]]), np.zeros(1), np.array([paired_sd**2])), design(20, 3)
    remedies = remedies_for(gap, variances, now, ONE)
    assert [(remedy.more_seeds > 0, remedy.more_meetings > 0) for remedy in remedies] == expected
    for remedy in remedies:
        larger = design(20 + remedy.more_meetings, 3 + remedy.more_seeds)
        assert detectable_gap(variances, larger, ONE) <= gap
        if remedy.more_seeds:
            assert detectable_gap(variances, replace(larger, seeds=larger.seeds - 1), ONE) > gap
