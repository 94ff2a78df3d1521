"""The smallest gap between two recipes that a study is likely to find, and what it would take to find a smaller one.

With many seeds and meetings, that gap is 2.8 x sqrt(2 x seed variance / seeds + paired variance / meetings). The factor
2.8 gives a test at 5% a power of 80%. It grows where seeds or meetings are few, and where domains share the 5%.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Self

import numpy as np

from meetmix_assets.decision.statistics.noise import Spread, skew_factor, tested_variances, variances_of_means
from meetmix_assets.decision.statistics.panel import Floats, Ints, Panel, Quantity
from meetmix_assets.decision.statistics.significance import ALPHA, can_tell
from meetmix_assets.study.values import SignificanceTest

POWER = 0.8
ASSUMED_SEED_SD = 0.038
"""The root mean square of the standard deviations of a domain's ROUGE-Lsum over seeds, in the paper's Table 25."""
ASSUMED_PAIRED_SD = 0.15
"""Of the difference in ROUGE-Lsum between two recipes, from one meeting to the next."""
ASSUMED_CORRELATION = 0.3
"""Between those differences on two meetings of one series."""

MOST_SEEDS = 20
MEETING_FACTORS = (1.5, 2, 3, 4, 5, 7, 10)

USUAL_MORE_MINUTES = 20

_MOST_PAIRED_RECIPES = 12
_MORE_MINUTES = (5, 10, USUAL_MORE_MINUTES, 40, 80, 160)


@dataclass(frozen=True)
class Variances:
    """The sources of noise in a gap. Each has an entry for each domain."""

    between_seeds: Floats
    """The covariance matrix of what one seed adds to each domain's mean."""
    within_runs: Floats
    """The seed-by-meeting variance. More seeds and more meetings both average this out."""
    between_meetings: Floats
    """Of the two recipes' true difference, from one meeting to the next."""
    has_measured_seeds: bool = False

    @classmethod
    def assumed(cls, meetings: Ints, series: Ints) -> Self:
        paired = ASSUMED_PAIRED_SD**2 * (1 + ASSUMED_CORRELATION * (meetings / np.maximum(series, 1) - 1))
        return cls(np.eye(len(meetings)) * ASSUMED_SEED_SD**2, np.zeros(len(meetings)), paired)

    @classmethod
    def of(cls, panel: Panel, recipes: Sequence[Floats], assumed_seed_sd: float) -> Self:
        """Estimate the variances from two or more recipes, each with a row of scores for each seed.

        `assumed_seed_sd` is used if no recipe has two seeds.
        """
        everything = Quantity((np.vstack(recipes),))
        filled = [np.where(everything.is_scored, rows, 0.0) for rows in recipes]
        sizes = np.maximum(panel.sizes(everything)[0], 1)
        within, between_seeds = np.zeros(len(sizes)), np.eye(len(sizes)) * assumed_seed_sd**2
        if freedom := sum(len(rows) - 1 for rows in filled):
            interaction = np.vstack([rows - rows.mean(axis=0) for rows in filled])
            within = _meeting_variances(panel, interaction, everything).sum(axis=1) / freedom
            means = panel.sums(interaction) / sizes
            between_seeds = (means.T @ means / freedom - np.diag(within / sizes)) / _shortfall(freedom) ** 2
        pairs = list(combinations(filled[:_MOST_PAIRED_RECIPES], 2))
        differences = np.array([a.mean(axis=0) - b.mean(axis=0) for a, b in pairs])
        interaction_left = within * np.mean([1 / len(a) + 1 / len(b) for a, b in pairs])
        paired = _meeting_variances(panel, differences, everything).mean(axis=1)
        return cls(between_seeds, within, np.maximum(paired - interaction_left, 0), bool(freedom))


@dataclass(frozen=True)
class Design:
    meetings: Ints
    """The test meetings in each domain."""
    series: Ints
    """The series or sittings that those meetings come from. A meeting that belongs to none counts as one."""
    seeds: int
    trained_arms: int = 2
    """How many of the two arms vary with the seed. A zero-shot model and minutes made elsewhere do not."""
    test: SignificanceTest = "welch"

    @property
    def needs_seeds(self) -> bool:
        return self.trained_arms > 0 and self.seeds < 2


def detectable_gap(variances: Variances, design: Design, weights: Floats, tests: int = 1) -> float | None:
    """Return the smallest gap in the weighted mean that is found four times in five, or None if no gap can be.

    `tests` is the number of domains that share the 5%, for a gap that is in one of them only.
    """
    counted, level = weights > 0, ALPHA / tests
    if design.needs_seeds or not can_tell(design.meetings[counted], design.series[counted]):
        return None
    per_meeting = weights**2 / np.maximum(design.meetings, 1)
    of_meetings, interaction = per_meeting * variances.between_meetings, per_meeting * variances.within_runs
    per_seed = design.trained_arms / design.seeds

    # The degrees of freedom are taken at a fixed number of seeds, so that more seeds never give a larger gap.
    typical = of_meetings + interaction
    freedom = Spread.of_sum(typical, np.maximum(design.series - 1, 1)).freedom
    over_meetings = tested_variances(of_meetings + per_seed * interaction, per_seed * interaction).sum()
    meetings_part = _factor(freedom, level, skew_factor(typical, design.meetings)) ** 2 * over_meetings
    if not design.trained_arms:
        return float(np.sqrt(meetings_part))

    # The estimate of the variance between seeds can be negative by chance.
    over_seeds = per_seed * (max(0.0, float(weights @ variances.between_seeds @ weights)) + interaction.sum())
    is_welch = design.test == "welch" and design.trained_arms == 2
    factor = _welch_factor(design.seeds, level) if is_welch else _factor(design.seeds - 1, level)
    return float(np.sqrt(meetings_part + factor**2 * over_seeds))


@cache
def _welch_factor(seeds: int, level: float) -> float:
    """As `_factor`, for Welch's test. Its degrees of freedom are themselves estimated, so this integrates over them."""
    from scipy.optimize import brentq
    from scipy.special import chdtri, ndtr, stdtrit

    variances = chdtri(seeds - 1, (np.arange(100) + 0.5) / 100) / (seeds - 1)
    a, b = np.meshgrid(variances, variances)
    freedom = (seeds - 1) * (a + b) ** 2 / (a**2 + b**2)
    needed = stdtrit(freedom, 1 - level / 2) * np.sqrt((a + b) / 2)
    return float(brentq(lambda gap: ndtr(gap - needed).mean() - POWER, 0, needed.max() + 10))


def _factor(freedom: float, level: float, widening: float = 1.0) -> float:
    """Return how many standard errors a gap must be for a t-test at `level` to find it four times in five."""
    from scipy.special import nctdtrinc, stdtrit

    return float(nctdtrinc(freedom, 1 - POWER, widening * stdtrit(freedom, 1 - level / 2)))


def _shortfall(freedom: int) -> float:
    """Return the average share of a standard deviation that its estimate from few seeds comes to."""
    return math.sqrt(2 / freedom) * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2))


@dataclass(frozen=True)
class Remedy:
    """One larger design that would probably settle an open verdict."""

    more_seeds: int
    """For each of the two recipes."""
    meetings_times: float
    """By how much to multiply the test meetings of every domain that has weight."""
    more_meetings: int
    hours: float | None = None
    """What the added work would take, one partition at a time, at the speeds that the study has measured."""


@dataclass(frozen=True)
class Settling:
    """What it would take to tell the leader from its closest rival, if the true gap is the one seen so far."""

    rival: str
    gap: float
    detectable_gap: float | None
    remedies: list[Remedy]
    """More seeds, more meetings or, if neither is enough alone, both. Empty if no affordable design would do."""
    notes: list[str]
    more_minutes: "MoreMinutes | None" = None


def remedies_for(gap: float, variances: Variances, design: Design, weights: Floats) -> list[Remedy]:
    def remedy(seeds: int, times: float) -> Remedy | None:
        meetings, series = (np.ceil(count * times).astype(np.int64) for count in (design.meetings, design.series))
        # With one seed each, the question stays one about those adapters, whose seeds are then fixed.
        trained_arms = design.trained_arms if seeds > 1 else 0
        larger = detectable_gap(variances, Design(meetings, series, seeds, trained_arms, design.test), weights)
        if larger is None or not gap or larger > gap:
            return None
        return Remedy(seeds - design.seeds, times, int((meetings - design.meetings)[weights > 0].sum()))

    def first(designs: Sequence[tuple[int, float]]) -> Remedy | None:
        return next(filter(None, (remedy(*larger) for larger in designs)), None)

    more_seeds = range(design.seeds + 1, MOST_SEEDS + 1) if design.trained_arms else range(0)
    alone = [first([(seeds, 1) for seeds in more_seeds]), first([(design.seeds, times) for times in MEETING_FACTORS])]
    both = None if any(alone) else first([(seeds, times) for seeds in more_seeds for times in MEETING_FACTORS])
    return [found for found in (*alone, both) if found]


@dataclass(frozen=True)
class MoreMinutes:
    """The domain in which more test meetings with written minutes would help most."""

    domain: str
    meetings: int
    detectable_gap: float | None
    """The gap that the study would then be likely to find."""
    would_settle: bool


def most_useful_minutes(
    gap: float, variances: Variances, design: Design, weights: Floats, domains: Sequence[str]
) -> MoreMinutes | None:
    """Choose the fewest minutes in one domain that would settle the gap or, if none would, those that help most."""
    found = []
    for position in np.flatnonzero(weights).tolist():
        for more in _MORE_MINUTES:
            added = more * (np.arange(len(domains)) == position)
            larger = replace(design, meetings=design.meetings + added, series=design.series + added)
            then = detectable_gap(
                variances, replace(larger, trained_arms=design.trained_arms * (design.seeds > 1)), weights
            )
            found.append(MoreMinutes(domains[position], more, then, bool(then and gap and then <= gap)))
    if settling := [option for option in found if option.would_settle]:
        return min(settling, key=lambda option: (option.meetings, option.detectable_gap))
    usual = [option for option in found if option.meetings == USUAL_MORE_MINUTES and option.detectable_gap]
    return min(usual, key=lambda option: option.detectable_gap or 0, default=None)


def _meeting_variances(panel: Panel, rows: Floats, scored: Quantity) -> Floats:
    """Return each row's variance from one meeting to the next, with a row for each domain.

    Meetings of one series vary together, so this is the number of meetings times the variance of their mean.
    """
    return np.asarray(variances_of_means(panel, rows, scored).max(axis=0) * panel.sizes(scored)[0][:, None])
