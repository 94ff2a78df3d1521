"""How often each way of testing finds a difference where there is none. The aim is 5%.

    python -m benchmarks.false_positives

Scores are skewed, as those of ROUGE are. Where `shift` is not 0, each run
also moves all its scores, by so many standard errors over meetings: the luck of its seed.
"""

import json
from typing import Any

import numpy as np

from meetmix_assets.analysis.intervals import estimate
from meetmix_assets.analysis.panel import Panel, Quantity
from meetmix_assets.analysis.significance import ALPHA, significance

TRIALS = 4000


def false_positive_rates(meetings: int, seeds: int, shift: float, trials: int, resamples: int) -> dict[str, float]:
    random = np.random.RandomState(meetings + seeds)
    bootstrap, verdict = [], []
    # Each round has draws of its own, so that the rates do not hang on one set of them.
    for round_number in range(10):
        size = (trials // 10, 2, seeds, meetings)
        # What a recipe does to a meeting whatever the seed, and what one run does.
        scores = 0.6 * random.beta(2, 5, (*size[:2], 1, meetings)) + 0.4 * random.beta(2, 5, size)
        scores += random.normal(0, shift * scores.std() / np.sqrt(meetings), (*size[:3], 1))
        panel = Panel.of(("domain", f"{n:05}") for n in range(meetings))
        differences = [Quantity((a - b,)) for a, b in scores]
        intervals = (found[0] for found in estimate(panel, differences, resamples, round_number))
        bootstrap += [not (found.ci_low or 0) <= 0 <= (found.ci_high or 0) for found in intervals]
        tests = (found[0] for found in significance(panel, differences, round_number))
        verdict += [bool(test and test.p_value <= ALPHA) for test in tests]
    return {"interval_excludes_zero": float(np.mean(bootstrap)), "verdict": float(np.mean(verdict))}


def main() -> None:
    rows: list[dict[str, Any]] = [
        {"seeds": seeds, "shift": shift, "n": n, **false_positive_rates(n, seeds, shift, TRIALS, 10_000)}
        for seeds, shift in ((1, 0), (1, 1), (2, 1), (2, 3), (3, 1), (3, 3))
        for n in (6, 20, 242)
    ]
    print("\n".join(map(json.dumps, rows)))


if __name__ == "__main__":
    main()
