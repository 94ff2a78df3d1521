"""Random draws of the mean gap that chance alone would give, through the choice of test meetings and of seeds.

Functions take `weights`, with a row for each average to test and a column for each domain. They return a row for each
average, and a column for each draw.
"""

from functools import lru_cache

import numpy as np

from meetmix_assets.analysis.panel import Domain, Floats, Panel, Quantity
from meetmix_assets.core.hashing import seed_from

_EXACT_UNITS = 13
"""With up to this many units in a domain, every way to flip the signs is tried equally often."""
FLIPS = 2**_EXACT_UNITS

_SIGNS_AT_ONCE = 2_000_000
# A lower limit is needed because the difference between two variance estimates can be near zero by chance.
_LEAST_SHARE_OF_MEETING_VARIANCE = 0.5


def flipped_sums(domain: Domain, rows: Floats, seed: int) -> Floats:
    """Return each row's sum over the domain for each of `FLIPS` ways to flip the signs of its units.

    The first of them flips nothing, which a sampled permutation test needs in order to be valid.
    """
    values = domain.unit_sums(rows).T
    random = np.random.RandomState(seed_from("flips", seed, domain.name))
    if domain.units <= _EXACT_UNITS:
        numbers = np.concatenate([[0], 1 + random.permutation(FLIPS - 1)])
        return np.asarray(values @ (1.0 - 2 * (numbers >> np.arange(domain.units)[:, None] & 1)))
    chunk = max(1, _SIGNS_AT_ONCE // domain.units)
    parts = [values.sum(axis=1, keepdims=True)]
    for done in range(1, FLIPS, chunk):
        parts.append(values @ (1.0 - 2 * random.randint(2, size=(min(chunk, FLIPS - done), domain.units))).T)
    return np.hstack(parts)


@lru_cache(maxsize=256)
def student_t(degrees_of_freedom: float, seed: int, stream: int | str) -> Floats:
    return np.asarray(np.random.RandomState(seed_from("t", seed, stream)).standard_t(degrees_of_freedom, FLIPS))


class Noise:
    """The sources of noise in one quantity. `flips` has a row of `flipped_sums` for each domain."""

    def __init__(self, panel: Panel, quantity: Quantity, flips: Floats, seed: int) -> None:
        self._panel, self._quantity, self._seed = panel, quantity, seed
        self.sizes, self.units = panel.sizes(quantity)
        self._per_meeting = 1 / np.maximum(self.sizes, 1)
        self._flipped_means = flips * self._per_meeting[:, None]
        self._repeated = {place: term for place, term in enumerate(quantity.filled_terms) if len(term) > 1}
        self.meeting_variances = self._variances(quantity.values[None])[:, 0]
        """The variance of each domain's mean that comes from the choice of its meetings."""

    @property
    def has_seeds(self) -> bool:
        return bool(self._repeated)

    def flipped(self, weights: Floats) -> Floats:
        return weights @ self._flipped_means

    def studentised(self, weights: Floats) -> Floats:
        """Return each flip's t statistic times the observed standard error, so a large gap does not widen the noise."""
        values, units = self._quantity.values[None], np.maximum(self.units, 1)[:, None]
        squares = np.array([(domain.unit_sums(values) ** 2).sum() for domain in self._panel.domains])
        spread = np.maximum((squares * self._per_meeting**2)[:, None] * units - self._flipped_means**2, 0)
        variances = weights**2 @ (spread / np.maximum(units - 1, 1))
        ratio = np.divide(variances[:, :1], variances, out=np.ones_like(variances), where=variances > 1e-14)
        return np.asarray(self.flipped(weights) * np.sqrt(ratio * self._share_not_in_seeds(weights)[:, None]))

    def seeds_term_by_term(self, weights: Floats) -> Floats:
        noise = np.zeros((len(weights), FLIPS))
        for place, term in self._repeated.items():
            noise += np.sqrt(self._seed_variance(term, weights))[:, None] * student_t(len(term) - 1, self._seed, place)
        return noise

    def seeds_together(self, weights: Floats) -> Floats:
        """Draw the seed noise of all terms at once, from Student's t with Welch's degrees of freedom.

        Both arms' seeds count if the arms vary equally. Otherwise the noisier arm's seeds count most.
        """
        noise = np.zeros((len(weights), FLIPS))
        terms = self._repeated.values()
        variances = np.array([self._seed_variance(term, weights) for term in terms]).reshape(-1, len(weights))
        for row, term_variances in enumerate(variances.T):
            if (total := term_variances.sum()) > 0:
                freedom = 1 / ((term_variances / total) ** 2 / [len(term) - 1 for term in terms]).sum()
                noise[row] = np.sqrt(total) * student_t(round(freedom, 1), self._seed, "seeds")
        return noise

    def _seed_variance(self, term: Floats, weights: Floats) -> Floats:
        by_seed = (self._panel.sums(term) * self._per_meeting) @ weights.T
        return np.asarray(by_seed.var(axis=0, ddof=1) / len(term))

    def _share_not_in_seeds(self, weights: Floats) -> Floats:
        """Return the share of the variance over meetings that the variance over seeds does not already include.

        One run's chance result on one meeting shows in both variances, and would otherwise be counted twice.
        """
        twice = np.zeros(len(self.sizes))
        for term in self._repeated.values():
            twice += self._variances(term - term.mean(axis=0)).sum(axis=1) / (len(term) * (len(term) - 1))
        whole = weights**2 @ self.meeting_variances
        share = 1 - np.divide(weights**2 @ twice, whole, out=np.zeros_like(whole), where=whole > 0)
        return np.asarray(np.maximum(share, _LEAST_SHARE_OF_MEETING_VARIANCE))

    def _variances(self, rows: Floats) -> Floats:
        """Return the variance of the mean of each of `rows`. The result has a row for each domain."""
        squares = []
        for domain, per_meeting in zip(self._panel.domains, self._per_meeting, strict=True):
            sums, counts = domain.unit_sums(rows), domain.unit_sums(self._quantity.is_scored[None].astype(float))
            squares.append(((sums - counts * sums.sum(axis=0) * per_meeting) ** 2).sum(axis=0))
        scale = self.units / np.maximum(self.units - 1, 1) * self._per_meeting**2
        return np.asarray(np.array(squares) * scale[:, None])
