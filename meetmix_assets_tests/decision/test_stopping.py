"""When seeds are added, on scores made to order."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stopping import Simulation, main_question
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.decision.goal import margins_of
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.stopping import Allowance, InterimAnalysis, choose_seeds, looks_of
from meetmix_assets.study import load_study, systems_of
from meetmix_assets.study.grid import with_every_seed
from meetmix_assets.study.metrics import BUILT_IN_METRICS
from meetmix_assets.study.service import Service
from meetmix_assets_tests.decision.boards import board_of, contrasts

GRID = '[[grid]]\nmodels = ["mistral-7b"]\nschemes = ["balanced", "natural"]\nseeds = "auto"\nquestions = ["rq1"]\n'
LUCK = {42: -0.02, 2: 0.02, 15: 0.0, 1: 0.01, 3: -0.01, 4: 0.0}


def study_of(tmp_path, text):
    (tmp_path / "s.toml").write_text(f"[corpora.ami]\n{text}")
    return load_study(tmp_path / "s.toml")


def chosen(study, gaps, allowance=None, scored_before=()):
    """`gaps` is how far balanced is ahead, by budget in millions. Returns the seeds and the state, by budget."""
    systems, random = systems_of(with_every_seed(study)), np.random.RandomState(0)
    scores = {
        key: {
            "ami": (s.scheme == "balanced") * (gaps[s.budget_tokens // 10**6] + LUCK[s.seed])
            + random.normal(0, 0.02, 200)
        }
        for key, s in systems.items()
    }
    board = board_of(scores, looks=looks_of(study), margins=margins_of(study.decision, BUILT_IN_METRICS))
    comparisons = comparisons_of(recipes_of(systems.values()), {})

    def look_at(keys):
        return InterimAnalysis(
            board.only({*keys, *scored_before}), comparisons, allowance(keys) if allowance else Allowance()
        )

    found = choose_seeds(study, look_at).questions
    return {s.comparison.a.recipe.budget_tokens // 10**6: (s.seeds, s.state) for s in found}


def test_only_the_open_question_gets_seeds_and_a_hopeless_one_is_given_up(tmp_path):
    found = chosen(study_of(tmp_path, GRID + 'budgets = ["1M", "2M", "3M"]'), {1: 2.0, 2: 0.1, 3: 0.0})
    assert (found[1], found[2]) == ((2, "settled"), (3, "settled"))
    assert found[3][1] == "hopeless"
    assert found[3][0] < 6


def test_a_gap_within_the_margin_is_settled_as_equivalent(tmp_path):
    assert chosen(study_of(tmp_path, GRID + 'budgets = ["1M"]\n[decision]\nmargin = 0.06'), {1: 0.0})[1][1] == "settled"


@pytest.mark.parametrize("grid", [GRID, GRID.replace('questions = ["rq1"]\n', "")])
def test_seeds_stop_once_the_loss_is_within_the_margin(tmp_path, grid):
    """With two seeds, this gap is neither clear nor equivalent."""
    assert chosen(study_of(tmp_path, grid + 'budgets = ["1M"]\n[decision]\nmargin = 0.7'), {1: 0.3}) == {
        1: (2, "settled")
    }
    assert chosen(study_of(tmp_path, grid + 'budgets = ["1M"]'), {1: 0.3}) == {1: (3, "settled")}


@pytest.mark.parametrize(("service", "asked"), [(None, {"rq1", "baseline"}), (Service(path="/served"), {"rq1"})])
def test_no_seed_is_trained_to_tell_a_recipe_from_the_version_in_service(tmp_path, service, asked):
    study = study_of(tmp_path, GRID.replace('questions = ["rq1"]', 'budgets = ["1M"]'))
    study = study.model_copy(update={"service": service, "frozen": {"live": None}, "baseline": "frozen_live"})
    comparisons = comparisons_of(recipes_of(systems_of(with_every_seed(study)).values()), {}, study.baseline)
    found = choose_seeds(
        study, lambda _: InterimAnalysis(board_of({"mistral-7b_zero-shot": {"ami": np.zeros(8)}}), comparisons)
    )
    assert {status.comparison.question for status in found.questions} - {"zero-shot"} == asked


def test_a_domain_that_needs_a_verdict_is_not_closed_by_the_loss(tmp_path):
    text = GRID + 'domains = ["ami"]\nbudgets = ["1M"]\n[decision]\nmargin = 0.7'
    assert chosen(study_of(tmp_path, text), {1: 0.3})[1][0] > 2


def test_lowering_max_seeds_keeps_the_added_seeds_and_their_looks(tmp_path):
    added = [f"mistral-7b_{scheme}_1M_pruned_s15" for scheme in ("balanced", "natural")]
    study = study_of(tmp_path, "[stopping]\nmax_seeds = 2\n" + GRID + 'budgets = ["1M"]').with_recorded(
        added_systems=added
    )
    assert set(added) <= systems_of(study).keys()
    assert set(looks_of(study).values()) == {2}
    assert chosen(study, {1: 2.0}, scored_before=added) == {1: (3, "settled")}


def test_seeds_that_are_paid_for_join_the_study(tmp_path):
    paid = [f"mistral-7b_{scheme}_1M_pruned_s15" for scheme in ("balanced", "natural")]
    assert chosen(study_of(tmp_path, GRID + 'budgets = ["1M"]'), {1: 2.0}, scored_before=paid) == {1: (3, "settled")}


def test_under_a_cap_the_hours_go_where_a_verdict_is_likely_for_the_least(tmp_path):
    def allowance(so_far):
        def hours_of(keys):
            return sum(9 if "_9M_" in key else 1 for key in keys)

        return Allowance(60 - hours_of(so_far), lambda keys: hours_of(set(keys) - so_far))

    found = chosen(study_of(tmp_path, GRID + 'budgets = ["9M", "1M"]'), {1: 0.1, 9: 0.1}, allowance)
    assert found == {1: (4, "settled"), 9: (2, "open")}


def test_repeated_looks_widen_the_interval_and_raise_the_p_value():
    random = np.random.RandomState(0)
    keys = [f"m_{scheme}_1M_s{seed}" for scheme in ("balanced", "natural") for seed in (1, 2, 3)]
    scores = {key: {"a": random.normal(0.02 * ("balanced" in key), 0.05, 40)} for key in keys}
    once, often = (contrasts(scores, looks=dict.fromkeys(keys, n))["m_balanced_1M_pruned", "a"] for n in (1, 5))
    assert often["p_value"] == pytest.approx(min(1, once["p_value"] * 0.05 / 0.016), rel=0.03)
    assert often["ci_low"] < once["ci_low"]


def test_the_papers_main_result_is_found_cheaply_and_seldom_where_there_is_none():
    simulation = Simulation(main_question(load_study("paper-auto")))
    found = simulation.run(20)
    assert (found["main_result_found"] >= 0.75, found["share_of_the_papers_tokens"] <= 0.15) == (True, True)
    assert replace(simulation, has_gaps=False).run(20)["some_domain_differs"] <= 0.1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace('"auto"', '["auto", 2]'), 'either "auto" or a list'),
        (GRID.replace('"auto"', '"many"'), "seeds"),
        (GRID.replace('"auto"', "[1, 2]"), 'need seeds = "auto"'),
        (GRID.replace("rq1", "rq9"), "'rq9' is unknown"),
        (GRID + 'domains = ["amy"]\n', "Did you mean 'ami'"),
        ("[stopping]\nmax_seeds = 1\n" + GRID, "stopping.max_seeds"),
        ('[decision]\nmetric = "completeness"\n[judge]\nsystems = ["*_s42"]\n' + GRID, "it must match"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(MeetMixError, match=message):
        study_of(tmp_path, text + 'budgets = ["1M"]')
