import numpy as np
import pytest

from meetmix_assets.analysis.advice import advise
from meetmix_assets.analysis.deployment import Deployment, metric_named
from meetmix_assets.analysis.published import TEST_SIZES, published_advice
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets_tests.analysis.boards import board_of, system

SIZES = {"small": 30, "big": 200}
BALANCED, NATURAL, ZERO_SHOT = "m_balanced_2M_s1", "m_natural_2M_s1", "m_zero-shot"
TRADE = {BALANCED: (0.5, 0.5), NATURAL: (0.2, 0.6), ZERO_SHOT: (0.3, 0.3)}


def advice(means, weights="", floors=""):
    random = np.random.RandomState(0)
    scores = {
        key: {domain: random.normal(mean, 0.05, n) for (domain, n), mean in zip(SIZES.items(), own, strict=True)}
        for key, own in means.items()
    }
    board = board_of(scores)
    deployment = Deployment.parse([weights], [floors], {name: SIZES[name] for name in board.panel.names})
    return advise(board, recipes_of(map(system, means)), "rougeLsum", deployment)


@pytest.mark.parametrize(
    ("weights", "floors", "best"),
    [("", "", BALANCED), ("micro", "", NATURAL), ("big=1", "", NATURAL), ("big=1", "small=0.4", BALANCED)],
)
def test_weights_and_floors_choose(weights, floors, best):
    found = advice(TRADE, weights, floors)
    assert (found.leader.name, found.verdict, found.leader.win_rate) == (best, "clear", 1)
    assert (found.best_in("small").name, found.zero_shot.name) == (BALANCED, ZERO_SHOT)


def test_it_may_answer_zero_shot_or_nothing():
    assert advice(TRADE | {ZERO_SHOT: (0.7, 0.7)}).leader.name == ZERO_SHOT
    none = advice(TRADE, floors="small=0.9")
    assert (none.leader, none.verdict) == (None, "none meets the floors")


def test_a_gap_within_noise_cannot_be_told_and_asks_for_meetings():
    found = advice({BALANCED: (0.5, 0.5), NATURAL: (0.52, 0.5)})
    assert (found.verdict, found.limited_by) == ("cannot tell", "meetings")
    assert "most of all in small" in found.reason
    assert sum(candidate.win_rate for candidate in found.ranking) == pytest.approx(1)


def test_a_lucky_seed_does_not_win_for_its_recipe():
    found = advice({BALANCED: (0.7, 0.7), "m_balanced_2M_s2": (0.4, 0.4), NATURAL: (0.5, 0.5)})
    assert (found.leader.name, found.verdict, found.limited_by) == ("m_balanced_2M_pruned", "cannot tell", "seeds")
    assert found.leader.win_rate == pytest.approx(0.75, abs=0.04)


def test_a_floor_that_is_barely_met_is_not_clear():
    mean = advice(TRADE).leader.by_domain["small"]
    assert advice(TRADE, floors=f"small={mean - 0.002}").verdict == "cannot tell"


def advice_on(scores, floors=""):
    board = board_of(scores)
    deployment = Deployment.parse([], [floors], board.panel.meetings_by_domain)
    return advise(board, recipes_of(map(system, scores)), "rougeLsum", deployment)


def test_a_system_gains_nothing_from_having_no_score_on_the_hard_meetings():
    found = advice_on({BALANCED: {"x": [0.9] * 20 + [0.3] * 10}, NATURAL: {"x": [0.8] * 20 + [np.nan] * 10}})
    assert [(c.name, round(c.score, 6)) for c in found.ranking] == [(BALANCED, 0.9), (NATURAL, 0.8)]
    assert "count for no system" in found.notes[0]


@pytest.mark.parametrize(("floor", "verdict"), [(0.51, "cannot tell"), (0.68, "clear")])
def test_a_better_rival_is_ruled_out_only_by_a_floor_that_it_clearly_misses(floor, verdict):
    scores = {BALANCED: {"a": [0.9] * 20, "b": [0.3, 0.7] * 10}, NATURAL: {"a": [0.1] * 20, "b": [0.7] * 20}}
    found = advice_on(scores, f"b={floor}")
    assert (found.leader.name, found.verdict) == (NATURAL, verdict)


def test_more_seeds_are_not_advised_for_a_gap_that_the_meetings_alone_could_not_show():
    gaps = np.array([0.11, -0.09] * 10)
    scores = {f"m_balanced_2M_s{seed}": {"x": 0.5 + gaps + luck} for seed, luck in ((1, 0.01), (2, -0.01))}
    assert advice_on(scores | {ZERO_SHOT: {"x": [0.5] * 20}}).limited_by == "meetings"


@pytest.mark.parametrize(
    ("weights", "scheme"), [("", "balanced"), ("ami=20,icsi=6,elitr=38,epm=242,mb=862", "natural")]
)
def test_the_papers_advice(weights, scheme):
    best = published_advice("rougeLsum", Deployment.parse([weights], [], TEST_SIZES)).leader
    assert (best.scheme, best.budget_tokens, best.win_rate) == (scheme, 32_000_000, None)


@pytest.mark.parametrize(
    "written", [["ami=3,epm=1"], [" AMI = 75% ; epm: 25%,"], ["ami=1.5", "epm=.5"], ["ami=3 epm=1"]]
)
def test_weights_as_people_type_them(written):
    weights = Deployment.parse(written, [], TEST_SIZES).weights
    assert weights == {"ami": 0.75, "icsi": 0, "elitr": 0, "epm": 0.25, "mb": 0}


@pytest.mark.parametrize(
    ("weights", "floors", "message"),
    [
        ("ami=0,5,epm=1", "", "'ami=0,5' must be"),
        ("ami=-1", "", "0 or more"),
        ("ami=nan", "", "0 or more"),
        ("ami=0", "", "above zero"),
        ("ami=1,ami=2", "", "twice"),
        ("", "icsi=40", "icsi=0.4"),
    ],
)
def test_a_mistake_in_an_option_is_named(weights, floors, message):
    with pytest.raises(MeetMixError, match=message):
        Deployment.parse([weights], [floors], TEST_SIZES)


def test_a_metric_is_found_by_its_usual_spellings():
    assert [metric_named(m, ["rougeL", "bertscore_f1"]) for m in ("ROUGE-L", "bertscore")] == ["rougeL", "bertscore_f1"]
    with pytest.raises(MeetMixError, match="no system has a current faithfulness"):
        metric_named("Faithfulness", ["rougeL"])
