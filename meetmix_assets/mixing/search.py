"""Chooses the shares that a mixture law predicts to be best, and says how sure that choice is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meetmix_assets.mixing.calibration import Calibration, mean_of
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
    calibration: Calibration | None = None

    @cached_property
    def obvious(self) -> Floats:
        """The mixture whose shares are the weights."""
        weights = dict(zip(self.law.predicted, self.weights, strict=True))
        return np.array([weights.get(domain, 0.0) for domain in self.law.domains])

    def calibrated(self, obvious_losses: Floats, proposed_losses: Floats) -> "ShareSearch":
        """Return the search with its law corrected by full runs on the obvious shares and on its own."""
        errors = self.law.leave_one_out().to_numpy() - self.law.losses
        noise = np.sqrt((errors**2).mean(axis=0))
        return replace(self, calibration=Calibration(self.obvious, self.shares, obvious_losses, proposed_losses, noise))

    @cached_property
    def p_value(self) -> float:
        return self.law.p_value([d for d, weight in zip(self.law.predicted, self.weights, strict=True) if weight])

    @property
    def tells_mixtures_apart(self) -> bool:
        return self.p_value <= SIGNIFICANCE

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and highest share that each domain may get: within the pilots' range, and under its cap.

        A pilot draws whole meetings, so it only comes near its planned shares. The obvious mixture counts as covered
        all the same, because the caps always allow it.
        """
        covered = np.vstack([self.law.shares, self.obvious])
        return covered.min(axis=0), np.minimum(covered.max(axis=0), self.caps)

    @cached_property
    def shares(self) -> Floats:
        """The best shares or, if the pilots cannot tell mixtures apart, the obvious ones."""
        return self._best(self._curves) if self.tells_mixtures_apart else self.obvious

    def share_ranges(self) -> tuple[Floats, Floats]:
        """Return the range of each domain's best share over plausible laws. It is too narrow for a 95% interval."""
        best = [self._best(curves) for curves in self._plausible]
        low, high = np.percentile(best, [2.5, 97.5], axis=0)
        if self.tells_mixtures_apart:
            return np.minimum(low, self.shares), np.maximum(high, self.shares)
        return self.bounds

    def predict(self, shares: Floats, against: Floats) -> Prediction:
        """With a calibration, the interval is for the change that full runs would measure."""

        def with_mean(by_domain: Floats) -> Floats:
            return np.column_stack([by_domain, by_domain @ self.weights])

        both = np.array([shares, against])
        here, there = with_mean(self._curves(both))
        changes = np.array([np.subtract(*curves(both)) for curves in self._plausible])
        if self.calibration:
            changes = self.calibration.as_measured(changes)
        return Prediction(here, here - there, *np.percentile(with_mean(changes), [2.5, 97.5], axis=0))

    def trade_off(self, chosen: Floats, position: int) -> Iterator[Floats]:
        """Yield mixtures in which one domain's share runs over the pilots' range, and the others keep their ratios."""
        covered, others = self.law.shares[:, position], np.maximum(np.delete(chosen, position), 1e-12)
        for share in np.unique([*np.linspace(covered.min(), covered.max(), _POINTS_IN_TRADE_OFF), chosen[position]]):
            yield np.insert(others / others.sum() * (1 - share), position, share)

    @cached_property
    def _plausible(self) -> list[LossCurves]:
        plausible = list(self.law.plausible_curves(_PLAUSIBLE_LAWS))
        return self.calibration.corrected(plausible) if self.calibration else plausible

    @cached_property
    def _curves(self) -> LossCurves:
        return mean_of(self._plausible) if self.calibration else self.law.curves

    @cached_property
    def _starts(self) -> Floats:
        """Allowed mixtures to start from: each pilot, moved towards the obvious mixture until it meets the caps."""
        steps, room = self.law.shares - self.obvious, self.bounds[1] - self.obvious
        reach = np.divide(room, steps, out=np.ones_like(steps), where=steps > np.maximum(room, 0)).min(axis=1)
        return np.vstack([self.obvious, self.obvious + np.maximum(reach, 0)[:, None] * steps])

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
