"""Chooses the shares that a mixture law predicts to be best, and says how sure that choice is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meetmix_assets.mixing.law import Floats, LossCurves, MixtureLaw
from meetmix_assets.mixing.pilot_design import within_caps

SIGNIFICANCE = 0.05

_PLAUSIBLE_LAWS = 200
_POINTS_IN_TRADE_OFF = 9


@dataclass(frozen=True)
class Prediction:
    """The losses predicted for one mixture. Each array has an entry for each loss, and then their weighted mean."""

    loss: Floats
    change: Floats
    """The loss minus that of the mixture that this one is compared with."""
    change_low: Floats
    change_high: Floats


@dataclass(frozen=True)
class ShareSearch:
    law: MixtureLaw
    weights: Floats
    """How much each of the law's losses matters. They add up to 1."""
    natural: Floats
    caps: Floats

    @cached_property
    def p_value(self) -> float:
        return self.law.p_value([d for d, weight in zip(self.law.predicted, self.weights, strict=True) if weight])

    @property
    def tells_mixtures_apart(self) -> bool:
        return self.p_value <= SIGNIFICANCE

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and highest share that each domain may get: within the pilots' range, and under its cap.

        A pilot draws whole meetings, so it only comes near its planned shares. The natural mixture counts as covered
        all the same, because it is the one mixture that is sure to meet the caps.
        """
        covered = np.vstack([self.law.shares, self.natural])
        return covered.min(axis=0), np.minimum(covered.max(axis=0), self.caps)

    @cached_property
    def shares(self) -> Floats:
        """The best shares or, if the pilots cannot tell mixtures apart, the most balanced ones that the caps allow."""
        if not self.tells_mixtures_apart:
            return within_caps(np.full(len(self.caps), 1 / len(self.caps)), self.caps)
        return self._best(self.law.curves)

    def share_intervals(self) -> tuple[Floats, Floats]:
        """Return a 95% interval for each domain's best share, from the best shares of many plausible laws."""
        best = [self._best(curves) for curves in self._plausible]
        low, high = np.percentile(best, [2.5, 97.5], axis=0)
        if self.tells_mixtures_apart:
            return np.minimum(low, self.shares), np.maximum(high, self.shares)
        return self.bounds

    def predict(self, shares: Floats, against: Floats) -> Prediction:
        def losses(curves: LossCurves) -> Floats:
            by_domain = curves(np.array([shares, against]))
            return np.column_stack([by_domain, by_domain @ self.weights])

        here, there = losses(self.law.curves)
        changes = [np.subtract(*losses(curves)) for curves in self._plausible]
        return Prediction(here, here - there, *np.percentile(changes, [2.5, 97.5], axis=0))

    def trade_off(self, position: int) -> Iterator[Floats]:
        """Yield mixtures in which one domain's share runs over the pilots' range, and the others keep their ratios."""
        covered, others = self.law.shares[:, position], np.maximum(np.delete(self.shares, position), 1e-12)
        for share in np.unique(
            [*np.linspace(covered.min(), covered.max(), _POINTS_IN_TRADE_OFF), self.shares[position]]
        ):
            yield np.insert(others / others.sum() * (1 - share), position, share)

    @cached_property
    def _plausible(self) -> list[LossCurves]:
        return list(self.law.plausible_curves(_PLAUSIBLE_LAWS))

    @cached_property
    def _starts(self) -> Floats:
        """Allowed mixtures to start from: each pilot, moved towards the natural mixture until it meets the caps."""
        steps, room = self.law.shares - self.natural, self.bounds[1] - self.natural
        reach = np.divide(room, steps, out=np.ones_like(steps), where=steps > np.maximum(room, 0)).min(axis=1)
        return np.vstack([self.natural, self.natural + np.maximum(reach, 0)[:, None] * steps])

    def _best(self, curves: LossCurves) -> Floats:
        from scipy.optimize import minimize

        at_starts = curves(self._starts) @ self.weights
        start, spread = self._starts[at_starts.argmin()], float(np.ptp(at_starts)) or 1.0
        low, high = self.bounds

        def loss(shares: Floats) -> float:
            return float((curves(shares[None])[0] @ self.weights - at_starts.min()) / spread)

        found = minimize(
            loss,
            start,
            method="SLSQP",
            bounds=list(zip(low, np.maximum(low, high), strict=True)),
            constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like},
        )
        is_better = abs(found.x.sum() - 1) < 1e-6 and found.fun < 0
        return within_caps(np.maximum(found.x, low) if is_better else start, high)
