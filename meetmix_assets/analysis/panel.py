"""The test meetings in a fixed order, and the quantities that are measured on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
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

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(np.vstack(self.terms)).any(axis=0))

    @property
    def values(self) -> Floats:
        """The quantity's value on each meeting, or 0 for a meeting that is left out."""
        return np.asarray(np.sum([term.mean(axis=0) for term in self.filled_terms], axis=0))

    @property
    def filled_terms(self) -> list[Floats]:
        scored = self.is_scored
        return [np.where(scored, term, 0.0) for term in self.terms]


@dataclass(frozen=True)
class Domain:
    name: str
    columns: slice
    unit_of: Ints
    """The index of each meeting's resampling unit. A unit is one meeting, or a whole series or sitting."""

    @property
    def units(self) -> int:
        return int(self.unit_of.max()) + 1

    def unit_sums(self, rows: Floats) -> Floats:
        """Sum `rows`, which has a column for each of the panel's meetings, into a row for each unit of this domain."""
        sums = np.zeros((self.units, len(rows)))
        np.add.at(sums, self.unit_of, rows[:, self.columns].T)
        return sums


@dataclass(frozen=True)
class Panel:
    meetings: list[MeetingKey]
    domains: list[Domain]

    @classmethod
    def of(cls, meetings: Iterable[MeetingKey], groups: Mapping[MeetingKey, str] | None = None) -> Self:
        """Build a panel of the sorted meetings. A meeting that is not in `groups` is a resampling unit by itself."""
        ordered, domains, start = sorted(set(meetings)), [], 0
        for name, members in groupby(ordered, key=lambda meeting: meeting[0]):
            numbers: dict[object, int] = {}
            units = [numbers.setdefault((groups or {}).get(meeting, meeting), len(numbers)) for meeting in members]
            domains.append(Domain(name, slice(start, start + len(units)), np.array(units)))
            start += len(units)
        return cls(ordered, domains)

    @property
    def names(self) -> list[str]:
        return [domain.name for domain in self.domains]

    @property
    def meetings_by_domain(self) -> dict[str, int]:
        return {domain.name: len(domain.unit_of) for domain in self.domains}

    def vector(self, scores: Mapping[MeetingKey, float | None]) -> Floats:
        return np.array([scores.get(meeting) for meeting in self.meetings], dtype=float)

    def sums(self, rows: Floats) -> Floats:
        """Sum `rows`, which has a column for each meeting, into a column for each domain."""
        return np.stack([rows[..., domain.columns].sum(axis=-1) for domain in self.domains], axis=-1)

    def sizes(self, quantity: Quantity) -> tuple[Ints, Ints]:
        """Count the meetings and the resampling units that have a score, by domain."""
        scored = quantity.is_scored
        units = [len(np.unique(domain.unit_of[scored[domain.columns]])) for domain in self.domains]
        return self.sums(scored.astype(float)).astype(np.int64), np.array(units)

    def means(self, quantity: Quantity) -> Floats:
        """Return the quantity's mean in each domain, or NaN for a domain in which no meeting has a score."""
        with np.errstate(invalid="ignore"):
            return self.sums(quantity.values) / self.sizes(quantity)[0]


def with_averages(sizes: Ints) -> Floats:
    """Return rows of domain weights: one row that selects each domain, then one for macro and one for micro."""
    return np.vstack([np.eye(len(sizes)), np.full(len(sizes), 1 / len(sizes)), sizes / max(1, sizes.sum())])


def weighted(weights: Floats, by_domain: Floats) -> Floats:
    """Compute `weights @ by_domain`, except that a domain with no score gives NaN only in the rows that weight it."""
    lacking = ((weights > 0) @ np.isnan(by_domain)).T | ~weights.any(axis=1)
    return np.where(lacking.T, np.nan, weights @ np.nan_to_num(by_domain))


def in_batches(quantities: Sequence[Quantity], most_rows: int) -> Iterator[list[Quantity]]:
    """Yield the quantities in batches of about `most_rows` rows, so that memory use stays bounded."""
    batch: list[Quantity] = []
    rows = 0
    for quantity in quantities:
        if batch and rows >= most_rows:
            yield batch
            batch, rows = [], 0
        batch.append(quantity)
        rows += 1 + sum(map(len, quantity.terms))
    if batch:
        yield batch
