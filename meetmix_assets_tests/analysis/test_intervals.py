import numpy as np
import pytest
from scipy import stats

from meetmix_assets.analysis.intervals import estimate_means

RANDOM = np.random.RandomState(0)
SMALL, LARGE = RANDOM.beta(2, 5, 20), RANDOM.beta(5, 2, 300)


def estimates(resamples=10_000, **domains):
    scores = {domain: {f"m{n:03}": value for n, value in enumerate(own)} for domain, own in domains.items()}
    return {estimate.domain: estimate for estimate in estimate_means(scores, resamples, seed=42)}


def test_macro_weighs_domains_and_micro_weighs_meetings():
    found = estimates(a=[0.0, 0.2], b=[0.6, 0.7, 0.8])
    assert [(e.n, round(e.score, 9)) for e in found.values()] == [(2, 0.1), (3, 0.7), (5, 0.4), (5, 0.46)]


@pytest.mark.parametrize(
    ("domain", "statistic"),
    [
        ("small", lambda a, b, axis: a.mean(axis)),
        ("macro", lambda a, b, axis: (a.mean(axis) + b.mean(axis)) / 2),
        ("micro", lambda a, b, axis: (a.sum(axis) + b.sum(axis)) / 320),
    ],
)
def test_intervals_agree_with_scipy(domain, statistic):
    ours = estimates(small=SMALL, large=LARGE)[domain]
    low, high = stats.bootstrap((SMALL, LARGE), statistic, method="percentile", rng=1).confidence_interval
    assert (ours.ci_low, ours.ci_high) == pytest.approx((low, high), abs=0.03 * (high - low))


def test_every_system_gets_the_same_draws_whatever_the_order_of_its_rows():
    first = estimates(500, a=SMALL)["a"]
    shifted = {"a": {f"m{n:03}": SMALL[n] + 0.1 for n in reversed(range(20))}, "0": {"x": 1.0}}
    second = estimate_means(shifted, 500, seed=42)[1]
    assert (second.ci_low, second.ci_high) == pytest.approx((first.ci_low + 0.1, first.ci_high + 0.1), abs=1e-12)


def test_a_missing_score_is_left_out_and_a_missing_domain_leaves_no_macro():
    found = estimates(a=[0.2, None, 0.4], b=[None])
    assert [(e.n, e.score and round(e.score, 9)) for e in found.values()] == [(2, 0.3), (0, None), (2, None), (2, 0.3)]


def test_one_meeting_has_no_interval():
    found = estimates(a=[0.5], b=[0.1, 0.9])
    assert [estimate.ci_low is None for estimate in found.values()] == [True, False, True, False]
