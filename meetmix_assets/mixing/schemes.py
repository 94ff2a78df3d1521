"""Drawing a mixture's meetings (the paper's section 3.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.mixing.allocations import BUILT_IN, Allocation

# The paper's largest mixture has about 10,000.
MAX_EXAMPLES = 500_000


@dataclass(frozen=True)
class TrainingMeeting:
    """A training meeting, measured as the whole sequence after truncation."""

    domain: str
    meeting_id: str
    tokens: int


Pools = Mapping[str, Sequence[TrainingMeeting]]


def quotas_of(scheme: str | Allocation, budget: int, pools: Pools) -> dict[str, int]:
    allocate = BUILT_IN[scheme] if isinstance(scheme, str) else scheme
    return allocate(budget, {domain: sum(candidate.tokens for candidate in pool) for domain, pool in pools.items()})


def draw_mixture(pools: Pools, quotas: Mapping[str, int] | None, seed: int) -> list[TrainingMeeting]:
    """In training order. With no quotas, every domain gives as many meetings as the smallest one has."""
    if quotas is None:
        count = min(map(len, pools.values()))
        draws = [_in_seeded_order(pool, seed)[:count] for pool in pools.values()]
    else:
        _refuse_too_many(pools, quotas)
        draws = [fill_quota(pool, quotas[domain], seed) for domain, pool in pools.items()]
    numbered = [pair for drawn in draws for pair in enumerate(drawn)]
    return [candidate for _, candidate in sorted(numbered, key=lambda p: _rank("order", seed, p[1].domain, p[0]))]


def fill_quota(pool: Sequence[TrainingMeeting], quota: int, seed: int) -> list[TrainingMeeting]:
    """Whole passes over the pool while they fit, then one pass that skips whatever does not."""
    order = _in_seeded_order(pool, seed)
    passes, room = divmod(quota, sum(candidate.tokens for candidate in pool))
    drawn = order * passes
    for candidate in order:
        if candidate.tokens <= room:
            drawn.append(candidate)
            room -= candidate.tokens
    return drawn


def _refuse_too_many(pools: Pools, quotas: Mapping[str, int]) -> None:
    examples = sum(quotas[domain] * len(pool) // sum(own.tokens for own in pool) for domain, pool in pools.items())
    if examples > MAX_EXAMPLES:
        raise MeetMixError(
            f"A budget of {sum(quotas.values()):,} tokens would make a mixture of about {examples:,} examples, which "
            f"is over the limit of {MAX_EXAMPLES:,}. Lower the budget."
        )


def _in_seeded_order(pool: Sequence[TrainingMeeting], seed: int) -> list[TrainingMeeting]:
    return sorted(pool, key=lambda candidate: _rank("draw", seed, candidate.domain, candidate.meeting_id))


@lru_cache(maxsize=2**17)
def _rank(purpose: str, seed: int, domain: str, name: str | int) -> str:
    """The order of `hashing.shuffled`, remembered: the mixtures of one seed rank the same meetings."""
    return digest([(purpose, seed), (domain, name)])
