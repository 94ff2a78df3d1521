"""Tests of whether a difference is more than noise.

A bootstrap is not used for this, because it gives too many false positives where meetings or seeds are few.

Over meetings this is the paired permutation test, which flips the signs of the differences. Where seeds repeat, each
flip also gets a draw of Student's t, scaled by the standard error over seeds, as in the Behrens-Fisher test.
docs/answers.md says how the two methods differ, and gives their measured false positives and power.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meetmix_assets.analysis.noise import FLIPS, Noise, flipped_sums, student_t
from meetmix_assets.analysis.panel import Floats, Ints, Panel, Quantity, in_batches, weighted, with_averages
from meetmix_assets.study.values import SignificanceTest

__all__ = ["ALPHA", "FLIPS", "Significance", "holm", "least_p_value", "limited_by", "significance"]

ALPHA = 0.05

_FEWEST_UNITS = 6
"""Five differences have the same sign by chance more than 5% of the time, so five are never enough."""
_RESULTS_AT_ONCE = 25_000_000
_TIE = 1e-12


@dataclass(frozen=True)
class Significance:
    p_value: float
    least_p: float
    """The smallest p-value that is possible with this number of meetings."""
    seed_margin: float
    """The seeds' contribution to a 95% margin of error, or 0 if there is only one seed."""
    meeting_margin: float
    noisiest_domain: str
    is_within_meeting_margin: bool = False
    """Whether the gap is smaller than `meeting_margin`. If so, no number of seeds would make it significant."""


def significance(
    panel: Panel,
    quantities: Sequence[Quantity],
    seed: int,
    weigh: Callable[[Ints], Floats] = with_averages,
    method: SignificanceTest = "welch",
) -> Iterator[list[Significance | None]]:
    """Test each quantity against zero, and yield a list of results for each.

    `weigh` turns the domains' sizes into rows of domain weights, and there is one test for each row.
    """
    for batch in in_batches(quantities, _RESULTS_AT_ONCE // (FLIPS * len(panel.domains))):
        values = np.vstack([quantity.values for quantity in batch])
        flipped = np.stack([flipped_sums(domain, values, seed) for domain in panel.domains], axis=1)
        for quantity, sums in zip(batch, flipped, strict=True):
            yield _tests(panel, quantity, Noise(panel, quantity, sums, seed), weigh, seed, method)


def least_p_value(units: int, method: SignificanceTest) -> float:
    """Return the smallest p-value that is possible in one domain with `units` test meetings or series."""
    return (
        1 / FLIPS if method == "welch" and units >= _FEWEST_UNITS else min(1.0, max(1 / FLIPS, 2 * 0.5 ** int(units)))
    )


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, so_far = [0.0] * len(p_values), 0.0
    for rank, position in enumerate(np.argsort(p_values, kind="stable")):
        adjusted[position] = so_far = max(so_far, min(1.0, (len(p_values) - rank) * p_values[position]))
    return adjusted


def limited_by(test: Significance | None, seeds: int, is_clear: bool) -> str:
    """Return `seeds` or `meetings`, whichever the result needs more of to become more certain.

    The argument `seeds` is 0 if neither arm was trained.
    """
    if test is None or test.least_p > ALPHA or (test.is_within_meeting_margin and not is_clear):
        return "meetings"
    # With one seed, the variation between seeds is unknown. It is the doubt that remains once the gap stands out from
    # the meetings' noise.
    return "seeds" if test.seed_margin > test.meeting_margin or (seeds == 1 and is_clear) else "meetings"


def _tests(
    panel: Panel, quantity: Quantity, noise: Noise, weigh: Callable[[Ints], Floats], seed: int, method: SignificanceTest
) -> list[Significance | None]:
    weights = weigh(noise.sizes)
    observed = weighted(weights, panel.means(quantity))
    if method == "welch" and noise.has_seeds:
        over_meetings, over_seeds = noise.studentised(weights), noise.seeds_together(weights)
    else:
        over_meetings, over_seeds = noise.flipped(weights), noise.seeds_term_by_term(weights)
    variances = weights**2 * noise.meeting_variances

    def test(row: int) -> Significance:
        domains = np.flatnonzero(weights[row])
        least_by_flips = least_p_value(noise.units[domains].sum(), "paired")
        # Only Holm's adjustment over several domains can need a smaller p-value than the flips give.
        is_one_of_several = len(domains) == 1 < len(panel.domains)
        least = least_p_value(noise.units[domains[0]], method) if is_one_of_several else least_by_flips
        p_value = max(least_by_flips, _share_beyond(observed[row], over_meetings[row] + over_seeds[row]))
        if p_value == least_by_flips > least:
            p_value = min(p_value, _beyond_the_flips(observed[row], noise, domains[0], over_seeds[row], seed))
        meeting_margin = float(1.96 * np.sqrt(variances[row].sum()))
        return Significance(
            p_value=max(p_value, least),
            least_p=least,
            seed_margin=float(np.sort(np.abs(over_seeds[row]))[round((1 - ALPHA) * FLIPS)]) if noise.has_seeds else 0.0,
            meeting_margin=meeting_margin,
            noisiest_domain=panel.names[np.where(weights[row] > 0, variances[row], -1).argmax()],
            is_within_meeting_margin=bool(abs(observed[row]) < meeting_margin),
        )

    return [None if np.isnan(observed[row]) else test(row) for row in range(len(weights))]


def _beyond_the_flips(observed: float, noise: Noise, domain: int, over_seeds: Floats, seed: int) -> float:
    """Return a t-test's p-value, for a gap that already has the smallest p-value that flipping signs can give.

    With six meetings, that limit is p = 0.03. A few meetings can have a small spread by chance, especially where scores
    tie. So the gap must also be significant when tested with the smallest spread of any other domain.
    """
    spreads = noise.meeting_variances * noise.units
    others = [other for other in np.flatnonzero(noise.units >= _FEWEST_UNITS) if other != domain]
    return max(
        _share_beyond(
            observed,
            np.sqrt(spreads[source] / noise.units[domain]) * student_t(noise.units[source] - 1, seed, "meetings")
            + over_seeds,
        )
        for source in (domain, min(others, key=lambda other: spreads[other], default=domain))
    )


def _share_beyond(observed: float, by_chance: Floats) -> float:
    return float((np.abs(by_chance) >= abs(observed) - _TIE * max(1.0, abs(observed))).mean())
