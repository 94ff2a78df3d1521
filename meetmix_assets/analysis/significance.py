"""Whether a difference is more than noise. A bootstrap says so too often where meetings or seeds are few.

Over meetings this is the paired permutation test, which flips the signs of the differences. Where seeds repeat, each
flip also gets a draw of Student's t, scaled by the standard error over seeds, as in the Behrens-Fisher test.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meetmix_assets.analysis.panel import Domain, Floats, Ints, Panel, Quantity, in_batches, weighted, with_averages
from meetmix_assets.hashing import seed_from

ALPHA = 0.05

_EXACT_UNITS = 13
"""Up to this many, every way to flip the signs is tried equally often."""
FLIPS = 2**_EXACT_UNITS

_SIGNS_AT_ONCE = 2_000_000
_RESULTS_AT_ONCE = 25_000_000
_TIE = 1e-12


@dataclass(frozen=True)
class Significance:
    p_value: float
    least_p: float
    """What the clearest possible result on so many meetings would give."""
    seed_margin: float
    """What the seeds add to a 95% margin of error; 0 where they do not repeat."""
    meeting_margin: float
    noisiest_domain: str


def significance(
    panel: Panel, quantities: Sequence[Quantity], seed: int, weigh: Callable[[Ints], Floats] = with_averages
) -> Iterator[list[Significance | None]]:
    """For each quantity, a test against zero for each row of weights that `weigh` makes of its domains' sizes."""
    for batch in in_batches(quantities, _RESULTS_AT_ONCE // (FLIPS * len(panel.domains))):
        values = np.vstack([quantity.values for quantity in batch])
        flipped = np.stack([_flipped_sums(domain, values, seed) for domain in panel.domains], axis=1)
        for quantity, sums in zip(batch, flipped, strict=True):
            yield _tests(panel, quantity, sums, weigh, seed)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, so_far = [0.0] * len(p_values), 0.0
    for rank, position in enumerate(np.argsort(p_values, kind="stable")):
        adjusted[position] = so_far = max(so_far, min(1.0, (len(p_values) - rank) * p_values[position]))
    return adjusted


def limited_by(test: Significance | None, seeds: int, is_clear: bool) -> str:
    """Which would sharpen the result more: `seeds` or `meetings`. `seeds` is 0 where no arm was trained."""
    if test is None or test.least_p > ALPHA:
        return "meetings"
    # One seed's luck is unknown, and is what is left once the gap stands out from the meetings' noise.
    return "seeds" if test.seed_margin > test.meeting_margin or (seeds == 1 and is_clear) else "meetings"


def _tests(
    panel: Panel, quantity: Quantity, flipped_sums: Floats, weigh: Callable[[Ints], Floats], seed: int
) -> list[Significance | None]:
    sizes, units = panel.sizes(quantity)
    weights, per_meeting = weigh(sizes), 1 / np.maximum(sizes, 1)
    seed_noise = np.zeros((len(weights), FLIPS))
    for position, term in enumerate(quantity.filled_terms):
        if len(term) > 1:
            error = ((panel.sums(term) * per_meeting) @ weights.T).std(axis=0, ddof=1) / np.sqrt(len(term))
            random = np.random.RandomState(seed_from("t", seed, position))
            seed_noise += error[:, None] * random.standard_t(len(term) - 1, FLIPS)

    means = panel.means(quantity)
    observed = weighted(weights, means)
    null = weights @ (flipped_sums * per_meeting[:, None]) + seed_noise
    p_values = (np.abs(null) >= np.abs(observed)[:, None] - _TIE).mean(axis=1)
    least = np.clip(2 * 0.5 ** ((weights > 0) @ units), 1 / FLIPS, 1)
    seed_margins = np.quantile(np.abs(seed_noise), 1 - ALPHA, axis=1) if seed_noise.any() else np.zeros(len(weights))
    variances = weights**2 * _variances_over_meetings(panel, quantity, means, units) * per_meeting**2
    return [
        None
        if np.isnan(observed[row])
        else Significance(
            p_value=float(max(p_values[row], least[row])),
            least_p=float(least[row]),
            seed_margin=float(seed_margins[row]),
            meeting_margin=float(1.96 * np.sqrt(variances[row].sum())),
            noisiest_domain=panel.names[np.where(weights[row] > 0, variances[row], -1).argmax()],
        )
        for row in range(len(weights))
    ]


def _variances_over_meetings(panel: Panel, quantity: Quantity, means: Floats, units: Ints) -> Floats:
    """Of each domain's sum."""
    rows = np.vstack([quantity.values, quantity.is_scored])
    squares = [
        ((domain.unit_sums(rows) @ [1, -mean]) ** 2).sum()
        for domain, mean in zip(panel.domains, np.nan_to_num(means), strict=True)
    ]
    return np.asarray(np.array(squares) * units / np.maximum(units - 1, 1))


def _flipped_sums(domain: Domain, rows: Floats, seed: int) -> Floats:
    """The first flip is none at all, which is what makes a sampled permutation test valid."""
    values = domain.unit_sums(rows).T
    random = np.random.RandomState(seed_from("flips", seed, domain.name))
    if domain.units <= _EXACT_UNITS:
        numbers = np.concatenate([[0], 1 + random.permutation(FLIPS - 1)])
        return np.asarray(values @ (1.0 - 2 * (numbers >> np.arange(domain.units)[:, None] & 1)))
    chunk = max(1, _SIGNS_AT_ONCE // domain.units)
    parts = [values.sum(axis=1, keepdims=True)]
    for done in range(1, FLIPS, chunk):
        parts.append(values @ (1.0 - 2 * random.randint(2, size=(min(chunk, FLIPS - done), domain.units))).T)
    return np.hstack(parts)
