"""Simulate studies whose truth is known, to check the search for a mixture.

    python -m benchmarks.search

Each domain's loss is a power law in its own tokens plus some of the other domains', which is not the form
that MeetMix fits. Pilots have a quarter of the budget, and their losses are noisy. The regret is how much higher the
chosen mixture's true loss is at the full budget than the best allowed mixture's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.statistics.panel import Floats
from meetmix_assets.mixing.law import MixtureLaw
from meetmix_assets.mixing.pilot_design import pilot_shares, share_caps, within_caps
from meetmix_assets.mixing.search import ShareSearch
from meetmix_assets.study.searches import DEFAULT_MAX_REPEATS

BUDGET = 8_000_000


@dataclass(frozen=True)
class World:
    """Domains whose losses follow a known law."""

    floors: Floats
    scales: Floats
    exponents: Floats
    transfer: Floats
    pools: dict[str, int]
    weights: Floats

    @classmethod
    def drawn(cls, domains: int, random: np.random.RandomState) -> "World":
        transfer = np.maximum(np.eye(domains), random.uniform(0, 0.15, (domains, domains)))
        pools = BUDGET * np.append(2, 10 ** random.uniform(-1.3, 0.3, domains - 1))
        return cls(
            random.uniform(0.5, 1.5, domains),
            random.uniform(0.3, 1.2, domains),
            random.uniform(0.15, 0.45, domains),
            transfer,
            {f"domain-{n}": int(tokens) for n, tokens in enumerate(pools)},
            random.dirichlet(np.full(domains, 2.0)),
        )

    def losses(self, shares: Floats, budget: int) -> Floats:
        useful = shares @ self.transfer.T * budget / BUDGET + 0.005
        return np.asarray(self.floors + self.scales * useful**-self.exponents)


def search_in(
    world: World, pilots: int, noise: float, random: np.random.RandomState, effect: bool = True
) -> ShareSearch:
    """Run a search. A pilot's luck moves each loss by `noise` of its value, half of it the same in every domain."""
    natural = np.array(list(world.pools.values())) / sum(world.pools.values())
    shares = pilot_shares(pilots, natural, share_caps(world.pools, BUDGET // 4, DEFAULT_MAX_REPEATS))
    luck = (random.standard_normal(shares.shape) + random.standard_normal((pilots, 1))) * noise / np.sqrt(2)
    losses = world.losses(shares if effect else shares[:1], BUDGET // 4) * (1 + luck)
    law = MixtureLaw(list(world.pools), list(world.pools), shares, losses)
    return ShareSearch(law, world.weights, natural, share_caps(world.pools, BUDGET, DEFAULT_MAX_REPEATS))


def best_shares(world: World, caps: Floats, budget: int = BUDGET, lowest: Floats | float = 0.0) -> Floats:
    """Find the best mixture under the caps by trying many, so that it owes nothing to the search's own optimiser."""
    random, best = np.random.RandomState(0), np.ones(len(caps))
    spare = 1 - np.sum(lowest)

    def allowed(wanted: Floats) -> Floats:
        return lowest + spare * within_caps(wanted, (caps - lowest) / spare)

    for step in (1, 0.5, 0.3, 0.1, 0.1, 0.03, 0.01):
        tried = np.vstack([best, best * np.exp(step * random.standard_normal((150, len(caps))))])
        best = tried[(world.losses(np.array(list(map(allowed, tried))), budget) @ world.weights).argmin()]
    return allowed(best)


def regrets(domains: int, pilots: int, noise: float, worlds: int) -> dict[str, Any]:
    found, covered, fell_back, false_alarms = [], [], 0, []
    for seed in range(worlds):
        world = World.drawn(domains, random := np.random.RandomState(seed))
        search = search_in(world, pilots, noise, random)
        balanced, best = within_caps(np.ones(domains), search.caps), best_shares(world, search.caps)
        losses = world.losses(np.array([search.shares, balanced, search.natural, best]), BUDGET) @ world.weights
        found.append(100 * (losses[:3] / losses[3] - 1))
        if seed < 10:  # Intervals are slow.
            low, high = search.share_intervals()
            for_pilots = best_shares(world, search.bounds[1], BUDGET // 4, search.bounds[0])
            covered += [(low - 0.005 <= truth) & (truth <= high + 0.005) for truth in (for_pilots, best)]
        fell_back += not search.tells_mixtures_apart
        false_alarms += [search_in(world, pilots, noise, random, effect=False).tells_mixtures_apart for _ in range(10)]
    searched, balanced_regret, natural_regret = np.array(found).T
    return {
        "mean_regret_percent": round(searched.mean(), 2),
        "worst_regret_percent": round(searched.max(), 2),
        "share_within_1_percent": float((searched <= 1).mean()),
        "of_balanced": round(balanced_regret.mean(), 2),
        "of_natural": round(natural_regret.mean(), 2),
        "intervals_cover_the_best_for_pilots": round(float(np.mean(covered[::2])), 2),
        "intervals_cover_the_best": round(float(np.mean(covered[1::2])), 2),
        "fell_back": fell_back / worlds,
        "told_apart_without_an_effect": float(np.mean(false_alarms)),
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--worlds", type=int, default=50)
    options = parser.parse_args()
    searches = {
        f"{domains} domains, {pilots} pilots, noise {noise:.0%}": regrets(domains, pilots, noise, options.worlds)
        for domains, pilots, noise in ((2, 5, 0.01), (3, 12, 0.01), (5, 12, 0.01), (3, 12, 0.03))
    }
    show(searches, options)


if __name__ == "__main__":
    main()
