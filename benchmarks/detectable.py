"""The forecast of the detectable gap, beside the gap that the real test finds in 80% of simulated studies.

    python -m benchmarks.detectable

Each study's own scores give one forecast. With the paper's sizes and spreads, the forecast is also made from the
assumptions that `plan` uses before there are scores.
"""

from typing import Any

import numpy as np

from benchmarks.false_positives import SERIES, Case, paper_case
from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.gaps import HIGHER
from meetmix_assets.decision.statistics.detectable import ASSUMED_SEED_SD, POWER, Design, Variances, detectable_gap
from meetmix_assets.decision.statistics.panel import Floats

Studies = list[tuple[Floats, Floats]]


def three_domains(series: tuple[int, ...], seeds: int, seed_sd: float) -> Case:
    correlation = 0.3 if max(series) > 1 else 0.0
    luck = dict.fromkeys("abc", (seed_sd, seed_sd))
    return Case("forecast", dict.fromkeys("abc", series), seeds, luck=luck, correlation=correlation)


def simulated_gap(case: Case, studies: Studies, is_macro: bool, guess: float) -> float:
    """Return the gap that is found four times in five: in every domain for macro, or else in the first alone."""
    where = np.ones(len(case.panel.meetings))
    if not is_macro:
        where[case.panel.domains[0].columns.stop :] = 0
    sizes = guess * np.array([0.6, 0.8, 1, 1.25, 1.7])
    powers = [
        np.mean([case.gaps(a + size * where, b)[-2 if is_macro else 0].verdict == HIGHER for a, b in studies])
        for size in sizes
    ]
    return float(np.interp(POWER, powers, sizes, left=np.nan, right=np.nan))


def forecast_beside_truth(case: Case, count: int) -> dict[str, Any]:
    """Return the mean forecast and the simulated gap, for the first domain and for the macro mean."""
    studies = [(a, b) for (a, b), _luck in case.studies(count)]
    domains, design = len(case.series), Design(*case.panel.sizes(), case.seeds)
    measured = [Variances.of(case.panel, pair, ASSUMED_SEED_SD) for pair in studies]
    results = {}
    for name, weights, tests in (("domain", np.eye(domains)[0], domains), ("macro", np.full(domains, 1 / domains), 1)):
        forecasts = np.array([detectable_gap(variances, design, weights, tests) for variances in measured])
        truth = simulated_gap(case, studies, name == "macro", forecasts.mean())
        results[name] = {
            "simulated": round(truth, 4),
            "ratio": round(forecasts.mean() / truth, 2),
            "studies_within_25_percent": round(float((abs(forecasts / truth - 1) <= 0.25).mean()), 2),
            "ratio_before_scores": round(
                (detectable_gap(Variances.assumed(*case.panel.sizes()), design, weights, tests) or 0) / truth, 2
            ),
        }
    return results


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--studies", type=int, default=400)
    options = parser.parse_args()
    cases = {}
    for seeds in (2, 3, 5):
        for meetings, seed_sd in ((20, 0.005), (20, ASSUMED_SEED_SD), (100, ASSUMED_SEED_SD)):
            name = f"{seeds} seeds, {meetings} meetings, seed sd {seed_sd}"
            cases[name] = three_domains((1,) * meetings, seeds, seed_sd)
        cases[f"{seeds} seeds, 5 series of 4"] = three_domains(SERIES["ami"], seeds, ASSUMED_SEED_SD)
        cases[f"{seeds} seeds, the paper's at 2M"] = paper_case(2_000_000, seeds)
    show({name: forecast_beside_truth(case, options.studies) for name, case in cases.items()}, options)


if __name__ == "__main__":
    main()
