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
    over_meetings: Sequence[Spread]
    """With independent meetings and, where there are series, with independent series. The stricter test decides."""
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
        """Draws of how far the value may be from the truth, by the test with the wider interval."""
        return max(self._errors, key=lambda errors: self._margin_of(np.sort(np.abs(errors))))

    @property
    def _errors(self) -> list[Floats]:
        of_seeds = self.over_seeds.errors(self.draws, "seeds")
        return [spread.errors(self.draws, "meetings") + of_seeds for spread in self.over_meetings]

    @cached_property
    def _sizes(self) -> Floats:
        """The errors' sizes in ascending order. Taking the larger at each rank gives the larger p-value."""
        return np.asarray(np.sort(np.abs(self._errors)).max(axis=0))

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """The 95% interval. It excludes a number exactly when `p_against` that number is 0.05 or less."""
        if not (self.is_testable and self.has_spread):
            return None, None
        return self.value - self.margin_of_error, self.value + self.margin_of_error

    @property
    def has_spread(self) -> bool:
        """False if all the values are the same. Their variance is then zero, or a rounding error, as for six of 0.8."""
        return self.margin_of_error > ROUNDING_ERROR * max(1.0, abs(self.value))

    @property
    def margin_of_error(self) -> float:
        return self._margin_of(self._sizes)

    def margin_among(self, rivals: int) -> float:
        """The margin of error for a one-sided claim about each of several rivals, by Bonferroni's inequality.

        It is never less than the interval's own, whose two ends already share the 5%.
        """
        return self._margin_of(self._sizes, max(1, rivals / 2))

    @property
    def meeting_margin(self) -> float:
        """The margin of error that would be left with any number of seeds."""
        return max(spread.margin(self._level()) for spread in self.over_meetings)

    @property
    def seed_margin(self) -> float:
        return self.over_seeds.margin(self._level())

    def p_against(self, truth: float = 0.0) -> float | None:
        """The two-sided p-value of the claim that the true mean is `truth`."""
        return self._share_beyond(abs(self.value - truth)) if self.is_testable else None

    def p_outside(self, margin: float) -> float | None:
        """The p-value of the claim that the true mean is `margin` or more away from zero."""
        return self._share_beyond(margin - abs(self.value)) if self.is_testable else None

    def chance_of_verdict(self, seeds: int, more: int, margin: float, tests: int, may_choose: bool) -> float:
        """Return how likely the mean is to be clear of zero, or within `margin`, once `more` seeds have joined it.

        With `may_choose`, it is enough that choosing the arm that is ahead loses no more than the margin.
        """
        share, noise = seeds / (seeds + more), self.over_seeds
        later = Spread(noise.variance * share, noise.freedom * (seeds + more - 1) / max(1, seeds - 1))
        needed = self._margin_of(replace(self, over_seeds=later)._sizes, tests)
        sizes = np.abs(self.value + np.sqrt(1 - share) * noise.errors(self.draws, "seeds"))
        return float(((sizes > needed - margin * may_choose) | (sizes < margin - needed)).mean())

    def _share_beyond(self, distance: float) -> float:
        beyond = len(self._sizes) - int(np.searchsorted(self._sizes, distance))
        return min(1.0, self.draws.strictness * (beyond + 1) / (len(self._sizes) + 1))

    def _margin_of(self, sizes: Floats, tests: float = 1) -> float:
        return float(sizes[-max(1, int(self._level(tests) * (len(sizes) + 1)))])

    def _level(self, tests: float = 1) -> float:
        return ALPHA / self.draws.strictness / tests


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
