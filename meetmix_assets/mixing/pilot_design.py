"""The mixtures that a search's pilots train on."""

from collections.abc import Mapping, Sequence

import numpy as np

from meetmix_assets.core.hashing import seed_from, shuffled
from meetmix_assets.mixing.law import Floats
from meetmix_assets.mixing.schemes import TrainingMeeting

_CANDIDATES = 10
_SPREAD_EVENLY = 0.1
"""The part of a drawn mixture that is shared equally, so that no domain is left with nothing."""


def share_caps(pool_tokens: Mapping[str, int], budget: int, max_repeats: float, allowed: Floats) -> Floats:
    """Return the largest share of `budget` that each domain may have. The mixture `allowed` always meets the caps."""
    return np.asarray(np.clip(np.array(list(pool_tokens.values())) * max_repeats / budget, allowed, 1))


def shrunk(pool: Sequence[TrainingMeeting], scale: float, seed: int) -> list[TrainingMeeting]:
    """Return a seeded part of a domain's meetings, so that a pilot repeats them as often as the full run will."""
    in_order = shuffled(pool, "pilot pool", seed, key=lambda meeting: meeting.meeting_id)
    totals = np.cumsum([meeting.tokens for meeting in in_order])
    return in_order[: 1 + int(np.abs(totals - scale * totals[-1]).argmin())]


def within_caps(shares: Floats, caps: Floats) -> Floats:
    """Cut shares to their caps, and give what is cut to the other domains in proportion to their shares."""
    wanted, is_capped = np.maximum(shares, 1e-12), np.zeros(len(shares), bool)
    while not is_capped.all():
        scaled = np.where(is_capped, caps, wanted * (1 - caps[is_capped].sum()) / wanted[~is_capped].sum())
        if (scaled <= caps).all():
            return scaled
        is_capped |= scaled > caps
    return caps


def pilot_shares(count: int, natural: Floats, caps: Floats) -> Floats:
    """Return a row of shares for each pilot. The first rows do not depend on `count`, so pilots can be added later.

    The first pilot is balanced and the second is natural. Each later one is, of a few random mixtures, the one that
    is farthest from all the earlier pilots. Distance is between square roots, as small shares matter most.
    """
    size = len(natural)
    chosen = [within_caps(np.full(size, 1 / size), caps), within_caps(natural, caps)]
    for number in range(len(chosen), count):
        drawn = np.random.RandomState(seed_from("pilot", number)).dirichlet(np.ones(size), _CANDIDATES)
        candidates = np.array([within_caps(row, caps) for row in (1 - _SPREAD_EVENLY) * drawn + _SPREAD_EVENLY / size])
        distances = np.linalg.norm(np.sqrt(candidates)[:, None] - np.sqrt(chosen), axis=2)
        chosen.append(candidates[distances.min(axis=1).argmax()])
    return np.array(chosen[:count])
