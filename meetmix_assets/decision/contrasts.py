"""Paired differences between systems, and between recipes pooled over their seeds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from meetmix_assets.decision.gaps import Pairing
from meetmix_assets.decision.questions import CURVE, Arm, Comparison
from meetmix_assets.decision.recipes import Run
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import Floats

Scores = Mapping[str, Floats]
Row = dict[str, Any]


@dataclass(frozen=True)
class Contrast:
    """A comparison limited to the runs that are scored: either one run of each arm, or all of them."""

    comparison: Comparison
    runs_a: list[Run]
    runs_b: list[Run]
    headline: bool

    @property
    def names(self) -> tuple[str, str]:
        return self.comparison.a.name(self.runs_a), self.comparison.b.name(self.runs_b)

    @property
    def seeds(self) -> int:
        return self._seeds(self.runs_a, self.runs_b)

    @property
    def seeds_planned(self) -> int:
        return self._seeds(*self.comparison.planned_runs)

    def pairing(self, board: Scoreboard, metric: str) -> Pairing:
        comparison, scores = self.comparison, board.scores[metric]
        arms = ((comparison.a, self.runs_a), (comparison.b, self.runs_b))
        lone = [arm.recipe for arm, runs in arms if arm.recipe.is_trained and len(runs) == 1]
        return Pairing(
            board=board,
            metric=metric,
            a=_by_seed(comparison.a, self.runs_a, scores),
            b=_by_seed(comparison.b, self.runs_b, scores),
            has_same_seeds=self.runs_a == self.runs_b,
            has_lone_adapter=bool(lone),
            needs_seeds=comparison.is_about_recipes and any(not recipe.is_one_run for recipe in lone),
            draws=board.draws_for(*([arm.systems(run)[0] for run in runs] for arm, runs in arms)),
        )

    def _seeds(self, runs_a: Sequence[Run], runs_b: Sequence[Run]) -> int:
        if self.comparison.has_fixed_b:
            return len(runs_a)
        if self.comparison.has_free_arms and not self.comparison.a.recipe.is_trained:
            return len(runs_b)
        return min(len(runs_a), len(runs_b))


class BudgetCurve(NamedTuple):
    steps: list[Comparison]
    """Between the neighbouring budgets that are scored, smallest first."""
    whole: list[Comparison]
    """From the first budget to the last, if that is more than one step."""


def budget_curve(board: Scoreboard, comparisons: Sequence[Comparison], step: Comparison, metric: str) -> BudgetCurve:
    """Return the curve on which `step`, a comparison of rq2, lies."""
    recipe, scores = replace(step.a.recipe, budget_tokens=None), board.scores[metric]
    asked = {(c.a, c.b): c for c in comparisons if c.question == "rq2"}
    arms = {arm for pair in asked for arm in pair if replace(arm.recipe, budget_tokens=None) == recipe}
    ladder = sorted((a for a in arms if a.recipe.systems_in(scores)), key=lambda a: a.recipe.budget_tokens or 0)

    def scored(pairs: Iterable[tuple[Arm, Arm]]) -> list[Comparison]:
        found = (asked.get((a, b)) or replace(step, question=CURVE, a=a, b=b) for b, a in pairs)
        return [comparison for comparison in found if headline_of(board, comparison, metric)]

    steps = scored(pairwise(ladder))
    return BudgetCurve(steps, scored([(steps[0].b, steps[-1].a)]) if len(steps) > 1 else [])


def contrast_rows(board: Scoreboard, comparisons: Sequence[Comparison]) -> Iterator[Row]:
    """The rows of the table `contrasts`."""
    curves = (budget_curve(board, comparisons, c, m) for c in comparisons if c.question == "rq2" for m in board.scores)
    wanted = dict.fromkeys([*comparisons, *(c for curve in curves for c in (*curve.steps, *curve.whole))])
    for metric, scores in board.scores.items():
        for comparison in wanted:
            if board.can_compare(metric, comparison.systems):
                for contrast in contrasts_of(comparison, scores):
                    yield from rows_of(board, contrast, metric)


def rows_of(board: Scoreboard, contrast: Contrast, metric: str) -> Iterator[Row]:
    """Yield one contrast's row for each domain, then for macro and micro."""
    about = _labels(contrast) | {"metric": metric, "lower_is_better": board.metrics[metric].lower_is_better}
    pairing, base, scores = contrast.pairing(board, metric), contrast.comparison.base, board.scores[metric]
    untrained = np.array([scores[system] for system in base.systems_in(scores)] if base else [])
    gaps = [*pairing.by_domain(), *pairing.averages()]
    for gap, weights in zip(gaps, pairing.rows, strict=True):
        yield about | vars(gap) | {"zero_shot": pairing.score_of(untrained, weights) if len(untrained) else None}


def headline_of(board: Scoreboard, comparison: Comparison, metric: str) -> Contrast | None:
    """Return the contrast over all the scored seeds, or None if the arms have no scores that can be compared."""
    if not board.can_compare(metric, comparison.systems):
        return None
    contrasts = contrasts_of(comparison, board.scores.get(metric, {}))
    return contrasts[-1] if contrasts else None


def contrasts_of(comparison: Comparison, scores: Scores) -> list[Contrast]:
    """Return a contrast for each seed, then a pooled one if there are several seeds. The last is the headline."""
    runs_a, runs_b = (
        [run for run in runs if all(system in scores for system in arm.systems(run))]
        for arm, runs in zip((comparison.a, comparison.b), comparison.planned_runs, strict=True)
    )
    shared = [run for run in runs_a if run in runs_b]
    if comparison.shares_seeds or set(runs_a) == set(runs_b):
        runs_a = runs_b = shared
    if not (runs_a and runs_b):
        return []
    singles = [([run], runs_b) for run in runs_a] if comparison.has_fixed_b else [([r], [r]) for r in shared]
    parts = [single for single in singles if single != (runs_a, runs_b)]
    return [
        *(Contrast(comparison, *part, headline=False) for part in parts),
        Contrast(comparison, runs_a, runs_b, headline=True),
    ]


def _by_seed(arm: Arm, runs: Sequence[Run], scores: Scores) -> Floats:
    return np.array([np.mean([scores[system] for system in arm.systems(run)], axis=0) for run in runs])


def _labels(contrast: Contrast) -> Row:
    comparison = contrast.comparison
    recipe, (arm_a, arm_b) = comparison.a.recipe, contrast.names
    return {
        "question": comparison.question,
        "arm_a": arm_a,
        "arm_b": arm_b,
        "seeds": contrast.seeds,
        "seeds_planned": contrast.seeds_planned if contrast.headline else 1,
        "headline": contrast.headline,
        "model": recipe.model,
        "scheme": recipe.scheme,
        "budget_tokens": recipe.budget_tokens if len(comparison.a.recipes) == 1 else None,
        "condition": recipe.condition,
        "seed": contrast.runs_a[0] if len(contrast.runs_a) == 1 else None,
        "status": "current",
        "left_out": ", ".join(comparison.left_out) or None,
    }
