from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.detectable import forecast_beside_truth, three_domains
from meetmix_assets.decision.published import TABLE_OF_SEEDS, TEST_SIZES, published_table
from meetmix_assets.decision.statistics.detectable import (
    ASSUMED_SEED_SD,
    Design,
    Variances,
    detectable_gap,
    remedies_for,
)
from meetmix_assets.decision.statistics.panel import Panel

ONE = np.ones(1)
ASSUMED = Variances.assumed(ONE, ONE)


def design(meetings, seeds):
    return Design(np.array([meetings]), np.array([meetings]), seeds)


def test_with_many_seeds_and_meetings_the_factor_is_2_8():
    gap = detectable_gap(ASSUMED, design(900, 200), ONE)
    assert gap == pytest.approx(2.8 * np.sqrt(2 * 0.038**2 / 200 + 0.15**2 / 900), rel=0.01)
    assert detectable_gap(ASSUMED, design(5, 200), ONE) is None


def test_the_assumed_spread_is_the_root_mean_square_of_the_papers():
    spreads = (
        published_table()
        .filter(table=TABLE_OF_SEEDS, metric="rougeLsum")
        .filter(pl.col("domain").is_in(list(TEST_SIZES)))
    )
    assert np.sqrt((spreads["std"] ** 2).mean()) == pytest.approx(ASSUMED_SEED_SD, abs=0.001)


@pytest.mark.parametrize("seeds", [2, 3])
def test_the_forecast_is_near_the_gap_that_the_real_test_finds(seeds):
    found = forecast_beside_truth(three_domains((1,) * 20, seeds, ASSUMED_SEED_SD), count=200)
    assert [result["ratio"] for result in found.values()] == pytest.approx([1, 1], abs=0.15)


@given(st.integers(0, 10_000), st.integers(1, 2), st.sampled_from(["welch", "paired"]))
def test_the_forecast_never_grows_with_more_seeds_and_one_seed_has_none(seed, trained_arms, test):
    random = np.random.RandomState(seed)
    spreads, meetings = 10 ** random.uniform(-6, -1, (3, 3)), random.randint(6, 300, 3)
    variances, series = Variances(np.diag(spreads[0]), *spreads[1:]), random.randint(3, meetings + 1)
    designs = [Design(meetings, series, seeds, trained_arms, test) for seeds in range(1, 9)]
    one, *gaps = (detectable_gap(variances, design, np.full(3, 1 / 3)) for design in designs)
    assert one is None
    assert gaps == sorted(gaps, reverse=True)


def test_the_variances_are_recovered_and_a_missing_score_counts_for_no_recipe():
    panel, random = Panel.of(("a", f"{n:04}") for n in range(300)), np.random.RandomState(0)
    recipes = [
        random.normal(0, 0.06, 300) + random.normal(0, 0.03, (20, 1)) + random.normal(0, 0.06, (20, 300))
        for _ in range(8)
    ]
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
