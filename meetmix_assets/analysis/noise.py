"""Draws of what a mean gap would be by chance alone: from the choice of test meetings, and from the seeds' luck.

Functions take `weights`, with a row for each average to test and a column for each domain. They return a row for each
average, and a column for each draw.
"""

from functools import lru_cache

import numpy as np

from meetmix_assets.analysis.panel import Domain, Floats, Panel, Quantity
from meetmix_assets.core.hashing import seed_from

_EXACT_UNITS = 13
"""Up to this many, every way to flip the signs is tried equally often."""
FLIPS = 2**_EXACT_UNITS

_SIGNS_AT_ONCE = 2_000_000
# What is left after subtracting one estimate from another can be near zero by chance.
_LEAST_SHARE_OF_MEETING_VARIANCE = 0.5


def flipped_sums(domain: Domain, rows: Floats, seed: int) -> Floats:
    """The first flip is none at all, which is what makes a sampled permutation test valid."""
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
        """Of each domain's mean, over the choice of its meetings."""

    @property
    def has_seeds(self) -> bool:
        return bool(self._repeated)

    def flipped(self, weights: Floats) -> Floats:
        return weights @ self._flipped_means

    def studentised(self, weights: Floats) -> Floats:
        """Each flip's t statistic times the real standard error, so that a large gap does not widen its own noise."""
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
        """With Welch's degrees of freedom: both arms' seeds count where they vary alike, else the noisier arm's."""
        noise = np.zeros((len(weights), FLIPS))
        terms = self._repeated.values()
        variances = np.array([self._seed_variance(term, weights) for term in terms]).reshape(-1, len(weights))
        for row, own in enumerate(variances.T):
            if (total := own.sum()) > 0:
                freedom = 1 / ((own / total) ** 2 / [len(term) - 1 for term in terms]).sum()
                noise[row] = np.sqrt(total) * student_t(round(freedom, 1), self._seed, "seeds")
        return noise

    def _seed_variance(self, term: Floats, weights: Floats) -> Floats:
        by_seed = (self._panel.sums(term) * self._per_meeting) @ weights.T
        return np.asarray(by_seed.var(axis=0, ddof=1) / len(term))

    def _share_not_in_seeds(self, weights: Floats) -> Floats:
        """One run's chance result on one meeting shows in the spread over meetings and again in that over seeds."""
        twice = np.zeros(len(self.sizes))
        for term in self._repeated.values():
            twice += self._variances(term - term.mean(axis=0)).sum(axis=1) / (len(term) * (len(term) - 1))
        whole = weights**2 @ self.meeting_variances
        share = 1 - np.divide(weights**2 @ twice, whole, out=np.zeros_like(whole), where=whole > 0)
        return np.asarray(np.maximum(share, _LEAST_SHARE_OF_MEETING_VARIANCE))

    def _variances(self, rows: Floats) -> Floats:
        """Of each row's mean, in a row for each domain."""
        squares = []
        for domain, per_meeting in zip(self._panel.domains, self._per_meeting, strict=True):
            sums, counts = domain.unit_sums(rows), domain.unit_sums(self._quantity.is_scored[None].astype(float))
            squares.append(((sums - counts * sums.sum(axis=0) * per_meeting) ** 2).sum(axis=0))
        scale = self.units / np.maximum(self.units - 1, 1) * self._per_meeting**2
        return np.asarray(np.array(squares) * scale[:, None])
