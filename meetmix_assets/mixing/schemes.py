"""The allocation schemes (the paper's section 3.2)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from meetmix_assets.hashing import shuffled


@dataclass(frozen=True)
class Candidate:
    """A training meeting, measured as the whole sequence after truncation."""

    domain: str
    meeting_id: str
    tokens: int


Pools = Mapping[str, Sequence[Candidate]]

# From each domain's training tokens to its weight. Whole numbers, so that quotas are exact on every machine.
_WEIGHTS: dict[str, Callable[[int], int]] = {"balanced": lambda _tokens: 1, "natural": lambda tokens: tokens}


def quotas_of(scheme: str, budget: int, pools: Pools) -> dict[str, int]:
    weights = {domain: _WEIGHTS[scheme](sum(c.tokens for c in pool)) for domain, pool in pools.items()}
    return {domain: budget * weight // sum(weights.values()) for domain, weight in weights.items()}


def draw_mixture(pools: Pools, quotas: Mapping[str, int] | None, seed: int) -> list[Candidate]:
    """In training order. With no quotas, every domain gives as many meetings as the smallest one has."""
    if quotas is None:
        count = min(map(len, pools.values()))
        draws = [_in_seeded_order(pool, seed)[:count] for pool in pools.values()]
    else:
        draws = [fill_quota(pool, quotas[domain], seed) for domain, pool in pools.items()]
    numbered = [pair for drawn in draws for pair in enumerate(drawn)]
    return [candidate for _, candidate in shuffled(numbered, "order", seed, key=lambda p: (p[1].domain, p[0]))]


def fill_quota(pool: Sequence[Candidate], quota: int, seed: int) -> list[Candidate]:
    """Whole passes over the pool while they fit, then one pass that skips whatever does not."""
    order = _in_seeded_order(pool, seed)
    passes, room = divmod(quota, sum(candidate.tokens for candidate in pool))
    drawn = order * passes
    for candidate in order:
        if candidate.tokens <= room:
            drawn.append(candidate)
            room -= candidate.tokens
    return drawn


def _in_seeded_order(pool: Sequence[Candidate], seed: int) -> list[Candidate]:
    return shuffled(pool, "draw", seed, key=lambda candidate: (candidate.domain, candidate.meeting_id))
