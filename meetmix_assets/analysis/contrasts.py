"""Paired differences between systems, and between recipes pooled over their seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meetmix_assets.analysis.intervals import Estimate, estimate
from meetmix_assets.analysis.panel import Floats, Panel, Quantity, weighted, with_averages
from meetmix_assets.analysis.questions import Arm, Comparison
from meetmix_assets.analysis.recipes import Run
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.analysis.significance import ALPHA, Significance, holm, least_p_value, limited_by, significance

HIGHER, LOWER, CANNOT_TELL, TOO_FEW = "higher", "lower", "cannot tell", "too few meetings"
TOO_FEW_SCORES = "too few scores"
"""There are enough meetings, but their scores are NULL: minutes are missing or empty, or the judge failed."""
UNDECIDED = (CANNOT_TELL, TOO_FEW, TOO_FEW_SCORES)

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

    def arms(self, scores: Scores) -> tuple[Floats, Floats]:
        return _by_seed(self.comparison.a, self.runs_a, scores), _by_seed(self.comparison.b, self.runs_b, scores)

    def difference(self, scores: Scores, pair_seeds: bool = True) -> Quantity:
        a, b = self.arms(scores)
        return Quantity((a - b,) if pair_seeds and self.comparison.pairs_seeds else (a, -b))

    def _seeds(self, runs_a: Sequence[Run], runs_b: Sequence[Run]) -> int:
        if self.comparison.has_fixed_b:
            return len(runs_a)
        if self.comparison.has_free_arms and not self.comparison.a.recipe.is_trained:
            return len(runs_b)
        return min(len(runs_a), len(runs_b))


def contrast_rows(board: Scoreboard, comparisons: Sequence[Comparison]) -> Iterator[Row]:
    """The rows of the table `contrasts`."""
    for metric, scores in board.scores.items():
        possible = [comparison for comparison in comparisons if board.can_compare(metric, comparison.systems)]
        contrasts = [contrast for comparison in possible for contrast in contrasts_of(comparison, scores)]
        differences = [contrast.difference(scores) for contrast in contrasts]
        estimates = estimate(board.panel, differences, board.resamples, board.seed)
        to_test = [contrast.difference(scores, pair_seeds=board.test == "paired") for contrast in contrasts]
        tests = significance(board.panel, to_test, board.seed, method=board.test)
        for contrast, difference, found, tested in zip(contrasts, differences, estimates, tests, strict=True):
            about = _labels(contrast) | {"metric": metric, "lower_is_better": board.is_lower_better(metric)}
            beside = _scores_beside(board.panel, contrast, difference, scores)
            results = _results(contrast, found, tested, _lacks_only_scores(board, difference))
            yield from (about | row | arm_scores for row, arm_scores in zip(results, beside, strict=True))


def contrasts_of(comparison: Comparison, scores: Scores) -> list[Contrast]:
    """Return a contrast for each seed, then a pooled one if there are several seeds. The last is the headline."""
    runs_a, runs_b = (
        [run for run in runs if all(system in scores for system in arm.systems(run))]
        for arm, runs in zip((comparison.a, comparison.b), comparison.planned_runs, strict=True)
    )
    shared = [run for run in runs_a if run in runs_b]
    if comparison.pairs_seeds:
        runs_a = runs_b = shared
    if not (runs_a and runs_b):
        return []
    singles = [([run], runs_b) for run in runs_a] if comparison.has_fixed_b else [([r], [r]) for r in shared]
    parts = [single for single in singles if single != (runs_a, runs_b)]
    return [
        *(Contrast(comparison, *part, headline=False) for part in parts),
        Contrast(comparison, runs_a, runs_b, True),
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
        "seed": contrast.runs_a[0][0] if len(contrast.runs_a) == 1 else None,
        "status": "current",
    }


def _lacks_only_scores(board: Scoreboard, difference: Quantity) -> list[bool]:
    """For each domain, then macro and micro: whether scores are NULL although there are enough meetings to test."""
    scored = board.panel.sizes(difference)[0]
    meetings, units = board.panel.sizes(Quantity((np.zeros((1, len(board.panel.meetings))),)))
    rows = [*zip(scored, meetings, units, strict=True), *[(scored.sum(), meetings.sum(), units.sum())] * 2]
    return [bool(with_score < all_ and least_p_value(units, board.test) <= ALPHA) for with_score, all_, units in rows]


def _results(
    contrast: Contrast, estimates: list[Estimate], tests: list[Significance | None], lacks_only_scores: list[bool]
) -> Iterator[Row]:
    """Yield the estimate, p-values and verdict of each domain, then of macro and micro.

    The domains are one family for Holm's adjustment. Macro and micro are not adjusted.
    """
    arms = (contrast.comparison.a, contrast.comparison.b)
    seeds = contrast.seeds if any(arm.recipe.is_trained for arm in arms) else 0
    family = {position: test for position, test in enumerate(tests[:-2]) if test}
    adjusted = dict(zip(family, holm([test.p_value for test in family.values()]), strict=True))
    at_best = dict(zip(family, holm([test.least_p for test in family.values()]), strict=True))
    for position, (found, test) in enumerate(zip(estimates, tests, strict=True)):
        p_adjusted = adjusted.get(position, test.p_value) if test else None
        if test is None or p_adjusted is None or at_best.get(position, test.least_p) > ALPHA:
            verdict = TOO_FEW_SCORES if lacks_only_scores[position] else TOO_FEW
        else:
            verdict = CANNOT_TELL if p_adjusted > ALPHA else HIGHER if (found.score or 0) > 0 else LOWER
        yield {
            "domain": found.domain,
            "n": found.n,
            "difference": found.score,
            "ci_low": found.ci_low,
            "ci_high": found.ci_high,
            "p_value": test.p_value if test else None,
            "p_adjusted": p_adjusted,
            "verdict": verdict,
            "limited_by": "scores"
            if verdict == TOO_FEW_SCORES
            else limited_by(None if verdict == TOO_FEW else test, seeds, verdict != CANNOT_TELL),
        }


def _scores_beside(panel: Panel, contrast: Contrast, difference: Quantity, scores: Scores) -> list[Row]:
    """Return the mean scores of both arms and of zero-shot, on the meetings that the difference is taken over."""
    base, left_out = contrast.comparison.base, np.where(difference.is_scored, 0.0, np.nan)
    bases = [scores[base.systems[run]] for run in base.runs_in(scores)] if base else []
    arms = (*contrast.arms(scores), np.array(bases or [np.full(len(left_out), np.nan)]))
    sizes = panel.sizes(difference)[0]
    columns = []
    for arm in arms:
        quantity = Quantity((arm + left_out,))
        means = np.where(panel.sizes(quantity)[0] == sizes, panel.means(quantity), np.nan)
        columns.append([None if np.isnan(mean) else float(mean) for mean in weighted(with_averages(sizes), means)])
    return [dict(zip(("score_a", "score_b", "zero_shot"), row, strict=True)) for row in zip(*columns, strict=True)]
