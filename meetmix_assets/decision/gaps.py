"""The gap between two arms on one metric, and its verdict. This is the only place that gives a gap its verdict."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.noise import Draws, Noise
from meetmix_assets.decision.statistics.panel import AVERAGES, Floats, Quantity, weighted, with_averages
from meetmix_assets.decision.statistics.significance import Mean, can_tell, holm, is_significant

HIGHER, LOWER, EQUIVALENT, CANNOT_TELL = "higher", "lower", "equivalent", "cannot tell"
NEEDS_SEEDS = "needs seeds"
"""The question is about recipes, and a trained arm has one seed. The p-value and interval describe the two adapters."""
TOO_FEW = "too few meetings"
TOO_FEW_SCORES = "too few scores"
"""There are enough meetings, but not enough of them have a score to use."""
UNDECIDED = (CANNOT_TELL, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES)


@dataclass(frozen=True)
class Gap:
    """The first arm minus the second, on the meetings that both have. The fields are columns of `contrasts`."""

    domain: str
    n: int
    score_a: float | None
    score_b: float | None
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None
    verdict: str
    limited_by: str


@dataclass(frozen=True)
class Pairing:
    """Two arms' scores on one metric. Each arm has a row for each of its seeds."""

    board: Scoreboard
    metric: str
    a: Floats
    b: Floats
    has_same_seeds: bool
    has_lone_adapter: bool
    """Whether a trained arm has only one seed."""
    needs_seeds: bool
    draws: Draws | None = None
    """Set where the arms' seeds are automatic, so that the repeated looks are allowed for."""

    @cached_property
    def difference(self) -> Quantity:
        is_paired = self.has_same_seeds and self.board.test == "paired"
        found = Quantity((self.a - self.b,) if is_paired else (self.a, -self.b))
        # Arms that tie on every meeting show nothing of how far the next may differ, so it may by the metric's range.
        return (
            found if found.values.any() else replace(found, bounds=(0, np.ptp(self.board.metrics[self.metric].bounds)))
        )

    @cached_property
    def noise(self) -> Noise:
        return Noise(self.board.panel, self.difference)

    @property
    def represented(self) -> Floats:
        return self.board.represented(self.metric, self.noise.meetings)

    def mean(self, weights: Floats) -> Mean | None:
        return Mean.of(self.noise, weights, self.draws or self.board.draws)

    def by_domain(self) -> list[Gap]:
        """Return each domain's gap. The domains are one family for Holm's adjustment."""
        return self._family(list(zip(self.board.panel.names, self.rows[:-2], strict=True)))

    def averages(self) -> list[Gap]:
        """Return the macro and the micro gap, which are not adjusted."""
        return [self.weighted(name, weights) for name, weights in zip(AVERAGES, self.rows[-2:], strict=True)]

    def weighted(self, name: str, weights: Floats) -> Gap:
        return self._family([(name, weights)])[0]

    def _family(self, wanted: list[tuple[str, Floats]]) -> list[Gap]:
        means = [self.mean(weights) for _, weights in wanted]
        margin = self.board.margins.get(self.metric)
        p_values = [mean.p_against(0) if mean else None for mean in means]
        p_outside = holm([mean.p_outside(margin) if mean and margin else None for mean in means])
        gaps = []
        for (name, weights), mean, p_value, p_adjusted, outside in zip(
            wanted, means, p_values, holm(p_values), p_outside, strict=True
        ):
            verdict, limited_by = self._verdict(weights, mean, p_adjusted, outside)
            ci_low, ci_high = mean.interval if mean else (None, None)
            gaps.append(
                Gap(
                    domain=name,
                    n=int(self.noise.meetings[weights > 0].sum()),
                    score_a=self.score_of(self.a, weights),
                    score_b=self.score_of(self.b, weights),
                    difference=mean.value if mean else None,
                    ci_low=ci_low,
                    ci_high=ci_high,
                    p_value=p_value,
                    p_adjusted=p_adjusted,
                    verdict=verdict,
                    limited_by=limited_by,
                )
            )
        return gaps

    def score_of(self, by_seed: Floats, weights: Floats) -> float | None:
        """Return an arm's mean on the meetings that the gap is taken over, or None if it lacks one of them."""
        values = np.where(self.difference.is_scored, by_seed.mean(axis=0), 0.0)
        means = self.board.panel.sums(values) / np.where(self.noise.meetings, self.noise.meetings, np.nan)
        [score] = weighted(weights[None], means)
        return None if np.isnan(score) else float(score)

    @cached_property
    def rows(self) -> Floats:
        """The weights of each domain alone, and then those of macro and of micro."""
        return with_averages(self.represented, self.board.meetings_for(self.metric) > 0)

    def _verdict(
        self, weights: Floats, mean: Mean | None, p_adjusted: float | None, p_outside: float | None
    ) -> tuple[str, str]:
        """Return the verdict, and what the gap needs more of to become more certain."""
        if mean is None or not mean.is_testable:
            meetings, series = self.board.panel.sizes()
            counted = weights > 0 if weights.any() else meetings > 0
            if mean is None or can_tell(meetings[counted], series[counted]):
                return TOO_FEW_SCORES, "scores"
            return NEEDS_SEEDS if self.needs_seeds else TOO_FEW, "meetings"
        if self.needs_seeds:
            return NEEDS_SEEDS, "judge" if self.metric in self.board.unreliable else "seeds"
        if self.metric in self.board.unreliable:
            return CANNOT_TELL, "judge"
        noisier = "seeds" if mean.seed_margin > mean.meeting_margin else "meetings"
        # A gap within the margin does not matter, even if it is real.
        if is_significant(p_outside):
            return EQUIVALENT, "seeds" if self.has_lone_adapter else noisier
        if is_significant(p_adjusted):
            return HIGHER if mean.value > 0 else LOWER, "seeds" if self.has_lone_adapter else noisier
        # No number of seeds would show a gap that the meetings' noise alone can explain.
        return CANNOT_TELL, "meetings" if abs(mean.value) < mean.meeting_margin else noisier


def better_and_worse(board: Scoreboard, metric: str) -> tuple[str, str]:
    """Return the verdict which says that the first arm is better, and the one which says that it is worse."""
    return (LOWER, HIGHER) if board.metrics[metric].lower_is_better else (HIGHER, LOWER)
