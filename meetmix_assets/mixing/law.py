"""The mixture law: how each domain's loss depends on the shares of the training mixture.

A domain's loss is a linear function of these terms, where `own` is the domain's share:

- log(own + offset), for the diminishing returns of more data;
- sqrt(own), which lets the curve flatten, or turn upwards where repeats begin to hurt;
- for each other domain, sqrt(its share) times (offset / (own + offset)) ** 0.25, because other domains help most
  where a domain has little data of its own.

The fit is Bayesian ridge regression. It averages over the offset and over how large the effects are beside the noise,
so there is nothing to tune, and it works with fewer runs than domains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meetmix_assets.core.errors import MeetMixError, suggest

Floats = NDArray[np.float64]

FEWEST_RUNS = 3
MAX_DOMAINS = 200

_OFFSETS = np.array([0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3])
_EFFECT_TO_NOISE = np.array([1.0, 3, 10, 30, 100, 300])
_SUM_TOLERANCE = 0.02  # Shares are often stored rounded.
_SHUFFLES = 2000


def fit_mixture_law(shares: pl.DataFrame, losses: pl.DataFrame) -> "MixtureLaw":
    """Fit how each domain's loss depends on the shares of the training mixture.

    Args:
        shares: A row for each training run and a column for each domain. Each row adds up to 1.
        losses: The same runs in the same order, with a column for some or all of those domains. Columns are matched
            by name.

    Raises:
        MeetMixError: The frames do not match, hold something other than numbers, or have fewer than three runs.

    Example:
        >>> shares = pl.DataFrame({"ami": [0.1, 0.3, 0.5, 0.7, 0.9], "epm": [0.9, 0.7, 0.5, 0.3, 0.1]})
        >>> losses = pl.DataFrame({"ami": [2.6, 2.3, 2.2, 2.1, 2.1], "epm": [1.5, 1.5, 1.6, 1.7, 2.0]})
        >>> fit_mixture_law(shares, losses).predict(pl.DataFrame({"ami": [0.4], "epm": [0.6]}))
    """
    domains = sorted(_frame("shares", shares).columns)
    if not 2 <= len(domains) <= MAX_DOMAINS:
        raise MeetMixError(f"shares needs a column for each of 2 to {MAX_DOMAINS} domains, and has {len(domains)}.")
    if not _frame("losses", losses).columns:
        raise MeetMixError("losses needs a column for at least one domain.")
    for domain in losses.columns:
        if domain not in domains:
            raise MeetMixError(f"losses has the column '{domain}', and shares does not. {suggest(domain, domains)}")
    if len(shares) != len(losses):
        raise MeetMixError(f"shares has {len(shares):,} rows and losses {len(losses):,}. Each needs one for each run.")
    if len(shares) < FEWEST_RUNS:
        raise MeetMixError(f"A mixture law needs at least {FEWEST_RUNS} runs, and there are {len(shares)}.")
    return MixtureLaw(domains, losses.columns, _share_rows(shares, domains), _numbers("losses", losses))


@dataclass(frozen=True)
class LossCurves:
    """A function from rows of shares to rows of losses: either the law's best estimate, or one plausible law."""

    positions: Sequence[int]
    """The position among the shares of each domain whose loss is predicted."""
    intercepts: Floats
    slopes: Floats
    """Indexed by predicted domain, offset and term."""

    def __call__(self, shares: Floats) -> Floats:
        by_domain = [
            np.einsum("ort,ot->r", _terms(shares, position), slopes)
            for position, slopes in zip(self.positions, self.slopes, strict=True)
        ]
        return np.asarray(self.intercepts + np.stack(by_domain, axis=1))


class MixtureLaw:
    """A fitted law. `fit_mixture_law` checks the input and makes one."""

    def __init__(self, domains: Sequence[str], predicted: Sequence[str], shares: Floats, losses: Floats) -> None:
        self.domains, self.predicted = list(domains), list(predicted)
        self.shares, self.losses = shares, losses
        self._positions = [self.domains.index(domain) for domain in predicted]
        self._fits = [_DomainFit(_terms(shares, at), losses[:, n]) for n, at in enumerate(self._positions)]

    def __repr__(self) -> str:
        return f"<MixtureLaw of {len(self.predicted)} losses over {len(self.domains)} domains, {len(self.shares)} runs>"

    def predict(self, shares: pl.DataFrame) -> pl.DataFrame:
        """Return the expected losses for each row of `shares`, with the columns of the losses that were fitted."""
        if set(_frame("shares", shares).columns) != set(self.domains):
            raise MeetMixError(f"shares needs exactly the columns that were fitted: {', '.join(self.domains)}.")
        return pl.DataFrame(self.curves(_share_rows(shares, self.domains)), self.predicted, orient="row")

    def leave_one_out(self) -> pl.DataFrame:
        """Return each run's losses as predicted by a law that was fitted to the other runs only."""
        rows = []
        for run in range(len(self.shares)):
            others = (np.delete(values, run, axis=0) for values in (self.shares, self.losses))
            rows.append(MixtureLaw(self.domains, self.predicted, *others).curves(self.shares[[run]]))
        return pl.DataFrame(np.vstack(rows), self.predicted, orient="row")

    @cached_property
    def curves(self) -> LossCurves:
        return self._curves([fit.mean() for fit in self._fits])

    def plausible_curves(self, count: int) -> Iterator[LossCurves]:
        """Yield laws drawn from the posterior. Their spread shows how uncertain the fit is."""
        random = np.random.RandomState(0)
        for _ in range(count):
            yield self._curves([fit.draw(random) for fit in self._fits])

    def p_value(self, domains: Sequence[str]) -> float:
        """Return how often the losses of `domains` fit the shares this well after the runs are shuffled.

        A run's losses are shuffled together, because a lucky run tends to be lucky in every domain.
        """
        random, runs = np.random.RandomState(0), len(self.shares)
        orders = np.array([np.arange(runs), *(random.permutation(runs) for _ in range(_SHUFFLES - 1))])
        fits = [self._fits[self.predicted.index(domain)] for domain in domains]
        evidence = np.sum([np.logaddexp.reduce(fit.log_evidence(orders), axis=(0, 1)) for fit in fits], axis=0)
        return float((evidence >= evidence[0] - 1e-9).mean())

    def _curves(self, by_domain: list[tuple[float, Floats]]) -> LossCurves:
        intercepts, slopes = zip(*by_domain, strict=True)
        return LossCurves(self._positions, np.array(intercepts), np.array(slopes))


class _DomainFit:
    """The posterior of one domain's curve. Arrays are indexed by offset first, and then by the size of the effects."""

    def __init__(self, terms: Floats, losses: Floats) -> None:
        self._term_means, self._loss_mean = terms.mean(axis=1), float(losses.mean())
        self._terms, self._losses = terms - self._term_means[:, None], losses - self._loss_mean
        gram = self._terms.transpose(0, 2, 1) @ self._terms
        precision = gram[:, None] + np.eye(terms.shape[2]) / _EFFECT_TO_NOISE[:, None, None] ** 2
        self._covariance = np.linalg.inv(precision)
        self._log_complexity = np.linalg.slogdet(precision)[1] + 2 * terms.shape[2] * np.log(_EFFECT_TO_NOISE)
        in_order = np.arange(len(losses))[None]
        slopes, residuals = self._solve(in_order)
        self._slopes, self._residuals = slopes[..., 0], residuals[..., 0]
        evidence = self.log_evidence(in_order)[..., 0]
        self._weights = np.exp(evidence - np.logaddexp.reduce(evidence, axis=None))

    def log_evidence(self, orders: NDArray[np.int64]) -> Floats:
        """Return the log marginal likelihood of the losses in each of these orders."""
        _, residuals = self._solve(orders)
        return np.asarray(-0.5 * (self._log_complexity[..., None] + (len(self._losses) - 1) * np.log(residuals)))

    def mean(self) -> tuple[float, Floats]:
        return self._with_intercept((self._weights[..., None] * self._slopes).sum(axis=1), self._loss_mean)

    def draw(self, random: np.random.RandomState) -> tuple[float, Floats]:
        chosen = np.unravel_index(random.choice(self._weights.size, p=self._weights.ravel()), self._weights.shape)
        runs, slopes = len(self._losses), np.zeros_like(self._term_means)
        noise = np.sqrt(self._residuals[chosen] / random.chisquare(runs - 1))
        spread = np.linalg.cholesky(self._covariance[chosen]) @ random.standard_normal(slopes.shape[1])
        slopes[chosen[0]] = self._slopes[chosen] + noise * spread
        return self._with_intercept(slopes, self._loss_mean + noise * random.standard_normal() / np.sqrt(runs))

    def _solve(self, orders: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """Return the slopes and the penalised sum of squared residuals, with a last axis for the orders."""
        moments = (self._terms.transpose(0, 2, 1) @ self._losses[orders].T)[:, None]
        slopes = self._covariance @ moments
        return slopes, np.maximum(self._losses @ self._losses - (slopes * moments).sum(axis=2), 1e-30)

    def _with_intercept(self, slopes: Floats, mean_loss: float) -> tuple[float, Floats]:
        return mean_loss - float((slopes * self._term_means).sum()), slopes


def _terms(shares: Floats, position: int) -> Floats:
    """Return the terms of the module's docstring for one domain, indexed by offset, row and term."""
    offsets, roots = _OFFSETS[:, None], np.sqrt(np.maximum(shares, 0))
    own = np.maximum(shares[:, position], 0) + offsets
    terms = roots * ((offsets / own) ** 0.25)[..., None]
    terms[..., position] = roots[:, position]
    return np.concatenate([terms, np.log(own)[..., None]], axis=2)


def _frame(name: str, frame: object) -> pl.DataFrame:
    if not isinstance(frame, pl.DataFrame):
        raise MeetMixError(f"{name} must be a polars DataFrame. Convert it with polars.DataFrame({name}).")
    return frame


def _numbers(name: str, frame: pl.DataFrame) -> Floats:
    for column in frame:
        if not column.dtype.is_numeric():
            raise MeetMixError(f"{name}: the column '{column.name}' holds {column.dtype}, and must hold numbers.")
        bad = (~column.cast(pl.Float64).is_finite()).fill_null(True).arg_true()
        if len(bad):
            raise MeetMixError(f"{name}: row {bad[0] + 1} of '{column.name}' is empty or not a finite number.")
    return frame.cast(pl.Float64).to_numpy()


def _share_rows(shares: pl.DataFrame, domains: Sequence[str]) -> Floats:
    rows = _numbers("shares", shares[list(domains)])
    totals = rows.sum(axis=1)
    bad = np.flatnonzero((rows < 0).any(axis=1))
    if len(bad):
        raise MeetMixError(f"shares: row {bad[0] + 1} has a negative share.")
    bad = np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE)
    if len(bad):
        raise MeetMixError(
            f"shares: row {bad[0] + 1} adds up to {totals[bad[0]]:g}, and must add up to 1. Convert percentages or "
            "tokens to shares, and drop any column that is not a domain."
        )
    return np.asarray(rows / totals[:, None])
