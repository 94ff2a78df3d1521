"""How each scheme divides a budget among the domains."""

from collections.abc import Callable, Mapping
from fractions import Fraction

Tokens = Mapping[str, int]
Allocation = Callable[[int, Tokens], dict[str, int]]
"""A function that takes the budget and each domain's training tokens, and returns each domain's quota.

The quotas never add up to more than the budget.
"""


def temperature(alpha: float) -> Allocation:
    """Allocate in proportion to each domain's tokens to the power of `alpha`: 0 is balanced and 1 is natural."""
    return lambda budget, tokens: _in_proportion(budget, {domain: size**alpha for domain, size in tokens.items()})


def weighted(weights: Mapping[str, float]) -> Allocation:
    return lambda budget, tokens: _in_proportion(budget, {domain: weights[domain] for domain in tokens})


def capped(max_repeats: float) -> Allocation:
    """Allocate as equally as possible, with no domain seen over `max_repeats` times (UniMax, Chung et al. 2023)."""

    def allocate(budget: int, tokens: Tokens) -> dict[str, int]:
        quotas: dict[str, int] = {}
        for position, domain in enumerate(sorted(tokens, key=lambda domain: (tokens[domain], domain))):
            equal_share = (budget - sum(quotas.values())) // (len(tokens) - position)
            quotas[domain] = min(equal_share, int(Fraction(str(max_repeats)) * tokens[domain]))
        return {domain: quotas[domain] for domain in tokens}

    return allocate


ALLOCATIONS: dict[str, Callable[..., Allocation]] = {"temperature": temperature, "capped": capped, "weights": weighted}
"""The function for each `kind` of custom scheme. Its arguments are the other keys of the section under [schemes]."""

BUILT_IN = {"balanced": temperature(0), "natural": temperature(1)}


def _in_proportion(budget: int, weights: Mapping[str, float]) -> dict[str, int]:
    # Exact fractions keep rounding from taking the quotas over the budget, and make 0.1 exactly a tenth.
    exact = {domain: Fraction(str(weight)) for domain, weight in weights.items()}
    return {domain: budget * weight // sum(exact.values()) for domain, weight in exact.items()}
