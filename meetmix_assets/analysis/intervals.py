"""Means per domain, macro and micro, with 95% percentile bootstrap intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meetmix_assets.hashing import seed_from

Floats = NDArray[np.float64]

_DRAWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    domain: str
    n: int
    score: float | None
    ci_low: float | None
    ci_high: float | None


def estimate_means(scores: Mapping[str, Mapping[str, float | None]], resamples: int, seed: int) -> list[Estimate]:
    """From one metric's scores by domain and meeting id. A meeting whose score is None is left out of means."""
    totals = {domain: _totals(domain, scores[domain], resamples, seed) for domain in sorted(scores)}
    sums, counts = (np.array(part) for part in zip(*totals.values(), strict=True))
    sizes = counts[:, 0].astype(int).tolist()
    with np.errstate(invalid="ignore"):
        means, micro = sums / counts, sums.sum(axis=0) / counts.sum(axis=0)
    return [
        *(_estimate(domain, n, row, varies=n > 1) for domain, n, row in zip(totals, sizes, means, strict=True)),
        # A domain with no score at all leaves macro undefined, not a mean over fewer domains.
        _estimate("macro", sum(sizes), means.mean(axis=0), varies=min(sizes) > 1),
        _estimate("micro", sum(sizes), micro, varies=max(sizes) > 1),
    ]


def _totals(domain: str, scores: Mapping[str, float | None], resamples: int, seed: int) -> tuple[Floats, Floats]:
    """The sum and the count of scores: first as observed, then in each resample of the meetings."""
    values = np.array([scores[meeting] for meeting in sorted(scores)], dtype=float)
    scored, filled = (~np.isnan(values)).astype(float), np.nan_to_num(values)
    sums, counts = [filled.sum(keepdims=True)], [scored.sum(keepdims=True)]
    # Seeded by the domain alone, so every system and metric gets the same draws. RandomState, unlike
    # Generator, promises the same stream in every NumPy version.
    random = np.random.RandomState(seed_from("bootstrap", seed, domain))
    chunk = max(1, _DRAWS_AT_ONCE // len(values))
    for done in range(0, resamples, chunk):
        draws = random.randint(len(values), size=(min(chunk, resamples - done), len(values)), dtype=np.int64)
        sums.append(filled[draws].sum(axis=1))
        counts.append(scored[draws].sum(axis=1))
    return np.concatenate(sums), np.concatenate(counts)


def _estimate(domain: str, n: int, means: Floats, varies: bool) -> Estimate:
    if np.isnan(means[0]):
        return Estimate(domain, n, None, None, None)
    # One meeting resamples only to itself, and an interval of no width would claim certainty.
    low, high = np.nanpercentile(means[1:], [2.5, 97.5]).tolist() if varies else (None, None)
    return Estimate(domain, n, float(means[0]), low, high)
