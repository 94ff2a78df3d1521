"""How far a mean may be from the truth by chance, through the choice of test meetings and through the seeds.

Each of the two sources is a standard error times Student's t. The error is their sum, as in the Behrens-Fisher test.
Every p-value and interval is read from the same draws of that sum. docs/performance.md has its error rates.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from meetmix_assets.core.hashing import seed_from
from meetmix_assets.decision.statistics.panel import Domain, Floats, Ints, Panel, Quantity

FEWEST_SERIES = 3
FEWEST_EFFECTIVE_SERIES = 4.5
"""Four equal series are too few to trust their variance. Five are enough, even if one lacks a meeting."""
FEWEST_DRAWS = 10_000
"""With fewer, a verdict could depend on the draws."""

# Scores are skewed, and a small sample seldom shows it. By the Edgeworth expansion, a skewness of 1.5 needs a standard
# error that is 1 + 2.5/n times as large.
_SKEW_ALLOWANCE = 2.5


@dataclass(frozen=True)
class Draws:
    """How many random errors to draw, from which seed, and how often the same mean may be tested as seeds are added."""

    count: int = FEWEST_DRAWS
    seed: int = 42
    looks: int = 1

    @property
    def strictness(self) -> float:
        """What to multiply a p-value by. This fits Pocock's boundary, which tests five looks at 0.016 each."""
        return float(self.looks**0.72)


@dataclass(frozen=True)
class Spread:
    """One source of noise in a mean."""

    variance: float
    freedom: float
    """The degrees of freedom with which the variance is known."""

    @classmethod
    def of_sum(cls, variances: Floats, freedoms: Floats | Ints) -> "Spread":
        """Add independent parts, with the degrees of freedom of Welch and Satterthwaite."""
        total = float(variances.sum())
        if total <= 0:
            return cls(0.0, 1.0)
        return cls(total, float(1 / ((variances / total) ** 2 / freedoms).sum()))

    def margin(self, level: float) -> float:
        """Return the margin of error if this were the only noise."""
        from scipy.special import stdtrit

        return float(np.sqrt(self.variance) * stdtrit(self.freedom, 1 - level / 2))

    def errors(self, draws: Draws, stream: str) -> Floats:
        # Rounding lets many means share their draws.
        return np.asarray(
            np.sqrt(self.variance) * _student_t(float(f"{self.freedom:.2g}"), draws.count, draws.seed, stream)
        )


class Noise:
    """The sources of noise in one quantity. Its methods take `weights`, with an entry for each domain."""

    def __init__(self, panel: Panel, quantity: Quantity) -> None:
        self.meetings, self.series = panel.sizes(quantity)
        self.means = panel.means(quantity)
        self._seed_means = []
        interaction = np.zeros((2, len(panel.domains)))
        for term in quantity.filled_terms:
            if len(term) > 1:
                self._seed_means.append(panel.sums(term) / np.maximum(self.meetings, 1))
                deviations = variances_of_means(panel, term - term.mean(axis=0), quantity)
                interaction += deviations.sum(axis=2) / (len(term) * (len(term) - 1))
        variances = variances_of_means(panel, quantity.values[None], quantity)[:, :, 0]
        spreads = variances[0] * self.meetings
        variances += [_hidden_by_ties(domain, quantity) for domain in panel.domains]
        effective, in_variance = np.array([_effective_series(domain, quantity) for domain in panel.domains]).T
        freedoms = np.maximum(effective - 1, 1)
        # A few series, or one that outweighs the rest, show too little of how series differ. The variance is then at
        # least as if each series' meetings were all alike, and varied as much as those of the widest domain.
        is_dominated = (self.series < self.meetings) & (in_variance < FEWEST_EFFECTIVE_SERIES)
        self._has_few = is_dominated | (self.series < FEWEST_SERIES)
        least = np.where(self._has_few, spreads.max() / effective, 0)
        self._series_freedoms = np.where(least > variances[1], freedoms[spreads.argmax()], freedoms)
        variances[1] = np.maximum(variances[1], least)
        self._variances = tested_variances(variances, interaction)

    def over_meetings(self, weights: Floats) -> list[Spread]:
        """Return the noise if meetings are independent and, where that differs, if only their series are."""
        of_meetings, of_series = weights**2 * self._variances
        widened = of_meetings * skew_factor(of_meetings, self.meetings) ** 2
        found = [Spread.of_sum(widened, np.maximum(self.meetings - 1, 1))]
        if ((self.series < self.meetings) | self._has_few)[weights > 0].any():
            found.append(Spread.of_sum(of_series, self._series_freedoms))
        return found

    def over_seeds(self, weights: Floats) -> Spread:
        variances = [(means @ weights).var(ddof=1) / len(means) for means in self._seed_means]
        return Spread.of_sum(np.array(variances), np.array([len(means) - 1 for means in self._seed_means]))


def tested_variances(variances: Floats, interaction: Floats) -> Floats:
    """Subtract the seed-by-meeting variance, which the seed term already counts.

    At most half is subtracted, because the difference of two estimates can be near zero by chance.
    """
    return np.maximum(variances - interaction, variances / 2)


def skew_factor(variances: Floats, meetings: Ints) -> float:
    """Return how much to widen a standard error whose parts, one for each domain, have these variances."""
    return 1 + _SKEW_ALLOWANCE / Spread.of_sum(variances, np.maximum(meetings, 1)).freedom


def variances_of_means(panel: Panel, rows: Floats, scored: Quantity) -> Floats:
    """Return the variance of the mean of each of `rows` over the scored meetings, by domain and then by row.

    It is given twice: for independent meetings, and then for independent series, with Bell and McCaffrey's correction.
    """
    found = np.zeros((2, len(panel.domains), len(rows)))
    for position, domain in enumerate(panel.domains):
        is_scored = scored.is_scored[domain.columns]
        count = int(is_scored.sum())
        if count < 2:
            continue
        values = rows[:, domain.columns][:, is_scored]
        found[:, position] = values.var(axis=1, ddof=1) / count
        sizes = np.bincount(domain.series_of, is_scored)
        if 1 < sizes.max() < count:
            residuals = domain.series_sums(rows) - sizes * values.mean(axis=1, keepdims=True)
            found[1, position] = (residuals**2 / (1 - sizes / count)).sum(axis=1) / count**2
    return found


def _effective_series(domain: Domain, quantity: Quantity) -> list[float]:
    """Return how many equal series the domain's are worth: by their weights in its mean, and then in its variance."""
    sizes = np.bincount(domain.series_of, quantity.is_scored[domain.columns])
    return [max(1.0, float(weights.sum() ** 2 / max((weights**2).sum(), 1))) for weights in (sizes, sizes**2)]


def _hidden_by_ties(domain: Domain, quantity: Quantity) -> float:
    """Return the variance that a domain's mean may have although its values tie, as a judge's often do.

    Values that all tie have no spread, yet the next meeting may differ. So one such meeting is added, weighted by the
    share of meetings that tie. It is as far away as any two values are or, for a tie on a bound, as the other bound.
    """
    values = quantity.values[domain.columns][quantity.is_scored[domain.columns]]
    if len(values) < 2:
        return 0.0
    distinct, counts = np.unique(values.round(9), return_counts=True)
    reach = np.ptp(quantity.values[quantity.is_scored])
    if distinct[counts.argmax()] in quantity.bounds and np.isfinite(quantity.bounds).all():
        reach = np.ptp(quantity.bounds)
    return float((counts.max() - 1) / (len(values) - 1) * (reach / len(values)) ** 2)


@lru_cache(maxsize=1024)
def _student_t(freedom: float, count: int, seed: int, stream: str) -> Floats:
    """Return evenly spaced quantiles in a random order, which are far more exact than as many random numbers."""
    from scipy.special import stdtrit

    count = max(count, FEWEST_DRAWS)
    # RandomState, unlike Generator, promises the same stream in every NumPy version.
    order = np.random.RandomState(seed_from("t", seed, stream)).permutation(count)
    return np.asarray(stdtrit(freedom, (order + 0.5) / count))
