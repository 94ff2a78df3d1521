"""How often a verdict is false (the aim is 5%), how often a 95% interval holds the truth, and the test's power.

    python -m benchmarks.false_positives

A simulated score is the sum of four parts: the recipe's effect on the meeting, which is the same for every seed; its
effect on the meeting's series; one run's effect on the meeting; and the run's "luck", a random shift of all its scores
in a domain. The two recipes have the same true mean. With one seed, a verdict describes the adapters at hand, so their
luck is removed. Where training has a domain's series too, the truth is the mean over those series.

For `max_loss`, one of two or six recipes is truly the best, and all the others are behind it by the same amount. The
rate is that of the worst of several such amounts.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product, repeat
from typing import Any

import numpy as np

from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.gaps import EQUIVALENT, HIGHER, LOWER, Gap, Pairing
from meetmix_assets.decision.published import TABLE_OF_SEEDS, TEST_SIZES, published_table
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.intervals import Estimate, estimate
from meetmix_assets.decision.statistics.panel import Floats, Panel, Quantity
from meetmix_assets.decision.statistics.significance import Mean, max_loss
from meetmix_assets.study.values import SignificanceTest

TRIALS = 1000
NEAR_THE_LIMIT = 0.045
"""A case with a higher rate is measured again, on four times as many studies."""
METRIC = "rougeLsum"
MARGIN = 0.5
"""False `equivalent` verdicts are counted where the true gap is exactly the margin, which is their worst case."""
TRUE_LOSSES = (1e-6, 0.5, 0.75, 1.0)
"""As shares of the case's median margin of error. With a larger gap, the best recipe nearly always leads."""


@dataclass(frozen=True)
class Shape:
    draw: Callable[[np.random.RandomState, tuple[int, ...]], Floats]
    """Draws scores for both recipes, with the same mean. The first axis is the recipe."""
    mean: float
    bounds: tuple[float, float] = (-np.inf, np.inf)


SHAPES = {
    "like ROUGE": Shape(lambda random, size: random.beta(2, 5, size), 2 / 7),
    # One recipe is usually a little worse and sometimes much better, so the differences are skewed too.
    "skewed": Shape(lambda random, size: (random.gamma(1, 0.15, size) - 0.15) * np.reshape([1, 0.3], (2, 1, 1)), 0),
    "tied": Shape(lambda random, size: random.binomial(2, 0.7, size) / 2, 0.7, (0, 1)),
    "mostly perfect": Shape(lambda random, size: random.binomial(4, 0.95, size) / 4, 0.95, (0, 1)),
    "heavy-tailed": Shape(lambda random, size: 0.1 * random.standard_t(2.5, size), 0),
}
SERIES = {"ami": (4,) * 5, "icsi": (3, 2, 1), "unequal": (30, 10, 5, 3, 2, 1, 1, 1)}
BESIDE_NONE = ((20, 1, 1), (30, 4, 3, 2), (4, 4, 4), (10, 10, 5, 2, 1), (8,) * 4, (20, *[1] * 30), *SERIES.values())
"""Beside a domain of independent meetings, series that agree by chance can hide in macro's degrees of freedom."""
PAPERS_SERIES = {"ami": SERIES["ami"], "icsi": SERIES["icsi"], "epm": (1, 2, 3, 5, 11) * 11}


@dataclass(frozen=True)
class Case:
    group: str
    series: Mapping[str, tuple[int, ...]]
    """The number of meetings in each series, by domain."""
    seeds: int
    shape: str = "like ROUGE"
    luck: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The standard deviation of each recipe's luck, by domain."""
    correlation: float = 0.0
    """Between two meetings of one series."""
    test: SignificanceTest = "welch"
    seen: tuple[str, ...] = ()
    """The domains whose series are in training too."""
    collapses: float = 0.0
    """The share of the second recipe's runs that lose half their score. Its other runs make up for that on average."""
    random_seed: int = 1

    @cached_property
    def series_of(self) -> dict[tuple[str, str], str]:
        return {
            (domain, f"{number:04}-{meeting:04}"): str(number)
            for domain, sizes in self.series.items()
            for number, size in enumerate(sizes)
            for meeting in range(size)
        }

    @cached_property
    def panel(self) -> Panel:
        return Panel.of(self.series_of, {key: name for key, name in self.series_of.items() if key[0] not in self.seen})

    def studies(self, trials: int, recipes: int = 2) -> Iterator[tuple[Floats, Floats]]:
        """Yield each study's scores by recipe, seed and meeting, and its luck by recipe, seed and domain.

        Further recipes are drawn like the first and the second in turn.
        """
        random, draw = np.random.RandomState(self.random_seed), SHAPES[self.shape].draw
        domains, meetings = Panel.of(self.series_of, self.series_of).domains, len(self.series_of)
        domain_of = np.concatenate([np.full(len(domain.series_of), n) for n, domain in enumerate(domains)])
        series_of = np.concatenate([domain.series_of + domain.columns.start for domain in domains])
        series_sd = meeting_sd(self.shape) * np.sqrt(self.correlation / (1 - self.correlation))
        luck_sd = np.array([self.luck.get(domain.name, (0, 0)) for domain in domains]).T[:, None]

        def pair() -> tuple[Floats, Floats]:
            scores = 0.6 * draw(random, (2, 1, meetings)) + 0.4 * draw(random, (2, self.seeds, meetings))
            luck = random.standard_normal((2, self.seeds, len(domains))) * luck_sd
            of_series = random.normal(0, series_sd, (2, 1, meetings))[..., series_of]
            for columns in (domain.columns for domain in domains if domain.name in self.seen):
                of_series[..., columns] -= of_series[..., columns].mean(axis=-1, keepdims=True)
            if self.collapses:
                scores[1] *= np.where(random.rand(self.seeds, 1) < self.collapses, 0.5, 1) / (1 - self.collapses / 2)
            return scores + of_series + luck[..., domain_of], luck

        for _ in range(trials):
            scores, luck = zip(*(pair() for _ in range(recipes // 2)), strict=True)
            yield np.concatenate(scores), np.concatenate(luck)

    def pairing(self, a: Floats, b: Floats, margin: float | None = None) -> Pairing:
        board = Scoreboard(self.panel, {}, test=self.test, margins={METRIC: margin} if margin else {})
        return Pairing(board, METRIC, a, b, True, has_lone_adapter=self.seeds == 1, needs_seeds=False)

    def gaps(self, a: Floats, b: Floats, margin: float | None = None) -> list[Gap]:
        """Return the gaps that `contrasts` would hold. With one seed, they are between the two adapters."""
        pairing = self.pairing(a, b, margin)
        return pairing.by_domain() + (pairing.averages() if len(self.series) > 1 else [])


@cache
def meeting_sd(shape: str) -> float:
    """Return the standard deviation of one run's score from one meeting to the next."""
    return float(SHAPES[shape].draw(np.random.RandomState(0), (2, 1, 10_000)).std() * np.hypot(0.6, 0.4))


def plain_case(shape: str, seeds: int, luck: tuple[float, float], meetings: int, domains: int = 1) -> Case:
    """Return a case without series. `luck` is in standard errors over meetings."""
    names, error = [f"domain {number}" for number in range(domains)], meeting_sd(shape) / np.sqrt(meetings)
    luck_sd = dict.fromkeys(names, (luck[0] * error, luck[1] * error))
    return Case(shape, dict.fromkeys(names, (1,) * meetings), seeds, shape, luck_sd)


def paper_case(budget: int, seeds: int, correlation: float = 0.0) -> Case:
    """Return balanced against natural at one budget, with the paper's test sizes and the spreads of its Table 25."""
    cells = published_table().filter(table=TABLE_OF_SEEDS, metric=METRIC, budget_tokens=budget)
    spreads = {(scheme, domain): float(std) for scheme, domain, std in cells["scheme", "domain", "std"].rows()}
    luck = {domain: (spreads["balanced", domain], spreads["natural", domain]) for domain in TEST_SIZES}
    series = {domain: (1,) * size for domain, size in TEST_SIZES.items()} | (PAPERS_SERIES if correlation else {})
    group = "the paper's, with series" if correlation else "the paper's"
    return Case(group, series, seeds, luck=luck, correlation=correlation, seen=("icsi",) if correlation else ())


def null_cases() -> list[Case]:
    cases = [paper_case(*fields) for fields in product((2_000_000, 8_000_000, 32_000_000), (2, 3), (0, 0.3))]
    cases += [paper_case(8_000_000, 1, correlation) for correlation in (0, 0.3)]
    cases += [
        Case("series", {name: sizes}, seeds, shape, correlation=correlation)
        for (name, sizes), (seeds, shape), correlation in product(
            SERIES.items(), ((1, "like ROUGE"), (3, "like ROUGE"), (3, "skewed")), (0.3, 0.8)
        )
    ]
    cases.append(Case("series", {"two series": (4, 4), "none": (1,) * 30}, 3, correlation=0.8))
    cases.append(Case("series", {"one series": (8,), "none": (1,) * 30}, 3, correlation=0.8))
    cases += [
        Case("series beside none", {"series": sizes, "none": (1,) * 30}, seeds, correlation=correlation)
        for sizes, (seeds, correlation) in product(BESIDE_NONE, ((3, 0.2), (1, 0.8)))
    ]
    cases += [
        Case("seen series", {name: sizes}, 3, shape, correlation=0.3, seen=(name,))
        for (name, sizes), shape in product(SERIES.items(), ("like ROUGE", "skewed"))
    ]
    cases += [plain_case(shape, seeds, (0, 0), n) for shape, seeds, n in product(SHAPES, (1, 2, 3), (6, 20))]
    cases += [plain_case(shape, 3, (0, 0), 6, domains=3) for shape in SHAPES]
    lucks = ((1, 1), (3, 3), (3, 0), (10, 2))
    with_luck = [plain_case("like ROUGE", *fields) for fields in product((2, 3), lucks, (6, 20, 242))]
    paired = [case for case in with_luck if len(case.panel.meetings) == 20] + [paper_case(8_000_000, 3, 0.3)]
    return cases + with_luck + [replace(case, group="the paired test", test="paired") for case in paired]


def error_rates(case: Case, trials: int) -> dict[str, Any]:
    """Return the highest rate of each kind of false verdict, and the lowest coverage of each kind of interval.

    The kinds of verdict are: any of the domains, macro, and micro. Each domain's interval is counted by itself.
    """
    shape, domains = SHAPES[case.shape], len(case.series)
    different, equivalent, gap_holds, score_holds = [], [], [], []
    for (a, b), luck in case.studies(trials):
        if case.seeds == 1:
            a, b = _without_luck(case, np.array([a, b]), luck)
        gaps = case.gaps(a, b)
        different.append(_by_family([gap.verdict in (HIGHER, LOWER) for gap in gaps], domains))
        equivalent.append(_by_family([gap.verdict == EQUIVALENT for gap in case.gaps(a + MARGIN, b, MARGIN)], domains))
        gap_holds.append([_holds(gap, 0) for gap in gaps])
        bounds = shape.bounds if not case.correlation else (-np.inf, np.inf)
        scores = estimate(case.panel, Quantity((a,), bounds), Scoreboard(case.panel, {}).draws)
        score_holds.append([_holds(score, shape.mean) for score in scores[: len(gaps)]])
    return {
        "group": case.group,
        "meetings": [sum(sizes) for sizes in case.series.values()],
        "studies": trials,
        "seeds": case.seeds,
        "correlation": case.correlation,
        "false_gap": float(np.mean(different, axis=0).max()),
        "false_equivalent": float(np.mean(equivalent, axis=0).max()),
        "gap_coverage": _least_coverage(gap_holds),
        "score_coverage": _least_coverage(score_holds),
        "loss_exceeded_of_2": loss_exceeded(case, trials, 2),
        "loss_exceeded_of_6": loss_exceeded(case, trials, 6),
    }


def measured(case: Case, trials: int) -> dict[str, Any]:
    rates = error_rates(case, trials)
    return error_rates(case, 4 * trials) if max(_false_rates([rates]).values()) > NEAR_THE_LIMIT else rates


def _false_rates(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {name: max(row[name] for row in rows) for name in rows[0] if name.startswith(("false", "loss"))}


def _without_luck(case: Case, scores: Floats, luck: Floats) -> Floats:
    return np.asarray(scores - np.repeat(luck, case.panel.sizes()[0], axis=-1))


def loss_exceeded(case: Case, trials: int, recipes: int) -> float:
    """Return how often the true macro loss exceeds `max_loss`."""
    macro = np.full(len(case.series), 1 / len(case.series))

    def lead(a: Floats, b: Floats) -> Mean:
        mean = case.pairing(a, b).mean(macro)
        assert mean is not None
        assert mean.is_testable
        return mean

    margins, suspects = [], []
    for drawn, luck in case.studies(trials, recipes):
        scores = _without_luck(case, drawn, luck) if case.seeds == 1 else drawn
        means = case.panel.sums(scores.mean(axis=1)) / case.panel.sizes()[0] @ macro
        # Two recipes whose scores differ in shape or spread each take the part of the best.
        for best in (0, 1):
            leader = max((n for n in range(recipes) if n != best), key=means.__getitem__)
            if means[leader] > means[best]:
                to_best = lead(scores[leader], scores[best])
                margins.append(to_best.margin_of_error)
                # The bound is never tighter than this pair's interval, so it can fail only where that does.
                if to_best.value > to_best.margin_of_error:
                    others = [lead(scores[leader], scores[n]) for n in range(recipes) if n not in (leader, best)]
                    suspects.append((best, to_best, others))
    exceeded = np.zeros((2, len(TRUE_LOSSES)))
    for n, loss in enumerate(np.median(margins) * np.array(TRUE_LOSSES)):
        for best, to_best, others in suspects:
            leads = [replace(to_best, value=to_best.value - loss), *others]
            exceeded[best, n] += to_best.value > loss > max_loss(leads)
    return float(exceeded.max() / trials)


def _by_family(found: list[bool], domains: int) -> list[bool]:
    return [any(found[:domains]), *found[domains:]]


def _holds(found: Gap | Estimate, truth: float) -> float:
    return np.nan if found.ci_low is None or found.ci_high is None else float(found.ci_low <= truth <= found.ci_high)


def _least_coverage(holds: list[list[float]]) -> float:
    """An interval that is not given, as for two series, claims nothing and is not counted."""
    return min(float(np.nanmean(column)) for column in np.array(holds).T if not np.isnan(column).all())


def power(case: Case, trials: int, gap: float) -> float:
    return float(np.mean([case.gaps(a + gap, b)[0].verdict == HIGHER for (a, b), _ in case.studies(trials)]))


def _worst(rows: list[dict[str, Any]]) -> dict[str, float]:
    least = {name: min(row[name] for row in rows) for name in ("gap_coverage", "score_coverage")}
    return {"cases": len(rows), **_false_rates(rows), **least}


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    to_find = {f"20 meetings, {seeds} seeds": plain_case("like ROUGE", seeds, (1, 1), 20) for seeds in (2, 3, 5)}
    to_find["5 series of 4, 3 seeds"] = replace(
        to_find["20 meetings, 3 seeds"], series={"domain 0": SERIES["ami"]}, correlation=0.3
    )
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        rows = list(pool.map(measured, null_cases(), repeat(options.trials)))
        powers = {
            f"gap {gap}": dict(
                zip(to_find, pool.map(power, to_find.values(), repeat(options.trials), repeat(gap)), strict=True)
            )
            for gap in (0.1, 0.2, 0.3)
        }
    groups = {row["group"]: [other for other in rows if other["group"] == row["group"]] for row in rows}
    worst = {group: _worst(members) for group, members in groups.items()}
    # This breaks the test's assumption that seeds vary about normally, so it is not among the cases.
    collapsing = error_rates(replace(plain_case("like ROUGE", 3, (1, 1), 242), collapses=0.2), options.trials)
    results = {"cases": rows, "power": powers, "where_runs_collapse": collapsing}
    show(results | {"worst_by_group": worst, "worst": _worst(rows)}, options)


if __name__ == "__main__":
    main()
