"""Draws a mixture's meetings (the paper's section 3.2)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.mixing.allocations import BUILT_IN, Allocation

# The paper's largest mixture has about 10,000 examples.
MAX_EXAMPLES = 500_000


@dataclass(frozen=True)
class TrainingMeeting:
    """A training meeting. `tokens` is the length of the whole training sequence after truncation."""

    domain: str
    meeting_id: str
    tokens: int


Pools = Mapping[str, Sequence[TrainingMeeting]]


def quotas_of(scheme: str | Allocation, budget: int, pools: Pools) -> dict[str, int]:
    allocate = BUILT_IN[scheme] if isinstance(scheme, str) else scheme
    return allocate(budget, {domain: sum(candidate.tokens for candidate in pool) for domain, pool in pools.items()})


def draw_mixture(pools: Pools, quotas: Mapping[str, int] | None, seed: int) -> list[TrainingMeeting]:
    """Return the drawn meetings in training order.

    Without quotas, every domain contributes as many meetings as the smallest domain has.
    """
    if quotas is None:
        count = min(map(len, pools.values()))
        draws = [_in_seeded_order(pool, seed)[:count] for pool in pools.values()]
    else:
        _refuse_too_many(pools, quotas)
        draws = [fill_quota(pool, quotas[domain], seed) for domain, pool in pools.items()]
    return _interleaved(draws, seed)


def shuffled_mixture(chosen: Sequence[TrainingMeeting], seed: int) -> list[TrainingMeeting]:
    """Return the meetings in the seeded order that `draw_mixture` would give them, whatever order they come in."""
    counts, draws = Counter(chosen), []
    for domain in {meeting.domain for meeting in counts}:
        order = _in_seeded_order([meeting for meeting in counts if meeting.domain == domain], seed)
        repeats = [(number, meeting) for meeting in order for number in range(counts[meeting])]
        draws.append([meeting for _, meeting in sorted(repeats, key=lambda repeat: repeat[0])])
    return _interleaved(draws, seed)


def _interleaved(draws: Sequence[Sequence[TrainingMeeting]], seed: int) -> list[TrainingMeeting]:
    numbered = [pair for drawn in draws for pair in enumerate(drawn)]
    return [candidate for _, candidate in sorted(numbered, key=lambda p: _rank("order", seed, p[1].domain, p[0]))]


def fill_quota(pool: Sequence[TrainingMeeting], quota: int, seed: int) -> list[TrainingMeeting]:
    """Draw the whole pool as many times as it fits the quota, then once more, skipping meetings that do not fit."""
    order = _in_seeded_order(pool, seed)
    passes, room = divmod(quota, sum(candidate.tokens for candidate in pool))
    drawn = order * passes
    for candidate in order:
        if candidate.tokens <= room:
            drawn.append(candidate)
            room -= candidate.tokens
    return drawn


def _refuse_too_many(pools: Pools, quotas: Mapping[str, int]) -> None:
    examples = sum(
        quotas[domain] * len(pool) // sum(meeting.tokens for meeting in pool) for domain, pool in pools.items()
    )
    if examples > MAX_EXAMPLES:
        raise MeetMixError(
            f"A budget of {sum(quotas.values()):,} tokens would make a mixture of about {examples:,} examples, which "
            f"is over the limit of {MAX_EXAMPLES:,}. Lower the budget."
        )


def _in_seeded_order(pool: Sequence[TrainingMeeting], seed: int) -> list[TrainingMeeting]:
    return sorted(pool, key=lambda candidate: _rank("draw", seed, candidate.domain, candidate.meeting_id))


@lru_cache(maxsize=2**17)
def _rank(purpose: str, seed: int, domain: str, name: str | int) -> str:
    """Return the sort key that `hashing.shuffled` uses. It is cached, as one seed's mixtures rank the same meetings."""
    return digest([(purpose, seed), (domain, name)])
