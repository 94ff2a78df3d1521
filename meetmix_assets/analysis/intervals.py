"""Means per domain, macro and micro, with 95% percentile bootstrap intervals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from meetmix_assets.analysis.bootstrap import interval, resample
from meetmix_assets.analysis.panel import Floats, Panel, Quantity


@dataclass(frozen=True)
class Estimate:
    domain: str
    n: int
    score: float | None
    ci_low: float | None
    ci_high: float | None


def estimate_means(scores: Mapping[str, Mapping[str, float | None]], resamples: int, seed: int) -> list[Estimate]:
    """Return the means and intervals of one metric, given its scores by domain and meeting id.

    A meeting whose score is None is left out of the means.
    """
    by_meeting = {(domain, name): score for domain, by_id in scores.items() for name, score in by_id.items()}
    panel = Panel.of(by_meeting)
    return next(estimate(panel, [Quantity((panel.vector(by_meeting)[None],))], resamples, seed))


def estimate(panel: Panel, quantities: Sequence[Quantity], resamples: int, seed: int) -> Iterator[list[Estimate]]:
    """Yield a list of estimates for each quantity: one for each of the panel's domains, then macro and micro."""
    for quantity, resampled in zip(quantities, resample(panel, quantities, resamples, seed), strict=True):
        (sizes, units), means = panel.sizes(quantity), resampled.means
        yield [
            *map(_estimate, panel.names, sizes.tolist(), means, (units > 1).tolist()),
            # If a domain has no score at all, macro is undefined. It does not become a mean over fewer domains.
            _estimate("macro", int(sizes.sum()), means.mean(axis=0), varies=min(units) > 1),
            _estimate("micro", int(sizes.sum()), resampled.micro, varies=max(units) > 1),
        ]


def _estimate(domain: str, n: int, means: Floats, varies: bool) -> Estimate:
    if np.isnan(means[0]):
        return Estimate(domain, n, None, None, None)
    # Every resample of a single meeting is the same, and an interval of zero width would falsely claim certainty.
    low, high = interval(means) if varies else (None, None)
    return Estimate(domain, n, float(means[0]), low, high)
