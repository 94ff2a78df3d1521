"""Telling from a cell's labels whether it holds the score of a partial system."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class ScoredSystem:
    """One system on one metric. Its names are in their `plain_spelling`."""

    key: str
    recipe: str
    model_and_scheme: frozenset[str]
    settings: Mapping[str, object]
    """Its values in the columns that tell a model's and a scheme's systems apart, such as `seed`."""
    is_partial: bool
    scores: Sequence[float]
    """By domain, macro and micro, and the same as means over its recipe's seeds."""

    def has_score(self, number: float) -> bool:
        """The query may have rounded the score, or made it a percentage."""
        decimals = 0 if number.is_integer() else -int(Decimal(repr(number)).as_tuple().exponent)
        tolerance = 0.5 * 10.0**-decimals + 1e-9
        return any(abs(scale * score - number) <= tolerance for score in self.scores for scale in (1, 100))


def systems_meant(
    systems: Sequence[ScoredSystem], names: Collection[str], row: Mapping[str, object]
) -> list[ScoredSystem]:
    """Return the systems that a cell can be about, given the names of systems, models and schemes in its labels."""
    named = [system for system in systems if system.key in names or system.recipe in names]
    return [
        system
        for system in named or (system for system in systems if system.model_and_scheme.issuperset(names))
        if all(row.get(column) in (None, value) for column, value in system.settings.items())
    ]


def is_about_a_partial_system(meant: Sequence[ScoredSystem], names: Collection[str]) -> bool:
    """A mean over seeds is partial if one of them is, and so is a gap between two systems."""
    partial = [system for system in meant if system.is_partial]
    if any(system.key in names or system.recipe in names for system in partial):
        return True
    return bool(partial) and {system.recipe for system in meant} == {system.recipe for system in partial}
