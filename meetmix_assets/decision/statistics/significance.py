"""A mean with its interval, and tests of it. All come from the same draws, so they cannot contradict each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meetmix_assets.decision.statistics.noise import FEWEST_SERIES, Draws, Noise, Spread
from meetmix_assets.decision.statistics.panel import Floats, Ints

ALPHA = 0.05
FEWEST_MEETINGS = 6
"""Five differences have the same sign by chance more than 5% of the time, so five are never enough."""

ROUNDING_ERROR = 1e-12


def can_tell(meetings: Ints, series: Ints) -> bool:
    """Whether a mean over domains with these numbers of meetings and series can be tested."""
    return bool(meetings.all() and meetings.sum() >= FEWEST_MEETINGS and (series - 1).sum() >= FEWEST_SERIES - 1)


@dataclass(frozen=True)
class Mean:
    """A weighted mean of a quantity's domains."""

    value: float
    meetings: int
    is_testable: bool
    over_meetings: Spread
    over_seeds: Spread
    draws: Draws

    @classmethod
    def of(cls, noise: Noise, weights: Floats, draws: Draws) -> "Mean | None":
        """Return None if a domain that has weight has no score. It does not become a mean over fewer domains."""
        counted = weights > 0
        if not counted.any() or not noise.meetings[counted].all():
            return None
        value = float(weights[counted] @ noise.means[counted])
        return cls(
            value=0.0 if abs(value) < ROUNDING_ERROR else value,
            meetings=int(noise.meetings[counted].sum()),
            is_testable=can_tell(noise.meetings[counted], noise.series[counted]),
            over_meetings=noise.over_meetings(weights),
            over_seeds=noise.over_seeds(weights),
            draws=draws,
        )

    @property
    def errors(self) -> Floats:
        """Draws of how far the value may be from the truth."""
        return self.over_meetings.errors(self.draws, "meetings") + self.over_seeds.errors(self.draws, "seeds")

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """The 95% interval. It excludes a number exactly when `p_against` that number is 0.05 or less."""
        if not self.is_testable:
            return None, None
        return self.value - self.margin_of_error, self.value + self.margin_of_error

    @cached_property
    def margin_of_error(self) -> float:
        return self._margin_of(self.errors)

    def margin_among(self, rivals: int) -> float:
        """The margin of error for a one-sided claim about each of several rivals, by Bonferroni's inequality.

        It is never less than the interval's own, whose two ends already share the 5%.
        """
        return self._margin_of(self.errors, max(1, rivals / 2))

    @property
    def meeting_margin(self) -> float:
        """The margin of error that would be left with any number of seeds."""
        return self._margin_of(self.over_meetings.errors(self.draws, "meetings"))

    @property
    def seed_margin(self) -> float:
        return self._margin_of(self.over_seeds.errors(self.draws, "seeds"))

    def p_against(self, truth: float = 0.0) -> float | None:
        """The two-sided p-value of the claim that the true mean is `truth`."""
        return self._share_beyond(abs(self.value - truth)) if self.is_testable else None

    def p_outside(self, margin: float) -> float | None:
        """The p-value of the claim that the true mean is `margin` or more away from zero."""
        return self._share_beyond(margin - abs(self.value)) if self.is_testable else None

    def chance_of_verdict(self, seeds: int, more: int, margin: float | None, tests: int = 1) -> float:
        """Return how likely the mean is to be clear of zero, or within `margin`, once `more` seeds have joined it."""
        share, noise = seeds / (seeds + more), self.over_seeds
        later = Spread(noise.variance * share, noise.freedom * (seeds + more - 1) / max(1, seeds - 1))
        needed = self._margin_of(replace(self, over_seeds=later).errors, tests)
        sizes = np.abs(self.value + np.sqrt(1 - share) * noise.errors(self.draws, "seeds"))
        return float(((sizes > needed) | (sizes < (margin or 0) - needed)).mean())

    def _share_beyond(self, distance: float) -> float:
        sizes = np.abs(self.errors)
        return min(1.0, self.draws.strictness * (np.count_nonzero(sizes >= distance) + 1) / (len(sizes) + 1))

    def _margin_of(self, errors: Floats, tests: float = 1) -> float:
        place = len(errors) - max(1, int(ALPHA / self.draws.strictness / tests * (len(errors) + 1)))
        return float(np.partition(np.abs(errors), place)[place])


def simultaneous_margins(gaps: Sequence[Mean], tolerance: float) -> list[float]:
    """Return margins of error for a leader's gaps to its rivals, as in Hsu's multiple comparisons with the best.

    A rival that is shown to be further away than `tolerance` could not have led, so it does not widen the others.
    """
    close = [abs(gap.value) - gap.margin_among(len(gaps)) <= tolerance for gap in gaps]
    return [gap.margin_among(sum(close)) for gap in gaps]


def max_loss(leads: Sequence[Mean], tolerance: float = 0.0) -> float:
    """Return how far behind the best of its rivals a leader may be, with 95% confidence."""
    if all(lead.value > lead.margin_of_error for lead in leads):
        return 0.0  # Beating every rival needs no adjustment for their number.
    return max(m - lead.value for lead, m in zip(leads, simultaneous_margins(leads, tolerance), strict=True))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust for the number of tests. A test that could not be made does not count, and stays None."""
    known = sorted((p_value, position) for position, p_value in enumerate(p_values) if p_value is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    so_far = 0.0
    for rank, (p_value, position) in enumerate(known):
        so_far = max(so_far, min(1.0, (len(known) - rank) * p_value))
        adjusted[position] = so_far
    return adjusted


def is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value <= ALPHA
