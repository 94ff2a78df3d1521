"""The mixtures that a search's pilots train on."""

from collections.abc import Mapping

import numpy as np

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import seed_from
from meetmix_assets.mixing.law import Floats

_CANDIDATES = 10
_SPREAD_EVENLY = 0.1
"""The part of a drawn mixture that is shared equally, so that no domain is left with nothing."""


def share_caps(pool_tokens: Mapping[str, int], budget: int, max_repeats: float) -> Floats:
    """Return the largest share of `budget` that each domain may have."""
    total = sum(pool_tokens.values())
    if total * max_repeats < budget:
        raise MeetMixError(
            f"The training meetings hold {total:,} tokens, so a budget of {budget:,} needs more than max_repeats = "
            f"{max_repeats:g}. Raise the scheme's max_repeats to {np.ceil(budget / total):g} or more, or lower the "
            "budget."
        )
    return np.array([min(1.0, tokens * max_repeats / budget) for tokens in pool_tokens.values()])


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
    chosen = [within_caps(np.full(size, 1 / size), caps), natural]
    for number in range(len(chosen), count):
        drawn = np.random.RandomState(seed_from("pilot", number)).dirichlet(np.ones(size), _CANDIDATES)
        candidates = np.array([within_caps(row, caps) for row in (1 - _SPREAD_EVENLY) * drawn + _SPREAD_EVENLY / size])
        distances = np.linalg.norm(np.sqrt(candidates)[:, None] - np.sqrt(chosen), axis=2)
        chosen.append(candidates[distances.min(axis=1).argmax()])
    return np.array(chosen[:count])
