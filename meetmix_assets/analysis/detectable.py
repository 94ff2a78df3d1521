"""The smallest gap between two recipes that a study is likely to find, and what it would take to find a smaller one.

With many seeds and meetings, that gap is 2.8 x sqrt(2 x seed variance / seeds + paired variance / meetings). The factor
2.8 gives a test at 5% a power of 80%. It grows where seeds or meetings are few, and where domains share the 5%.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from meetmix_assets.analysis.panel import Floats, Ints, Panel, Quantity
from meetmix_assets.analysis.significance import ALPHA, least_p_value
from meetmix_assets.study.values import SignificanceTest

POWER = 0.8
ASSUMED_SEED_SD = 0.025
"""The median standard deviation of a domain's ROUGE-Lsum over seeds, in the paper's Table 25."""
ASSUMED_PAIRED_SD = 0.15
"""Of the difference in ROUGE-Lsum between two recipes, from one meeting to the next."""

MOST_SEEDS = 20
MEETING_FACTORS = (1.5, 2, 3, 4, 5, 7, 10)

_MOST_PAIRED_RECIPES = 12
_MANY = 1000.0
"""With this many degrees of freedom, Student's t is as good as normal."""


@dataclass(frozen=True)
class Variances:
    """The sources of noise in a gap. Each has an entry for each domain."""

    between_seeds: Floats
    """The covariance matrix of what one seed adds to each domain's mean."""
    within_runs: Floats
    """Of one run's luck on one meeting. More seeds and more meetings both average this out."""
    between_meetings: Floats
    """Of the two recipes' true difference, from one meeting to the next."""
    has_measured_seeds: bool = False

    @classmethod
    def assumed(cls, domains: int) -> Self:
        return cls(np.eye(domains) * ASSUMED_SEED_SD**2, np.zeros(domains), np.full(domains, ASSUMED_PAIRED_SD**2))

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
            luck = np.vstack([rows - rows.mean(axis=0) for rows in filled])
            within = _meeting_variances(panel, luck, everything).sum(axis=1) / freedom
            means = panel.sums(luck) / sizes
            between_seeds = means.T @ means / freedom - np.diag(within / sizes)
        pairs = list(combinations(filled[:_MOST_PAIRED_RECIPES], 2))
        differences = np.array([a.mean(axis=0) - b.mean(axis=0) for a, b in pairs])
        luck_left = within * np.mean([1 / len(a) + 1 / len(b) for a, b in pairs])
        paired = _meeting_variances(panel, differences, everything).mean(axis=1)
        return cls(between_seeds, within, np.maximum(paired - luck_left, 0), bool(freedom))


@dataclass(frozen=True)
class Design:
    meetings: Ints
    """The test meetings in each domain."""
    units: Ints
    """The series or sittings that those meetings come from, if they are resampled whole; or else the meetings."""
    seeds: int
    trained_arms: int = 2
    """How many of the two arms vary with the seed. A zero-shot model and minutes made elsewhere do not."""
    test: SignificanceTest = "welch"


def detectable_gap(variances: Variances, design: Design, weights: Floats, tests: int = 1) -> float | None:
    """Return the smallest gap in the weighted mean that is found four times in five, or None if no gap can be.

    `tests` is the number of domains that share the 5%, for a gap that is in one of them only.
    """
    from scipy.special import nctdtrinc, stdtrit

    counted, level = weights > 0, ALPHA / tests
    if not design.meetings[counted].all() or least_p_value(int(design.units[counted].sum()), design.test) > level:
        return None
    per_meeting, per_seed = weights**2 / np.maximum(design.meetings, 1), design.trained_arms / design.seeds
    # Each of these estimates can be negative by chance.
    of_seeds = max(0.0, float(weights @ variances.between_seeds @ weights)) + per_meeting @ variances.within_runs
    parts = np.append(per_meeting * variances.between_meetings, per_seed * of_seeds)
    if not parts.any():
        return 0.0
    seed_freedom = design.seeds - 1.0
    if design.test == "welch" and design.trained_arms == 2:
        # Welch's degrees of freedom are estimated, so on average they fall short of twice those of one arm.
        seed_freedom *= 2 * design.seeds / (design.seeds + 1)
    meeting_freedom = parts[:-1].sum() ** 2 / max((parts[:-1] ** 2 / np.maximum(design.units - 1, 1)).sum(), 1e-300)
    # With one seed, the test is over the meetings alone.
    freedom = np.clip([meeting_freedom, seed_freedom or _MANY], 1, _MANY)
    factors = nctdtrinc(freedom, 1 - POWER, stdtrit(freedom, 1 - level / 2))
    return float(np.array([parts[:-1].sum(), parts[-1]]) @ factors / np.sqrt(parts.sum()))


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


def remedies_for(gap: float, variances: Variances, design: Design, weights: Floats) -> list[Remedy]:
    def remedy(seeds: int, times: float) -> Remedy | None:
        meetings, units = (np.ceil(count * times).astype(np.int64) for count in (design.meetings, design.units))
        larger = detectable_gap(variances, Design(meetings, units, seeds, design.trained_arms, design.test), weights)
        if larger is None or not gap or larger > gap:
            return None
        return Remedy(seeds - design.seeds, times, int((meetings - design.meetings)[weights > 0].sum()))

    def first(designs: Sequence[tuple[int, float]]) -> Remedy | None:
        return next(filter(None, (remedy(*larger) for larger in designs)), None)

    more_seeds = range(design.seeds + 1, MOST_SEEDS + 1) if design.trained_arms else range(0)
    alone = [first([(seeds, 1) for seeds in more_seeds]), first([(design.seeds, times) for times in MEETING_FACTORS])]
    both = None if any(alone) else first([(seeds, times) for seeds in more_seeds for times in MEETING_FACTORS])
    return [found for found in (*alone, both) if found]


def _meeting_variances(panel: Panel, rows: Floats, scored: Quantity) -> Floats:
    """Return each row's variance from one meeting to the next, with a row for each domain.

    Meetings of one series vary together, so this is the number of meetings times the variance of their mean.
    """
    found = []
    for domain, meetings, units in zip(panel.domains, *panel.sizes(scored), strict=True):
        sums, counts = domain.unit_sums(rows), domain.unit_sums(scored.is_scored[None].astype(float))
        squares = ((sums - counts * sums.sum(axis=0) / max(meetings, 1)) ** 2).sum(axis=0)
        found.append(squares * units / max(units - 1, 1) / max(meetings, 1))
    return np.array(found)
