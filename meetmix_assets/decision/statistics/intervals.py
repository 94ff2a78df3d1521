"""A score's means by domain, macro and micro, with their 95% intervals."""

from dataclasses import dataclass

import numpy as np

from meetmix_assets.decision.statistics.noise import Draws, Noise
from meetmix_assets.decision.statistics.panel import AVERAGES, Flags, Floats, Panel, Quantity, with_averages
from meetmix_assets.decision.statistics.significance import Mean


@dataclass(frozen=True)
class Estimate:
    domain: str
    n: int
    score: float | None
    ci_low: float | None
    ci_high: float | None


def estimate(
    panel: Panel, scores: Quantity, draws: Draws, in_macro: Flags | None = None, stands_for: Floats | float = 1.0
) -> list[Estimate]:
    """Return an estimate for each of the panel's domains, then for macro and micro."""
    noise = Noise(panel, scores)
    rows = zip([*panel.names, *AVERAGES], with_averages(np.asarray(noise.meetings * stands_for), in_macro), strict=True)
    return [weighted_estimate(name, noise, weights, scores.bounds, draws) for name, weights in rows]


def weighted_estimate(name: str, noise: Noise, weights: Floats, bounds: tuple[float, float], draws: Draws) -> Estimate:
    counted = weights > 0
    meetings, mean = int(noise.meetings[counted].sum()), Mean.of(noise, weights, draws)
    if mean is None:
        return Estimate(name, meetings, None, None, None)
    # Without two series, or with scores that are all the same, nothing shows how far the mean may be off.
    if noise.series[counted].max() < 2 or not mean.has_spread:
        return Estimate(name, meetings, mean.value, None, None)
    low, high = np.clip([mean.value - mean.margin_of_error, mean.value + mean.margin_of_error], *bounds).tolist()
    return Estimate(name, meetings, mean.value, min(low, mean.value), max(high, mean.value))
