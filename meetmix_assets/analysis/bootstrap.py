"""Resampling the meetings within each domain and, where there are several, the seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meetmix_assets.analysis.panel import Domain, Floats, Ints, Panel, Quantity, in_batches
from meetmix_assets.core.hashing import seed_from

_DRAWS_AT_ONCE = 2_000_000
_RESULTS_AT_ONCE = 25_000_000


@dataclass(frozen=True)
class Resampled:
    """Sums and counts with one row per domain. The first column is the observed data, and the others are resamples."""

    sums: Floats
    counts: Floats

    @property
    def means(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts

    @property
    def micro(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.sums.sum(axis=0) / self.counts.sum(axis=0))


def resample(
    panel: Panel, quantities: Sequence[Quantity], resamples: int, seed: int, names: Sequence[str] | None = None
) -> Iterator[Resampled]:
    """Yield the bootstrap resamples of each quantity.

    Every quantity gets the same draws of meetings. Quantities with different `names` get different draws of seeds.
    """
    labels = iter(names or [""] * len(quantities))
    for batch in in_batches(quantities, _RESULTS_AT_ONCE // (resamples * len(panel.domains))):
        rows = np.vstack([part for quantity in batch for part in (quantity.is_scored, *quantity.filled_terms)])
        totals = np.stack([_totals(domain, rows, resamples, seed) for domain in panel.domains], axis=1)
        start = 0
        for quantity in batch:
            counts, sums, label = totals[start], np.zeros(totals.shape[1:]), next(labels)
            start += 1
            for position, term in enumerate(quantity.terms):
                shares = _seed_shares(len(term), resamples, seed_from("seeds", seed, label, position))
                sums += np.einsum("sdr,rs->dr", totals[start : start + len(term)], shares)
                start += len(term)
            yield Resampled(sums, counts.copy())


def interval(means: Floats) -> tuple[float, float]:
    """The 95% percentile interval, from one row of resampled means."""
    low, high = np.nanpercentile(means[1:], [2.5, 97.5])
    return float(low), float(high)


def _totals(domain: Domain, rows: Floats, resamples: int, seed: int) -> Floats:
    values = domain.unit_sums(rows).T
    # Seeded by the domain alone, so every system and metric gets the same draws. RandomState, unlike
    # Generator, promises the same stream in every NumPy version.
    random = np.random.RandomState(seed_from("bootstrap", seed, domain.name))
    chunk = max(1, _DRAWS_AT_ONCE // domain.units)
    parts = [values.sum(axis=1, keepdims=True)]
    for done in range(0, resamples, chunk):
        parts.append(values @ _times_drawn(random, domain.units, min(chunk, resamples - done)).T.astype(float))
    return np.hstack(parts)


def _seed_shares(seeds: int, resamples: int, seed: int) -> Floats:
    drawn = _times_drawn(np.random.RandomState(seed), seeds, resamples)
    return np.asarray(np.vstack([np.ones(seeds), drawn]) / seeds)


def _times_drawn(random: np.random.RandomState, units: int, resamples: int) -> Ints:
    draws = random.randint(units, size=(resamples, units), dtype=np.int64)
    draws += units * np.arange(resamples)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
