"""What choosing the leader can cost, and which rivals can take its place."""

import numpy as np
import pytest

from meetmix_assets.decision.costs import Cost
from meetmix_assets_tests.decision.boards import decision_on
from meetmix_assets_tests.decision.test_verdicts import noisy

DEAR, CHEAP = "dear_external", "cheap_external"
COSTS = {DEAR: Cost(5.0, None, "stated"), CHEAP: Cost(1.0, None, "stated")}
CLOSE = {DEAR: (0.505, 0.505), CHEAP: (0.5, 0.5)}


def others(count, mean):
    return {f"other{n}_external": (mean, mean) for n in range(count)}


def test_with_one_rival_the_loss_is_the_end_of_the_interval():
    found = decision_on(noisy(CLOSE))
    assert found.max_loss == pytest.approx(-found.rival.gap.ci_low)


def test_an_open_verdict_says_what_to_take_and_rounds_the_loss_up():
    found = decision_on(noisy(CLOSE))
    assert found.verdict == "cannot tell"
    assert f"take {DEAR}: it is at most {np.ceil(found.max_loss * 1000) / 1000:.3f} worse than any" in found.headline


def test_a_clear_leader_loses_nothing():
    assert decision_on(noisy({DEAR: (0.6, 0.6)} | others(5, 0.5))).max_loss == 0


def test_close_rivals_raise_the_loss():
    assert decision_on(noisy(CLOSE | others(4, 0.495))).max_loss > decision_on(noisy(CLOSE)).max_loss


def test_rivals_that_are_far_behind_do_not_raise_the_loss():
    assert decision_on(noisy(CLOSE | others(4, 0.2))).max_loss == decision_on(noisy(CLOSE)).max_loss


def test_repeated_looks_raise_the_loss():
    scores = noisy(
        {f"m_{scheme}_2M_s{n}": (0.5, 0.5 + n / 500) for scheme in ("balanced", "natural") for n in (1, 2, 3)}
    )
    assert decision_on(scores, looks=dict.fromkeys(scores, 5)).max_loss > decision_on(scores).max_loss


def test_too_few_meetings_give_no_bound():
    assert decision_on({DEAR: {"a": [0.5, 0.6, 0.7]}, CHEAP: {"a": [0.4, 0.6, 0.6]}}).max_loss is None


def test_six_perfect_scores_each_do_not_show_that_nothing_can_be_lost():
    found = decision_on({key: {"a": np.ones(6)} for key in CLOSE}, margin=0.05)
    assert (found.verdict, found.max_loss > 0.2) == ("cannot tell", True)


def test_six_perfect_scores_do_not_clearly_meet_a_high_floor():
    scores = {DEAR: {"a": np.ones(6)}, CHEAP: {"a": np.linspace(0.1, 0.2, 6)}}
    assert decision_on(scores, floors="a=0.95").verdict == "cannot tell"


@pytest.mark.parametrize("margin", np.linspace(0.015, 0.04, 11).tolist())
def test_the_cheapest_is_the_cheapest_of_those_that_are_called_equivalent(margin):
    means = CLOSE | others(4, 0.497)
    costs = {key: Cost(2.0 + n, None, "stated") for n, key in enumerate(means)} | COSTS
    found = decision_on(noisy(means), margin=margin, costs=costs)
    same = [candidate for candidate in found.ranking[1:] if candidate.gap.verdict == "equivalent"]
    cheapest = min([found.leader, *same], key=lambda candidate: candidate.cost.money)
    assert found.cheapest == (cheapest if found.max_loss <= margin else None)
    assert found.verdict != "equivalent" or found.cheapest


@pytest.mark.parametrize(("faithful", "verdict", "cheapest"), [(0.8, "equivalent", CHEAP), (0.3, "clear", DEAR)])
def test_a_system_that_the_judge_finds_worse_is_neither_equivalent_nor_cheapest(faithful, verdict, cheapest):
    judged = {"faithfulness": noisy({DEAR: (0.8, 0.8), CHEAP: (faithful, faithful)})}
    found = decision_on(noisy(CLOSE), margin=0.1, costs=COSTS, other_metrics=judged)
    assert (found.verdict, found.cheapest.name) == (verdict, cheapest)
    assert ("the judge finds it clearly less faithful" in found.reason) == (verdict == "clear")


def test_any_rival_that_the_judge_prefers_bars_a_close_one_where_the_leader_is_not_judged():
    judged = {"faithfulness": noisy({CHEAP: (0.2, 0.2)} | others(1, 0.9))}
    found = decision_on(noisy(CLOSE | others(1, 0.2)), margin=0.1, costs=COSTS, other_metrics=judged)
    assert (found.verdict, found.cheapest.name) == ("clear", DEAR)


def test_a_leader_that_cannot_be_recommended_has_no_bound_and_is_not_the_cheapest():
    found = decision_on(noisy({DEAR: (0.6, 0.6), CHEAP: (0.3, 0.3)}), floors="small=0.599", margin=0.1, costs=COSTS)
    assert (found.verdict, found.max_loss, found.cheapest) == ("cannot tell", None, None)


def test_a_close_rival_that_may_miss_a_floor_is_not_equivalent():
    found = decision_on(noisy({DEAR: (0.55, 0.5), CHEAP: (0.5, 0.5)}), floors="small=0.499", margin=0.1, costs=COSTS)
    assert (found.verdict, found.cheapest.name, found.rival.is_equivalent) == ("clear", DEAR, False)


@pytest.mark.parametrize(("third", "named"), [(0.2, ["m_balanced_2M_s3"]), (0.45, [])])
def test_a_run_far_below_its_siblings_is_named(third, named):
    found = decision_on(noisy({f"m_balanced_2M_s{n}": (mean, mean) for n, mean in enumerate((0.5, 0.52, third), 1)}))
    assert found.collapsed == named
    assert any("Far worse than another seed" in caution for caution in found.cautions) == bool(named)


def test_a_partial_system_does_not_meet_a_floor_that_the_complete_ones_miss():
    scores = noisy({DEAR: (0.5, 0.5), CHEAP: (0.8, 0.8)})
    scores[CHEAP]["small"][:15] = np.nan
    found = decision_on(scores, floors="small=0.6")
    assert (found.verdict, CHEAP in found.reason) == ("none meets the floors", True)


def test_the_headline_says_when_the_leader_lacks_meetings_that_a_rival_has():
    scores = noisy({DEAR: (0.6, 0.6), CHEAP: (0.5, 0.5)})
    scores[DEAR]["small"][:6] = np.nan
    assert "on only the 224 test meetings that it has a score on" in decision_on(scores).headline
