"""The test meetings in a fixed order, and the quantities that are measured on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
MeetingKey = tuple[str, str]

AVERAGES = ("macro", "micro")


@dataclass(frozen=True)
class Quantity:
    """A score, or a difference of scores, on each meeting: the sum of its terms' means over seeds.

    A term has a row for each seed and a column for each meeting. Terms vary independently, so two arms that share their
    seeds are stored as a single term that holds their differences. A meeting that is NaN in any term is left out of all
    of them.
    """

    terms: tuple[Floats, ...]
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """The least and the most that a score can be."""

    @cached_property
    def is_scored(self) -> Flags:
        return np.asarray(~np.isnan(np.vstack(self.terms)).any(axis=0))

    @cached_property
    def values(self) -> Floats:
        """The quantity's value on each meeting, or 0 for a meeting that is left out."""
        return np.asarray(np.sum([term.mean(axis=0) for term in self.filled_terms], axis=0))

    @cached_property
    def filled_terms(self) -> list[Floats]:
        return [np.where(self.is_scored, term, 0.0) for term in self.terms]


@dataclass(frozen=True)
class Domain:
    name: str
    columns: slice
    series_of: Ints
    """The number of each meeting's series or sitting. A meeting that belongs to none is a series by itself."""

    def series_sums(self, rows: Floats) -> Floats:
        """Sum `rows`, which has a column for each of the panel's meetings, into a column for each series."""
        return np.array([np.bincount(self.series_of, row) for row in rows[:, self.columns]])


@dataclass(frozen=True)
class Panel:
    meetings: list[MeetingKey]
    domains: list[Domain]

    @classmethod
    def of(cls, meetings: Iterable[MeetingKey], series: Mapping[MeetingKey, str] | None = None) -> Self:
        ordered, domains, start = sorted(set(meetings)), [], 0
        series = series or {}
        for name, members in groupby(ordered, key=lambda meeting: meeting[0]):
            numbers: dict[object, int] = {}
            series_of = [numbers.setdefault(series.get(meeting, meeting), len(numbers)) for meeting in members]
            domains.append(Domain(name, slice(start, start + len(series_of)), np.array(series_of)))
            start += len(series_of)
        return cls(ordered, domains)

    @property
    def names(self) -> list[str]:
        return [domain.name for domain in self.domains]

    @property
    def meetings_by_domain(self) -> dict[str, int]:
        return {domain.name: len(domain.series_of) for domain in self.domains}

    def vector(self, scores: Mapping[MeetingKey, float | None]) -> Floats:
        return np.array([scores.get(meeting) for meeting in self.meetings], dtype=float)

    def sums(self, rows: Floats) -> Floats:
        """Sum `rows`, which has a column for each meeting, into a column for each domain."""
        return np.add.reduceat(rows, [domain.columns.start for domain in self.domains], axis=-1)

    def count(self, chosen: Flags) -> Ints:
        """Count the chosen meetings in each domain."""
        return self.sums(chosen.astype(float)).astype(np.int64)

    def only(self, domain: str) -> Floats:
        """Return the weights of a mean over that domain alone."""
        return np.array([float(name == domain) for name in self.names])

    def sizes(self, quantity: Quantity | None = None) -> tuple[Ints, Ints]:
        """Count the meetings and the series in each domain: all of them, or those on which `quantity` is scored."""
        scored = np.ones(len(self.meetings), bool) if quantity is None else quantity.is_scored
        series = [np.count_nonzero(np.bincount(d.series_of, scored[d.columns])) for d in self.domains]
        return self.count(scored), np.array(series)

    def means(self, quantity: Quantity) -> Floats:
        """Return the quantity's mean in each domain, or NaN for a domain in which no meeting has a score."""
        with np.errstate(invalid="ignore"):
            return self.sums(quantity.values) / self.count(quantity.is_scored)


def with_averages(sizes: Ints | Floats, in_macro: Flags | None = None) -> Floats:
    """Return rows of domain weights: one row that selects each domain, then one for macro and one for micro."""
    macro = np.ones(len(sizes)) if in_macro is None else in_macro
    return np.vstack([np.eye(len(sizes)), macro / max(1, macro.sum()), sizes / max(1, sizes.sum())])


def weighted(weights: Floats, by_domain: Floats) -> Floats:
    """Compute `weights @ by_domain`, except that a domain with no score gives NaN only in the rows that weight it."""
    lacking = ((weights > 0) @ np.isnan(by_domain)).T | ~weights.any(axis=1)
    return np.where(lacking.T, np.nan, weights @ np.nan_to_num(by_domain))
