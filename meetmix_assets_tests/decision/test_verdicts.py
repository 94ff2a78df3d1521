"""The decision, on scores whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meetmix_assets.decision.scoreboard import MissingScores
from meetmix_assets_tests.decision.boards import decision_on

SIZES = {"small": 30, "big": 200}
BALANCED, NATURAL, ZERO_SHOT = "m_balanced_2M_s1", "m_natural_2M_s1", "m_zero-shot"
VENDOR = "vendor_external"
TRADE = {BALANCED: (0.5, 0.5), NATURAL: (0.2, 0.6), ZERO_SHOT: (0.3, 0.3)}


def noisy(means, seed=0):
    """Each domain's scores have exactly the stated mean."""
    random = np.random.RandomState(seed)

    def scores(mean, meetings):
        noise = random.normal(0, 0.05, meetings)
        return mean + noise - noise.mean()

    return {
        key: {domain: scores(mean, n) for (domain, n), mean in zip(SIZES.items(), own, strict=True)}
        for key, own in means.items()
    }


def advice(means, weights="", floors="", **options):
    return decision_on(noisy(means), weights, floors, **options)


def said(decision):
    return " ".join(decision.answer)


@pytest.mark.parametrize(
    ("weights", "floors", "best"),
    [("", "", BALANCED), ("micro", "", NATURAL), ("big=1", "", NATURAL), ("big=1", "small=0.4", BALANCED)],
)
def test_weights_and_floors_choose(weights, floors, best):
    found = advice(TRADE, weights, floors)
    assert (found.leader.name, found.verdict) == (best, "clear")
    assert (found.best_in("small").name, found.zero_shot.name) == (BALANCED, ZERO_SHOT)


def test_it_may_answer_zero_shot_or_nothing():
    assert advice(TRADE | {ZERO_SHOT: (0.7, 0.7)}).leader.name == ZERO_SHOT
    none = advice(TRADE, floors="small=0.9")
    assert (none.leader, none.verdict) == (None, "none meets the floors")


def test_one_adapter_can_be_clearly_best_and_the_answer_says_that_its_recipe_is_not_meant():
    found = advice(TRADE)
    assert found.verdict == "clear"
    assert "With one seed, a verdict describes that adapter and not its recipe" in said(found)


def test_a_gap_within_noise_cannot_be_told_and_asks_for_meetings():
    found = advice({BALANCED: (0.5, 0.5), NATURAL: (0.52, 0.5)})
    assert (found.verdict, found.limited_by, found.open_rival) == ("cannot tell", "meetings", found.ranking[1])


def test_a_lucky_seed_does_not_win_for_its_recipe():
    found = advice({BALANCED: (0.7, 0.7), "m_balanced_2M_s2": (0.4, 0.4), NATURAL: (0.5, 0.5)})
    assert (found.leader.name, found.verdict, found.limited_by) == ("m_balanced_2M_pruned", "cannot tell", "seeds")


def test_more_seeds_are_not_advised_for_a_gap_that_the_meetings_alone_could_not_show():
    gaps = np.array([0.11, -0.09] * 10)
    scores = {f"m_balanced_2M_s{seed}": {"x": 0.5 + gaps + luck} for seed, luck in ((1, 0.01), (2, -0.01))}
    assert decision_on(scores | {ZERO_SHOT: {"x": [0.5] * 20}}).limited_by == "meetings"


def test_a_floor_is_clearly_met_exactly_when_it_is_below_the_interval():
    low = advice(TRADE, "small=1").leader.ci_low
    assert [advice(TRADE, floors=f"small={low + step}").verdict for step in (-1e-4, 1e-4)] == ["clear", "cannot tell"]


def test_a_floor_allows_for_seeds():
    found = advice({BALANCED: (0.6, 0.6), "m_balanced_2M_s2": (0.5, 0.5), ZERO_SHOT: (0.1, 0.1)}, floors="big=0.45")
    assert (found.verdict, found.leader.meets_floors) == ("cannot tell", True)


@pytest.mark.parametrize(("floor", "verdict"), [(0.51, "cannot tell"), (0.65, "clear")])
def test_a_better_rival_is_ruled_out_only_by_a_floor_that_it_clearly_misses(floor, verdict):
    scores = {BALANCED: {"a": [0.9] * 20, "b": [0.3, 0.7] * 10}, NATURAL: {"a": [0.1] * 20, "b": [0.8] * 20}}
    found = decision_on(scores, floors=f"b={floor}")
    assert (found.leader.name, found.verdict) == (NATURAL, verdict)


def test_a_system_gains_nothing_from_having_no_score_on_the_hard_meetings():
    found = decision_on({BALANCED: {"x": [0.9] * 25 + [0.1] * 5}, NATURAL: {"x": [0.8] * 25 + [np.nan] * 5}})
    assert found.ranking[0].score < found.ranking[1].score
    assert (found.leader.name, found.ranking[1].gap.difference) == (BALANCED, pytest.approx(0.1))


def test_a_vendor_with_few_meetings_does_not_make_the_others_be_ranked_on_those():
    random = np.random.RandomState(0)
    on_its_meetings = np.arange(60) < 16
    scores = {
        BALANCED: {"x": np.where(on_its_meetings, 0.5, 0.7) + random.normal(0, 0.02, 60)},
        NATURAL: {"x": np.where(on_its_meetings, 0.6, 0.4) + random.normal(0, 0.02, 60)},
        VENDOR: {"x": np.where(on_its_meetings, random.normal(0.3, 0.02, 60), np.nan)},
    }
    found = decision_on(scores)
    assert ([c.name for c in found.ranking], found.verdict) == ([BALANCED, NATURAL, VENDOR], "clear")
    assert [c.gap.n for c in found.ranking[1:]] == [60, 16]
    assert f"{VENDOR} has a usable score on only 16 of 60 test meetings" in said(found)


@pytest.mark.parametrize(("level", "verdict"), [(0.3, "clear"), (0.9, "cannot tell")])
def test_a_vendor_that_lacks_a_domain_stays_in_the_ranking(level, verdict):
    scores = noisy({BALANCED: (0.5, 0.5), NATURAL: (0.2, 0.2), VENDOR: (level, np.nan)})
    found = decision_on(scores)
    assert (found.leader.name, found.verdict, found.ranking[-1].name) == (BALANCED, verdict, VENDOR)
    assert "on none in big" in said(found)
    assert "script" not in said(found)


@given(st.integers(0, 10_000), st.floats(0.05, 0.75), st.floats(0.2, 0.8))
def test_a_partial_system_changes_nothing_between_the_others(seed, share, level):
    random = np.random.RandomState(seed)
    scores = noisy({key: random.uniform(0.45, 0.55, 2) for key in TRADE}, seed)
    vendor = {d: np.where(np.arange(n) < share * n, random.normal(level, 0.05, n), np.nan) for d, n in SIZES.items()}
    before, after = decision_on(scores), decision_on(scores | {VENDOR: vendor})
    assert after.ranking[:3] == before.ranking
    if after.ranking[3].gap.verdict != "lower":
        assert after.verdict == before.verdict


REVERSED, CORRECT = "reversed_external", "correct_external"
WORDING = {REVERSED: (0.84, 0.84), CORRECT: (0.55, 0.55)}


@pytest.mark.parametrize(("metric", "finding"), [("faithfulness", "less faithful"), ("completeness", "less complete")])
def test_a_reliable_judge_overrules_the_wording(metric, finding):
    judged = {metric: noisy({REVERSED: (0.2, 0.2), CORRECT: (0.9, 0.9)})}
    found = advice(WORDING, other_metrics=judged)
    assert found.verdict == "metrics disagree"
    assert f"{REVERSED} is first on ROUGE-Lsum, but the judge finds it clearly {finding} than {CORRECT}" in said(found)
    assert "clearly best" not in said(found)
    assert advice(WORDING, other_metrics=judged, metric=metric).leader.name == CORRECT

    distrusted = advice(WORDING, other_metrics=judged, unreliable={metric: "it is at chance"})
    assert (distrusted.verdict, distrusted.losses) == ("clear", [])
    assert "Only wording was compared" in said(distrusted)
    by_it = advice(WORDING, other_metrics=judged, unreliable={metric: "it is at chance"}, metric=metric)
    assert (by_it.verdict, by_it.limited_by, by_it.unreliable) == ("cannot tell", "judge", True)


def test_a_judge_of_one_seed_can_overrule_a_recipe():
    scores = {
        f"m_{scheme}_2M_s{n}": (level, level)
        for scheme, level in (("balanced", 0.8), ("natural", 0.5))
        for n in (1, 2, 3)
    }
    judged = {"faithfulness": noisy({BALANCED: (0.2, 0.2), NATURAL: (0.9, 0.9)})}
    assert advice(scores, other_metrics=judged).verdict == "metrics disagree"


def test_the_answer_says_when_only_wording_was_compared():
    assert "Only wording was compared" in said(advice(WORDING))
    agreeing = {"faithfulness": noisy(WORDING)}
    assert "wording" not in said(advice(WORDING, other_metrics=agreeing))
    assert f"Only wording was compared with {VENDOR}" in said(
        advice(WORDING | {VENDOR: (0.1, 0.1)}, other_metrics=agreeing)
    )


def test_a_clear_loss_in_a_domain_on_any_metric_is_in_the_answer():
    other = {"rouge2": noisy({BALANCED: (0.1, 0.5), NATURAL: (0.1, 0.5), ZERO_SHOT: (0.4, 0.1)})}
    found = advice(TRADE, other_metrics=other)
    assert found.verdict == "clear"
    losses = [(loss.gap.domain, loss.metric, loss.rival) for loss in found.losses]
    assert losses == [("big", "rougeLsum", NATURAL), ("small", "rouge2", ZERO_SHOT)]
    assert f"In small, {BALANCED} is clearly worse than {ZERO_SHOT} (ROUGE-2 by 0." in said(found)


@pytest.mark.parametrize(
    ("gap", "margin", "verdict"),
    [
        (0.005, None, "cannot tell"),
        (0.005, 0.03, "equivalent"),
        (0.005, 0.006, "cannot tell"),
        (0.03, 0.06, "equivalent"),  # It is real, but too small to matter.
        (0.1, 0.03, "clear"),
    ],
)
def test_a_gap_that_is_shown_to_be_within_the_margin_is_equivalent(gap, margin, verdict):
    found = advice({BALANCED: (0.5 + gap, 0.5 + gap), NATURAL: (0.5, 0.5), ZERO_SHOT: (0.2, 0.2)}, margin=margin)
    assert found.verdict == verdict
    assert (f"is equivalent to {found.ranking[1].name}" in said(found)) == (verdict == "equivalent")


def test_a_loss_that_is_clear_only_overall_is_in_the_answer_too():
    other = {"rouge2": noisy({BALANCED: (0.3, 0.3), NATURAL: (0.33, 0.308)})}
    found = advice({BALANCED: (0.6, 0.6), NATURAL: (0.4, 0.4)}, other_metrics=other)
    assert f"Overall, {BALANCED} is clearly worse than {NATURAL} (ROUGE-2 by 0.019)" in said(found)


def test_a_requirement_rules_out_the_leader_on_wording():
    judged = {"faithfulness": noisy({REVERSED: (0.2, 0.2), CORRECT: (0.9, 0.9)})}
    found = advice(WORDING, require="faithfulness=0.8", other_metrics=judged)
    assert (found.leader.name, found.verdict) == (CORRECT, "clear")
    assert advice(WORDING, require="faithfulness=0.99", other_metrics=judged).verdict == "none meets the floors"


def test_a_requirement_that_cannot_be_checked_gives_no_clear_verdict():
    judged = {"faithfulness": noisy({CORRECT: (0.9, 0.9)})}
    found = advice(WORDING, require="faithfulness=0.8", other_metrics=judged)
    assert (found.leader.name, found.verdict, found.limited_by) == (CORRECT, "cannot tell", "scores")
    distrusted = advice(WORDING, require="faithfulness=0.8", other_metrics=judged, unreliable={"faithfulness": "why"})
    assert (distrusted.verdict, distrusted.limited_by) == ("cannot tell", "judge")


def test_a_requirement_is_not_met_on_the_few_meetings_that_have_a_score():
    judged = noisy({REVERSED: (0.9, 0.9), CORRECT: (0.95, 0.95)})
    judged[REVERSED]["big"][50:] = np.nan
    found = advice(WORDING, require="faithfulness=0.8", other_metrics={"faithfulness": judged})
    assert (found.leader.name, found.verdict, found.limited_by) == (CORRECT, "cannot tell", "scores")


def test_the_verdict_says_what_it_leaves_out_and_how_to_bring_it_back():
    lacking = [
        MissingScores("m_balanced_8M_s1", ("rougeLsum",), "adapter outdated"),
        MissingScores(VENDOR, ("rougeLsum",), "outdated"),
        MissingScores(BALANCED, ("completeness", "faithfulness"), "outdated"),
    ]
    found = advice(TRADE, unscored=["m_balanced_8M_s1", VENDOR], lacking=lacking)
    assert "of only 3 of the 5 systems" in found.headline
    assert "m_balanced_8M_s1. Undo the change, or run `meetmix run --rebuild`" in said(found)
    assert f"{VENDOR}. Run `meetmix run`, which retrains nothing" in said(found)
    assert f"Completeness, Faithfulness: left out where outdated by a change since scoring: {BALANCED}" in said(found)


@pytest.mark.parametrize("meetings", [3, 30])
def test_an_exact_tie_does_not_lead_and_puts_the_cheaper_system_first(meetings):
    same = {"x": np.random.RandomState(0).beta(2, 5, meetings)}
    found = decision_on({BALANCED: same, ZERO_SHOT: same})
    assert (found.leader.name, found.verdict) == (ZERO_SHOT, "cannot tell")
    assert f"{ZERO_SHOT} ties exactly with {BALANCED}" in found.headline
    assert "leads" not in said(found)


def test_one_system_alone_gets_an_answer():
    found = advice({BALANCED: (0.5, 0.5)})
    assert found.verdict == "cannot tell"
    assert "It is the only system that is scored" in said(found)
