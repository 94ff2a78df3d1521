import numpy as np
import pytest
from scipy import stats

from meetmix_assets.decision.statistics.intervals import estimate
from meetmix_assets.decision.statistics.noise import Draws
from meetmix_assets.decision.statistics.panel import Panel, Quantity

RANDOM = np.random.RandomState(0)
SMALL, LARGE = RANDOM.beta(2, 5, 20), RANDOM.beta(5, 2, 300)


def estimates(**domains):
    scores = {(domain, f"m{n:03}"): value for domain, own in domains.items() for n, value in enumerate(own)}
    panel = Panel.of(scores)
    return {found.domain: found for found in estimate(panel, Quantity((panel.vector(scores)[None],), (0, 1)), Draws())}


def test_macro_weighs_domains_and_micro_weighs_meetings():
    found = estimates(a=[0.0, 0.2], b=[0.6, 0.7, 0.8])
    assert [(e.n, round(e.score, 9)) for e in found.values()] == [(2, 0.1), (3, 0.7), (5, 0.4), (5, 0.46)]


@pytest.mark.parametrize("scores", [SMALL, LARGE])
def test_an_interval_is_students_with_an_allowance_for_skew(scores):
    ours, (low, high) = estimates(a=scores)["a"], stats.ttest_1samp(scores, 0).confidence_interval()
    assert ours.ci_high - ours.ci_low == pytest.approx((high - low) * (1 + 2.5 / len(scores)), rel=0.002)


def test_a_missing_score_is_left_out_and_a_missing_domain_leaves_no_macro():
    found = estimates(a=[0.2, None, 0.4], b=[None])
    assert [(e.n, e.score and round(e.score, 9)) for e in found.values()] == [(2, 0.3), (0, None), (2, None), (2, 0.3)]


def test_one_meeting_has_no_interval_and_two_stay_within_the_bounds():
    found = estimates(a=[0.5], b=[0.1, 0.9])
    assert (found["a"].ci_low, found["b"].ci_low, found["b"].ci_high) == (None, 0, 1)


def test_perfect_scores_on_a_few_meetings_are_not_taken_for_certainty():
    found = estimates(a=[1.0] * 20)["a"]
    assert (found.ci_low, found.ci_high) == (pytest.approx(0.88, abs=0.02), 1)
