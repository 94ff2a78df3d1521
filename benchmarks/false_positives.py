"""How often each test finds a gap where there is none (the aim is 5%), and how often it finds one that is there.

    python -m benchmarks.false_positives

A simulated score is the sum of three parts: the recipe's effect on the meeting, which is the same for every seed; one
run's effect on the meeting; and the run's "luck", a random shift of all its scores. The size of the luck is given in
standard errors over meetings.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from itertools import product, repeat
from typing import Any, get_args

import numpy as np

from benchmarks.measuring import options_parser, show
from meetmix_assets.analysis.intervals import estimate
from meetmix_assets.analysis.panel import Floats, Panel, Quantity
from meetmix_assets.analysis.significance import ALPHA, holm, significance
from meetmix_assets.study.values import SignificanceTest

TRIALS = 4000
METHODS: tuple[SignificanceTest, ...] = get_args(SignificanceTest)

_ROUNDS = 10
_POWER_OF_THE_PAIRED_TEST = 0.39

# Each function draws scores for both recipes, with the same mean. The second axis is the recipe.
SHAPES: dict[str, Callable[[np.random.RandomState, tuple[int, ...]], Floats]] = {
    "like ROUGE": lambda random, size: random.beta(2, 5, size),
    # One recipe is usually a little worse and sometimes much better, so the differences are skewed too.
    "skewed": lambda random, size: (random.gamma(1, 0.15, size) - 0.15) * np.reshape([1, 0.3], (2, 1, 1)),
    "tied": lambda random, size: random.binomial(2, 0.7, size) / 2,
    "heavy-tailed": lambda random, size: 0.1 * random.standard_t(2.5, size),
}


@dataclass(frozen=True)
class Case:
    shape: str
    seeds: int
    luck: tuple[float, float]
    """The size of the random shift of each recipe's runs, in standard errors."""
    meetings: int
    domains: int = 1

    def rounds(self, trials: int) -> Iterator[tuple[int, Floats]]:
        """Yield each round's number and its scores, indexed by trial, recipe, seed and meeting.

        Each round is tested with different sign flips, so that no single set of flips decides a rate.
        """
        random, draw = np.random.RandomState(self.meetings + self.seeds), SHAPES[self.shape]
        size = (trials // _ROUNDS, 2, self.seeds, self.domains * self.meetings)
        for number in range(_ROUNDS):
            scores = 0.6 * draw(random, (*size[:2], 1, size[3])) + 0.4 * draw(random, size)
            shifts = random.normal(0, scores.std() / np.sqrt(self.meetings), (*size[:3], 1))
            yield number, scores + shifts * np.reshape(self.luck, (2, 1, 1))

    @property
    def panel(self) -> Panel:
        return Panel.of((f"domain {d}", f"{n:05}") for d in range(self.domains) for n in range(self.meetings))


def verdict_rate(case: Case, method: SignificanceTest, trials: int, gap: float = 0.0) -> float:
    """The share of trials in which any domain is significant after Holm's adjustment, as in `contrasts`."""
    found = []
    for number, scores in case.rounds(trials):
        gaps = [Quantity((a + gap - b,) if method == "paired" else (a + gap, -b)) for a, b in scores]
        for tests in significance(case.panel, gaps, number, lambda sizes: np.eye(len(sizes)), method):
            found.append(min(holm([test.p_value for test in tests if test])) <= ALPHA)
    return float(np.mean(found))


def false_positive_rates(meetings: int, seeds: int, shift: float, trials: int, resamples: int) -> dict[str, float]:
    """Return the default test's false-positive rate, and how often the bootstrap interval excludes zero."""
    case, excluded = Case("like ROUGE", seeds, (shift, shift), meetings), []
    for number, scores in case.rounds(trials):
        for found, *_ in estimate(case.panel, [Quantity((a - b,)) for a, b in scores], resamples, number):
            excluded.append(not (found.ci_low or 0) <= 0 <= (found.ci_high or 0))
    return {"interval_excludes_zero": float(np.mean(excluded)), "verdict": verdict_rate(case, "welch", trials)}


def power(case: Case, trials: int) -> dict[str, Any]:
    """Return the power of both tests, at the gap that the paired test finds 39% of the time with three seeds."""
    with_three, (low, high) = Case(case.shape, 3, case.luck, case.meetings), (0.0, 1.0)
    for _ in range(11):
        gap = (low + high) / 2
        is_too_small = verdict_rate(with_three, "paired", trials // 2, gap) < _POWER_OF_THE_PAIRED_TEST
        low, high = (gap, high) if is_too_small else (low, gap)
    return asdict(case) | {"gap": round(gap, 3)} | _rates(case, trials, gap)


def null_cases() -> list[Case]:
    lucks = ((0, 0), (1, 1), (3, 3), (3, 0))
    cases = [Case("like ROUGE", 1, luck, n) for luck, n in product(lucks[:2], (6, 20, 242))]
    cases += [Case(*fields) for fields in product(SHAPES, (2, 3), lucks, (6, 20))]
    cases += [Case("like ROUGE", seeds, luck, 242) for seeds, luck in product((2, 3), lucks)]
    return cases + [Case(shape, seeds, (0, 0), 6, domains=3) for shape, seeds in product(SHAPES, (1, 2, 3))]


def _false_positives(case: Case, trials: int) -> dict[str, Any]:
    return asdict(case) | _rates(case, trials)


def _rates(case: Case, trials: int, gap: float = 0.0) -> dict[str, float]:
    return {method: verdict_rate(case, method, trials, gap) for method in METHODS}


def _beside_intervals(case: Case, trials: int) -> dict[str, Any]:
    return asdict(case) | false_positive_rates(case.meetings, case.seeds, case.luck[0], trials, resamples=2000)


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    parts = {
        "power": (power, [Case("like ROUGE", s, (luck, luck), 20) for s, luck in product((2, 3), (1, 3))]),
        "intervals": (
            _beside_intervals,
            [Case("like ROUGE", s, (k, k), n) for s, k in ((1, 0), (3, 3)) for n in (6, 20)],
        ),
        "false_positives": (_false_positives, null_cases()),
    }
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        started = {name: pool.map(work, cases, repeat(options.trials)) for name, (work, cases) in parts.items()}
        results = {name: list(rows) for name, rows in started.items()}
    pooled = [row for row in results["false_positives"] if row["seeds"] > 1]
    show(results | {"most_with_several_seeds": {m: max(row[m] for row in pooled) for m in METHODS}}, options)


if __name__ == "__main__":
    main()
