"""The gate's rules, on scores made to order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.false_positives import plain_case
from benchmarks.gate import MARGIN, promotion_rate
from meetmix_assets.decision.gate import VERDICTS, Evaluation, Gate, GateRules, Ground, pass_through_gate
from meetmix_assets.decision.goal import goal_for
from meetmix_assets.decision.recipes import recipe_named, recipes_of
from meetmix_assets.decision.scoreboard import MissingScores
from meetmix_assets.report.gate import gate_in_words
from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.metrics import BUILT_IN_METRICS, Metric
from meetmix_assets_tests.decision.boards import board_of, system

OLD, NEW, OTHER = "m_zero-shot", "m_balanced_2M_s1", "m_natural_2M_s1"
BASE = np.linspace(0.3, 0.6, 20)
NOISE = np.tile([0.02, -0.02], 10)


def by(gap, lacking=0):
    """Scores whose mean gap to BASE is exactly that, with an interval of about 0.011 to each side."""
    return {"calls": np.where(np.arange(20) < lacking, np.nan, BASE + gap + NOISE)}


def gate_on(scores, against=None, baselines=(OLD,), decision=None, is_judged=False, doubt=None, **fields):
    scores = {OLD: {"calls": BASE}} | scores
    board, keys = board_of(scores, **fields), dict.fromkeys([*scores, *(against or {})])
    recipes, goal = recipes_of(map(system, keys)), goal_for(board, DecisionSettings(**decision or {}))
    adapters = {key: (against or {}).get(key) for key in keys if key not in baselines}
    rules = GateRules(len(adapters), is_judged, doubt)
    return pass_through_gate(board, goal, recipes, adapters, [recipe_named(b, recipes) for b in baselines], rules)


@pytest.mark.parametrize(
    ("gap", "margin", "verdict", "reason"),
    [
        (0.05, None, "promote", "better"),
        (0.005, None, "undecided", "cannot tell"),
        (-0.05, None, "keep", "worse"),
        (0.005, 0.01, "promote", "within the margin"),
        (0.05, 0.1, "promote", "within the margin"),
        (-0.02, 0.05, "promote", "within the margin"),
        (-0.005, 0.01, "undecided", "cannot tell"),
        (-0.045, 0.05, "keep", "worse"),
    ],
)
def test_an_adapter_is_promoted_if_clearly_better_or_within_the_margin_at_worst(gap, margin, verdict, reason):
    gate = gate_on({NEW: by(gap)}, decision={"margin": margin})
    assert (gate.verdict, gate.first.reason) == (verdict, reason)


def test_with_one_candidate_the_bound_is_the_end_of_the_gaps_interval():
    found = gate_on({NEW: by(-0.005)}).first
    assert found.max_loss == pytest.approx(-found.gap.ci_low)


def test_a_narrow_win_does_not_hold_among_many_candidates():
    others = {f"m_other{n}_2M_s1": by(0) for n in range(9)}
    assert gate_on({NEW: by(0.0125)}).verdict == "promote"
    assert gate_on({NEW: by(0.0125), **others}).verdict == "undecided"


def test_a_metric_on_which_lower_is_better_promotes_the_lower_score():
    errors = {"errors": {OLD: {"calls": BASE}, NEW: by(0.05), OTHER: by(-0.05)}}
    metrics = BUILT_IN_METRICS | {"errors": Metric("errors", "errors", lower_is_better=True)}
    gate = gate_on({NEW: by(0), OTHER: by(0)}, decision={"metric": "errors"}, other_metrics=errors, metrics=metrics)
    assert [(found.system, found.reason) for found in gate.evaluations] == [(OTHER, "better"), (NEW, "worse")]


def test_the_best_adapter_that_passes_is_chosen():
    scores = {NEW: by(0.05), OTHER: by(0.2), "m_third_2M_s1": by(0.1)}
    gate = gate_on(scores, {OTHER: Ground("failed a check", ["no_empty_minutes"])})
    assert (gate.verdict, gate.first.system) == ("promote", "m_third_2M_s1")
    assert f"{OTHER} failed the check no_empty_minutes." in gate_in_words(gate)


@pytest.mark.parametrize(("gap", "reason"), [(0.005, "passed over"), (0.2, "better")])
def test_an_adapter_that_was_passed_over_must_be_clearly_better(gap, reason):
    gate = gate_on({NEW: by(gap)}, {NEW: Ground("passed over", ["v1"])}, decision={"margin": 0.1})
    assert gate.first.reason == reason


def test_another_seed_of_the_same_recipe_can_be_the_baseline():
    gate = gate_on({NEW: by(0.1), "m_balanced_2M_s2": by(0.3, lacking=10)}, baselines=["m_balanced_2M_s2"])
    assert {found.system: found.reason for found in gate.evaluations}[NEW] == "worse"


def test_of_several_untrained_models_the_best_is_the_baseline():
    gate = gate_on({"big_zero-shot": by(0.2), NEW: by(0.1)}, baselines=[OLD, "big_zero-shot"])
    assert (gate.baseline, gate.verdict) == ("big_zero-shot", "keep")


def judged(old, new):
    return {"faithfulness": {key: scores for key, scores in ((OLD, old), (NEW, new)) if scores}}


def test_the_judge_keeps_out_an_adapter_that_it_finds_clearly_worse():
    gate = gate_on({NEW: by(0.1)}, other_metrics=judged({"calls": BASE}, by(-0.1)))
    assert (gate.verdict, gate.first.reason) == ("keep", "judged worse")


def test_a_judge_that_failed_its_probes_has_no_say():
    unreliable = dict.fromkeys(("faithfulness", "completeness"), "it guesses")
    scores = judged({"calls": BASE}, by(-0.1))
    assert gate_on({NEW: by(0.1)}, is_judged=True, other_metrics=scores, unreliable=unreliable).verdict == "promote"


@pytest.mark.parametrize(("old", "new", "unjudged"), [(None, by(0), OLD), (by(0), None, NEW)])
def test_a_study_with_a_judge_promotes_nothing_that_it_has_not_compared(old, new, unjudged):
    found = gate_on({NEW: by(0.1)}, is_judged=True, other_metrics=judged(old, new)).first
    assert (found.verdict, found.about) == ("undecided", [unjudged])


def test_outdated_scores_of_the_judge_hold_a_promotion_back():
    gate = gate_on({NEW: by(0.1)}, lacking=[MissingScores(OLD, ("decisions",), "outdated")])
    assert gate.verdict == "undecided"
    assert "meetmix run" in gate_in_words(gate)[-1]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [(by(0.3), by(0), "misses a requirement"), (by(0.3), None, "requirement unchecked"), (by(0), by(0.3), "better")],
)
def test_a_requirement_binds_the_new_adapter_and_not_the_old(old, new, reason):
    scores = {"bertscore_f1": judged(old, new)["faithfulness"]}
    gate = gate_on({NEW: by(0.1)}, decision={"require": {"bertscore_f1": 0.6}}, other_metrics=scores)
    assert gate.first.reason == reason


def test_a_baseline_that_was_trained_on_test_meetings_is_compared_on_the_rest():
    gate = gate_on({OLD: {"calls": np.where(np.arange(20) < 10, np.nan, BASE)}, NEW: by(0.1)})
    assert (gate.verdict, gate.first.gap.n) == ("promote", 10)
    assert "no score on the other 10" in gate_in_words(gate)[-1]


def test_an_adapter_that_lacks_many_scores_is_not_promoted():
    assert gate_on({NEW: by(0.1, lacking=10)}).first.reason == "partial"


def test_five_meetings_are_too_few_for_any_margin():
    gate = gate_on({OLD: {"calls": BASE[:5]}, NEW: {"calls": BASE[:5] + 0.3}}, decision={"margin": 0.9})
    assert (gate.verdict, gate.first.max_loss) == ("undecided", None)


def test_an_unscored_candidate_keeps_the_question_open():
    assert gate_on({NEW: by(-0.1)}, {OTHER: Ground("not scored")}).verdict == "undecided"


def test_a_flaw_in_the_meetings_holds_a_promotion_back():
    assert gate_on({NEW: by(0.1)}, doubt=Ground("flawed meetings", ["no_duplicates_across"])).verdict == "undecided"


@pytest.mark.parametrize("reason", VERDICTS)
def test_every_reason_has_its_words(reason):
    goal = gate_on({NEW: by(0)}, decision={"margin": 0.1}).goal
    line = gate_in_words(Gate(goal, OLD, [Evaluation(NEW, reason, ["faithfulness"])], 1, {"calls": 20}))[0]
    assert line.lower().startswith(VERDICTS[reason])
    assert not line.endswith(" .")


@settings(max_examples=25)
@given(st.lists(st.floats(-0.06, 0.06), min_size=1, max_size=3), st.sampled_from([None, 0.01, 0.04]))
def test_the_verdict_is_promote_exactly_if_the_bound_is_within_the_margin(gaps, margin):
    gate = gate_on({f"m_s{n}_2M_s1": by(gap) for n, gap in enumerate(gaps)}, decision={"margin": margin})
    assert all((found.verdict == "promote") == (found.max_loss <= (margin or 0)) for found in gate.evaluations)
    assert (gate.verdict == "promote") == any(found.verdict == "promote" for found in gate.evaluations)


@pytest.mark.parametrize(("candidates", "margin"), [(1, MARGIN), (6, MARGIN), (2, None)])
def test_an_adapter_that_is_worse_by_more_than_the_margin_is_seldom_promoted(candidates, margin):
    case = plain_case("like ROUGE", 1, (0, 0), 20)
    assert promotion_rate(case, 200, candidates, margin, (margin or 0) + 1e-9, role=0) <= 0.05
