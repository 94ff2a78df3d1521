"""Scores that are all the same give no interval, and scores that lack a domain give no macro mean."""

import re

import numpy as np
import pytest

from meetmix_assets.api.advise import Advice
from meetmix_assets.cli.advise import print_advice
from meetmix_assets.decision.decide import decide
from meetmix_assets.decision.goal import Options, goal_for
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.intervals import estimate
from meetmix_assets.decision.statistics.noise import Draws, Noise
from meetmix_assets.decision.statistics.panel import Panel, Quantity
from meetmix_assets.decision.statistics.significance import Mean
from meetmix_assets.study.decision import DecisionSettings


@pytest.mark.parametrize("value", [0.8, 0.1, 3.5, 1e9 / 7])
def test_neither_a_score_nor_a_gap_gets_an_interval_without_width(value):
    panel, values = Panel.of([("a", str(n)) for n in range(6)], {}), Quantity((np.full((1, 6), value),))
    assert {(found.ci_low, found.ci_high) for found in estimate(panel, values, Draws())} == {(None, None)}
    assert Mean.of(Noise(panel, values), np.ones(1), Draws()).interval == (None, None)


@pytest.mark.parametrize(("weighting", "shown"), [("macro", "none"), ("micro", "0.8000")])
def test_advise_shows_no_macro_score_for_a_system_that_lacks_a_domain(weighting, shown, capsys):
    panel = Panel.of([(domain, str(n)) for domain in "ab" for n in range(6)], {})
    scores = {"whole": np.repeat([0.8, 0.1], 6), "half": np.repeat([0.8, np.nan], 6)}
    board = Scoreboard(panel, {"rougeLsum": scores})
    recipes = [Recipe(name, "external", None, None, True, {None: name}) for name in scores]
    decision = decide(board, recipes, goal_for(board, DecisionSettings(), Options(weights=[weighting])))
    print_advice(Advice(**vars(decision), notes=[]), None)
    assert re.search(r"half \(partial\) +(\S+)", capsys.readouterr().out)[1] == shown
