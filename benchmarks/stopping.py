"""Run the real stopping code on simulated studies, whose truth is the paper's.

    python -m benchmarks.stopping

A recipe's true ROUGE-Lsum in each domain is its mean over seeds in Table 25, or else its score in Tables 19 to 22.
Its spread over seeds is Table 25's, or else that table's root mean square in the domain. The spread over meetings is
what Table 20's intervals imply. Half of that variance is taken to be the meeting's difficulty, which is the same for
every system, a fifth to belong to the recipe, and the rest to the run. Meetings are in the paper's series, with a
correlation of 0.2 within each. Training has ICSI's series too, so its truth is the mean over those three.
"""

from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from benchmarks.false_positives import PAPERS_SERIES
from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.contrasts import headline_of
from meetmix_assets.decision.gaps import HIGHER, LOWER
from meetmix_assets.decision.goal import goal_for, margins_of
from meetmix_assets.decision.published import TABLE_OF_SEEDS, TEST_SIZES, published_table
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.ranking import ComparisonContext, ranked
from meetmix_assets.decision.recipes import Recipe, recipes_of
from meetmix_assets.decision.rivals import compared_with_first, max_loss_of
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import Domain, Floats, Panel
from meetmix_assets.decision.stopping import InterimAnalysis, SeedChoice, choose_seeds, looks_of
from meetmix_assets.study import Study, System, load_study, systems_of
from meetmix_assets.study.grid import with_every_seed
from meetmix_assets.study.metrics import BUILT_IN_METRICS

METRIC = "rougeLsum"
MAIN_RESULT = {"ami": HIGHER, "icsi": HIGHER, "elitr": HIGHER, "mb": LOWER}
DOMAINS = sorted(TEST_SIZES)
EXAMPLE_TOKENS = 2_000_000
_OF_THE_RECIPE, _OF_THE_RUN = 0.2, 0.3
CORRELATION = 0.2
SEEN = ("icsi",)


def tokens_of(systems: list[System]) -> int:
    return sum(system.budget_tokens or EXAMPLE_TOKENS for system in systems if system.mixture)


def _by_domain(rows: pl.DataFrame, value: pl.Expr) -> Floats:
    found = dict(rows.group_by("domain").agg(value).rows())
    return np.array([found[domain] for domain in DOMAINS])


@cache
def meeting_variances() -> Floats:
    squared_error = ((pl.col("ci_high") - pl.col("ci_low")) / 2 / 1.96).pow(2).mean()
    sizes = np.array([TEST_SIZES[domain] for domain in DOMAINS])
    return np.asarray(sizes * _by_domain(published_table().filter(metric=METRIC, table=20), squared_error))


@cache
def truth_of(model: str, scheme: str, budget: int | None, condition: str | None) -> tuple[Floats, Floats]:
    """Return the recipe's true scores, and their variances over seeds."""
    scores = published_table().filter(metric=METRIC)
    own = scores.filter(
        pl.col("budget_tokens").eq_missing(budget),
        pl.col("condition").eq_missing(condition),
        model=model,
        scheme=scheme,
    )
    of_seeds = own.filter(table=TABLE_OF_SEEDS)
    spreads = of_seeds if len(of_seeds) else scores.filter(table=TABLE_OF_SEEDS)
    means = _by_domain(of_seeds if len(of_seeds) else own, pl.mean("score"))
    return means, _by_domain(spreads, pl.col("std").pow(2).mean())


@cache
def series_of() -> dict[tuple[str, str], str]:
    sizes = {domain: PAPERS_SERIES.get(domain, (1,) * size) for domain, size in TEST_SIZES.items()}
    return {
        (domain, f"{n:04}"): str(number)
        for domain in DOMAINS
        for n, number in enumerate(np.repeat(np.arange(len(sizes[domain])), sizes[domain]))
    }


@cache
def _domains_in_series() -> list[Domain]:
    return Panel.of(series_of(), series_of()).domains


@dataclass(frozen=True)
class Simulation:
    study: Study
    has_gaps: bool = True
    correlation: float = CORRELATION
    """With 0, the test counts meetings as independent too, as `resample_by = "meeting"` does."""
    true_loss: float = 0.0
    """Without the paper's gaps, how far all the other recipes are behind the first."""

    def panel(self) -> Panel:
        return Panel.of(series_of(), {m: s for m, s in series_of().items() if self.correlation and m[0] not in SEEN})

    def board(self, panel: Panel, seed: int) -> Scoreboard:
        """Draw the scores of every seed that the study may come to."""
        random, sizes, study = np.random.RandomState(seed), panel.sizes()[0], with_every_seed(self.study)
        variances, systems, scores = meeting_variances(), systems_of(study), {}
        domains, rho = _domains_in_series(), self.correlation
        # How much of a meeting's variance is left in its domain's mean.
        of_series = [(d.name not in SEEN) * np.mean(np.bincount(d.series_of)[d.series_of]) for d in domains]
        in_mean = (1 - rho + rho * np.array(of_series)) / sizes

        def per_meeting(share: float) -> Floats:
            shared = [random.standard_normal(len(d.series_of))[d.series_of] for d in domains]
            shared = [of - of.mean() * (d.name in SEEN) for of, d in zip(shared, domains, strict=True)]
            noise = np.sqrt(rho) * np.concatenate(shared) + np.sqrt(1 - rho) * random.standard_normal(sizes.sum())
            return np.asarray(noise * np.repeat(np.sqrt(share * variances), sizes))

        difficulty = per_meeting(1 - _OF_THE_RECIPE - _OF_THE_RUN)
        for n, recipe in enumerate(sorted(recipes_of(systems.values()), key=lambda recipe: not recipe.is_trained)):
            means, over_seeds = truth_of(recipe.model, recipe.scheme, recipe.budget_tokens, recipe.condition)
            luck = np.sqrt(np.maximum(over_seeds - _OF_THE_RUN * variances * in_mean, 0)) * recipe.is_trained
            truth = np.repeat(means, sizes) if self.has_gaps else 0.4 - self.true_loss * (n > 0)
            shared = difficulty + per_meeting(_OF_THE_RECIPE) + truth
            for key in recipe.systems.values():
                scores[key] = shared + per_meeting(_OF_THE_RUN) + np.repeat(random.normal(0, luck), sizes)
        margins = margins_of(study.decision, BUILT_IN_METRICS)
        return Scoreboard(panel, {METRIC: scores}, margins=margins, looks=looks_of(study))

    def run(self, count: int) -> dict[str, Any]:
        panel, systems = self.panel(), systems_of(with_every_seed(self.study))
        recipes = recipes_of(systems.values())
        comparisons = comparisons_of(recipes, dict.fromkeys(systems, EXAMPLE_TOKENS))
        main = next(c for c in comparisons if c.question == "rq1" and c.a.recipe.model == "mistral-7b")
        papers_tokens, outcomes = tokens_of(list(systems_of(load_study("paper")).values())), []
        for seed in range(count):
            board = self.board(panel, seed)
            choice: SeedChoice = choose_seeds(
                self.study,
                lambda chosen, b=board: InterimAnalysis(b.only(chosen), comparisons),  # type: ignore[misc]
            )
            board = board.only(choice.systems)
            contrast = headline_of(board, main, METRIC)
            assert contrast
            pairing = contrast.pairing(board, METRIC)
            verdicts = {gap.domain: gap.verdict for gap in pairing.by_domain()}
            outcomes.append(
                {
                    "main_result_found": MAIN_RESULT.items() <= verdicts.items(),
                    "some_domain_differs": not {HIGHER, LOWER}.isdisjoint(verdicts.values()),
                    "macro_differs": pairing.averages()[0].verdict in (HIGHER, LOWER),
                    "seeds_of_the_main_question": contrast.seeds,
                    "questions_settled": fmean([s.state == "settled" for s in choice.questions] or [0]),
                    "share_of_the_papers_tokens": tokens_of([systems[key] for key in choice.systems]) / papers_tokens,
                    "adapters": sum(bool(systems[key].mixture) for key in choice.systems),
                    **(self._loss(board, recipes) if self.true_loss else {}),
                }
            )
        return {name: round(fmean(outcome[name] for outcome in outcomes), 3) for name in outcomes[0]}

    def _loss(self, board: Scoreboard, recipes: list[Recipe]) -> dict[str, bool]:
        context = ComparisonContext(board, goal_for(board, self.study.decision))
        entries = compared_with_first(context, ranked(context, recipes))
        loss = max_loss_of(context, entries)
        assert loss is not None
        return {
            "loss_exceeded": entries[0].recipe != recipes[0] and self.true_loss > loss,
            "loss_within_margin": loss <= (context.goal.margin or 0),
        }


def main_question(study: Study, **changes: object) -> Study:
    return study.model_copy(update={"grid": [study.grid[0].model_copy(update=changes)]})


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--studies", type=int, default=600)
    options = parser.parse_args()
    study = load_study("paper-auto")
    alone = Simulation(main_question(study))
    cases = {
        "the main question": alone,
        "the main question, three fixed seeds": Simulation(main_question(study, seeds=[42, 2, 15])),
        "no true gap, asked by domain": replace(alone, has_gaps=False),
        "no true gap, asked of macro": Simulation(main_question(study, domains=[]), has_gaps=False),
        "the main question, independent meetings": replace(alone, correlation=0),
    }
    # The hardest case for `max_loss`: seeds stop as soon as it is within the margin, and the true loss is just beyond.
    to_choose = {"schemes": ["balanced", "natural"], "questions": [], "domains": []}
    for name, budgets in (("two", [8_000_000]), ("six", [2_000_000, 8_000_000, 32_000_000])):
        choice = Simulation(main_question(study, budgets=budgets, **to_choose), has_gaps=False, true_loss=0.031)
        cases[f"choosing among {name} recipes"] = choice
    results = {name: case.run(options.studies // (2 if case.true_loss else 1)) for name, case in cases.items()}
    show(results | {"all five questions": Simulation(study).run(options.studies // 5)}, options)


if __name__ == "__main__":
    main()
