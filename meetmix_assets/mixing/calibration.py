"""Corrects a law that was fitted to pilots with a few runs at the full budget.

Pilots get the direction of each domain's effect right, but not its size. So each domain's curve is stretched around
the obvious mixture, by a factor that the full runs measure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from meetmix_assets.mixing.law import Floats, LossCurves

# Before they are measured, effects at the full budget are taken to be about twice the pilots', give or take a factor
# of seven.
_STRETCHES = np.exp([NormalDist(np.log(2), 1).inv_cdf((n + 0.5) / 60) for n in range(60)])
_MISFIT = 0.2
"""The share of a domain's effect that a stretched curve may get wrong through its shape."""
_FREEDOM = 4


@dataclass(frozen=True)
class Calibration:
    obvious: Floats
    proposed: Floats
    obvious_losses: Floats
    """A row for each run on the obvious shares, and a column for each of the law's losses."""
    proposed_losses: Floats
    pilots_noise: Floats

    @property
    def noise(self) -> Floats:
        """One run's luck in each loss. Two runs can agree by chance, so the pilots have a say."""
        return np.asarray(np.sqrt((self.obvious_losses.var(axis=0, ddof=1) + self.pilots_noise**2) / 2) + 1e-9)

    def corrected(self, plausible: Sequence[LossCurves]) -> list[LossCurves]:
        """Return as many laws for the full budget, drawn by how well they agree with the full runs."""
        random, count = np.random.RandomState(0), len(plausible)
        at_obvious, at_proposed = np.array(
            [curves(np.array([self.obvious, self.proposed])) for curves in plausible]
        ).swapaxes(0, 1)
        base = self.obvious_losses.mean(axis=0)
        measured = self.proposed_losses.mean(axis=0) - base
        luck = self.noise * np.sqrt(1 / len(self.obvious_losses) + 1 / len(self.proposed_losses))
        slopes, intercepts = np.zeros((count, *plausible[0].slopes.shape)), np.zeros((count, len(base)))
        for domain in range(len(base)):
            expected = np.outer(at_proposed[:, domain] - at_obvious[:, domain], _STRETCHES)
            fit = (1 + ((expected - measured[domain]) / luck[domain]) ** 2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2)
            drawn = random.choice(fit.size, count, p=fit.ravel() / fit.sum())
            for row, (law, step) in enumerate(zip(*np.unravel_index(drawn, fit.shape), strict=True)):
                slopes[row, domain] = _STRETCHES[step] * plausible[law].slopes[domain]
                offset = plausible[law].intercepts[domain] - at_obvious[law, domain]
                intercepts[row, domain] = base[domain] + _STRETCHES[step] * offset
        return [replace(plausible[0], intercepts=intercepts[n], slopes=slopes[n]) for n in range(count)]

    def as_measured(self, changes: Floats) -> Floats:
        """Add to rows of predicted changes what two runs of each mixture would add: their luck, and the misfit."""
        random = np.random.RandomState(0)
        misfit, luck = random.standard_t(_FREEDOM, (2, *changes.shape))
        return np.asarray(changes * (1 + _MISFIT * misfit) + self.noise * luck * changes.any(axis=0))


def mean_of(laws: Sequence[LossCurves]) -> LossCurves:
    intercepts, slopes = np.mean([law.intercepts for law in laws], 0), np.mean([law.slopes for law in laws], 0)
    return replace(laws[0], intercepts=intercepts, slopes=slopes)


def is_confirmed(losses: Floats, obvious_losses: Floats, weights: Floats) -> bool:
    """A mixture is confirmed if each of its runs has a lower weighted dev loss than each run of the obvious one."""
    return bool((losses @ weights).max() < (obvious_losses @ weights).min())
