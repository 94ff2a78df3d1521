"""How each scheme divides a budget among the domains."""

from collections.abc import Callable, Mapping
from fractions import Fraction

Tokens = Mapping[str, int]
Allocation = Callable[[int, Tokens], dict[str, int]]
"""From the budget and each domain's training tokens to its quota. The quotas never add up to more than the budget."""


def temperature(alpha: float) -> Allocation:
    """Shares in proportion to tokens to the power of alpha: 0 is balanced, and 1 natural."""
    return lambda budget, tokens: _in_proportion(budget, {domain: own**alpha for domain, own in tokens.items()})


def weighted(weights: Mapping[str, float]) -> Allocation:
    return lambda budget, tokens: _in_proportion(budget, {domain: weights[domain] for domain in tokens})


def capped(max_repeats: float) -> Allocation:
    """As equal as can be with no domain seen over `max_repeats` times, as in UniMax (Chung et al. 2023)."""

    def allocate(budget: int, tokens: Tokens) -> dict[str, int]:
        quotas: dict[str, int] = {}
        for position, domain in enumerate(sorted(tokens, key=lambda domain: (tokens[domain], domain))):
            equal_share = (budget - sum(quotas.values())) // (len(tokens) - position)
            quotas[domain] = min(equal_share, int(Fraction(str(max_repeats)) * tokens[domain]))
        return {domain: quotas[domain] for domain in tokens}

    return allocate


ALLOCATIONS: dict[str, Callable[..., Allocation]] = {"temperature": temperature, "capped": capped, "weights": weighted}
"""By `kind`. Each takes the other keys of its section under [schemes]."""

BUILT_IN = {"balanced": temperature(0), "natural": temperature(1)}


def _in_proportion(budget: int, weights: Mapping[str, float]) -> dict[str, int]:
    # As fractions, so that no rounding takes the quotas over the budget, and 0.1 is a tenth.
    exact = {domain: Fraction(str(weight)) for domain, weight in weights.items()}
    return {domain: budget * weight // sum(exact.values()) for domain, weight in exact.items()}
