"""Simulate studies whose truth is known, to check the search for a mixture.

    python -m benchmarks.search

Each domain's loss is a power law in its own tokens plus some of the other domains', which is not the form
that MeetMix fits. Pilots have a quarter of the budget, show a fifth to all of each domain's effect, and are noisy.
The regret is how much higher the chosen mixture's true loss is at the full budget than the best allowed mixture's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.statistics.panel import Floats
from meetmix_assets.mixing.calibration import is_confirmed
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
    shown_by_pilots: Floats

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
            5 ** -random.uniform(0, 1, domains),
        )

    def losses(self, shares: Floats, budget: int) -> Floats:
        useful = shares @ self.transfer.T * budget / BUDGET + 0.005
        return np.asarray(self.floors + self.scales * useful**-self.exponents)


def _noisy(losses: Floats, noise: float, random: np.random.RandomState) -> Floats:
    """A run's luck moves each loss by `noise` of its value, half of it the same in every domain."""
    luck = (random.standard_normal(losses.shape) + random.standard_normal((len(losses), 1))) * noise / np.sqrt(2)
    return np.asarray(losses * (1 + luck))


def search_in(
    world: World, pilots: int, noise: float, random: np.random.RandomState, effect: bool = True
) -> ShareSearch:
    """Run the pilots, and return the search as they alone inform it."""
    natural = np.array(list(world.pools.values())) / sum(world.pools.values())
    balanced = np.full(len(natural), 1 / len(natural))
    shares = pilot_shares(pilots, natural, share_caps(world.pools, BUDGET, DEFAULT_MAX_REPEATS, balanced))
    losses = world.losses(shares, BUDGET // 4)
    losses = losses[0] + (losses - losses[0]) * world.shown_by_pilots * effect
    law = MixtureLaw(list(world.pools), list(world.pools), shares, _noisy(losses, noise, random))
    return ShareSearch(law, world.weights, natural, share_caps(world.pools, BUDGET, DEFAULT_MAX_REPEATS, world.weights))


def confirmed(world: World, proposed: ShareSearch, noise: float, random: np.random.RandomState) -> tuple[Floats, bool]:
    """Make the full runs. Return the chosen shares, and whether the measured gap was in its predicted interval."""

    def full_runs(shares: Floats, count: int) -> Floats:
        return _noisy(world.losses(np.array([shares] * count), BUDGET), noise, random)

    obvious = full_runs(proposed.obvious, 2)
    if not proposed.tells_mixtures_apart:
        return proposed.obvious, True
    found = proposed.calibrated(obvious, full_runs(proposed.shares, 1))
    tried, predicted = full_runs(found.shares, 2), found.predict(found.shares, found.obvious)
    is_inside = predicted.change_low[-1] <= (tried - obvious).mean(axis=0) @ world.weights <= predicted.change_high[-1]
    return found.shares if is_confirmed(tried, obvious, world.weights) else found.obvious, bool(is_inside)


def best_shares(world: World, caps: Floats) -> Floats:
    """Find the best mixture under the caps by trying many, so that it owes nothing to the search's own optimiser."""
    random, best = np.random.RandomState(0), np.ones(len(caps))
    for step in (1, 0.5, 0.3, 0.1, 0.1, 0.03, 0.01):
        tried = np.vstack([best, best * np.exp(step * random.standard_normal((150, len(caps))))])
        allowed = np.array([within_caps(wanted, caps) for wanted in tried])
        best = tried[(world.losses(allowed, BUDGET) @ world.weights).argmin()]
    return within_caps(best, caps)


def regrets(domains: int, pilots: int, noise: float, worlds: int) -> dict[str, Any]:
    found, covered, false_alarms, with_more = [], [], [], []
    for seed in range(worlds):
        world = World.drawn(domains, random := np.random.RandomState(seed))
        search = search_in(world, pilots, noise, random)
        chosen, is_inside = confirmed(world, search, noise, random)
        mixtures = [chosen, search.shares, search.obvious, best_shares(world, search.caps)]
        losses = world.losses(np.array(mixtures), BUDGET) @ world.weights
        found.append(100 * (losses[:3] / losses[3] - 1))
        more_tokens = world.losses(np.array([search.obvious]), BUDGET + BUDGET // 10) @ world.weights
        with_more.append(100 * (more_tokens.item() / losses[3] - 1))
        covered += [is_inside] if search.tells_mixtures_apart else []
        false_alarms += [search_in(world, pilots, noise, random, effect=False).tells_mixtures_apart for _ in range(4)]
    searched, by_pilots, obvious = np.array(found).T
    return {
        "mean_regret_percent": round(searched.mean(), 2),
        "of_pilots_alone": round(by_pilots.mean(), 2),
        "of_the_obvious_mixture": round(obvious.mean(), 2),
        "of_it_with_a_tenth_more_tokens": round(float(np.mean(with_more)), 2),
        "left_the_obvious_mixture": float((searched != obvious).mean()),
        "worse_than_the_obvious_mixture": float((searched > obvious).mean()),
        "pilots_alone_worse_than_it": float((by_pilots > obvious).mean()),
        "measured_gap_in_its_interval": round(float(np.mean(covered)), 2),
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
