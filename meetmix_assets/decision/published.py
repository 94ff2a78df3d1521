"""Advice based on the scores that Sood, Gardiner and Condell published, so that no study has to be run."""

from functools import cache

import polars as pl

from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.decision.goal import Goal, Options, goal_of
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.decision.result import NONE_MEETS_FLOORS, POINT_ESTIMATE, Candidate, Decision, cost_of
from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.metrics import BUILT_IN_METRICS

TEST_SIZES = {"ami": 20, "icsi": 6, "elitr": 38, "epm": 242, "mb": 862}
TABLE_OF_SEEDS = 25

_NOTE = (
    "These are point estimates from the tables of Sood, Gardiner and Condell (arXiv:2608.15935), on their corpora and "
    "at seed 42 (the example scheme: the mean of three seeds). Nothing is resampled, and their Table 25 shows seeds "
    "moving a domain's score by up to 0.09, so a small gap means nothing."
)


@cache
def published_table() -> pl.DataFrame:
    return pl.read_csv(BUNDLED / "data" / "published_scores.csv", infer_schema_length=None, glob=False)


def published_scores() -> pl.DataFrame:
    """Table 25 has means over three seeds for only some recipes. It is left out, so that all are ranked alike."""
    return published_table().filter(pl.col("table") != TABLE_OF_SEEDS)


def published_decision(options: Options) -> Decision:
    if options.require or options.margin is not None:
        raise MeetMixError("--require and --margin need a study's own scores, so leave them out with --published.")
    goal, scores = goal_of(DecisionSettings(), options, TEST_SIZES, BUILT_IN_METRICS), published_scores()
    metrics = scores["metric"].unique(maintain_order=True).to_list()
    if goal.metric.name not in metrics:
        raise MeetMixError(f"--metric: the paper has no {goal.metric.name} scores. Choose from: {', '.join(metrics)}.")

    axes = ("model", "scheme", "budget_tokens", "condition")
    ranking = [
        _candidate(
            Recipe(model, scheme, budget, condition, is_external=False), dict(rows["domain", "score"].rows()), goal
        )
        for (model, scheme, budget, condition), rows in scores.filter(metric=goal.metric.name).group_by(
            axes, maintain_order=True
        )
    ]
    ranking.sort(key=lambda candidate: (not candidate.meets_floors, -candidate.score, cost_of(candidate)))
    first = ranking[0]
    headline = f"Best, by the paper's point estimates: {first.name}. It scores {first.score:.4f}."
    return Decision(
        goal=goal,
        metrics=metrics,
        domains=[domain for domain, weight in goal.weights.items() if weight],
        meetings=first.meetings,
        ranking=ranking,
        leader=first if first.meets_floors else None,
        verdict=POINT_ESTIMATE if first.meets_floors else NONE_MEETS_FLOORS,
        headline=headline if first.meets_floors else "No system meets the floors.",
        cautions=[_NOTE],
    )


def _candidate(recipe: Recipe, scores: dict[str, float], goal: Goal) -> Candidate:
    return Candidate(
        name=recipe.name(),
        model=recipe.model,
        scheme=recipe.scheme,
        budget_tokens=recipe.budget_tokens,
        condition=recipe.condition,
        systems=[],
        score=sum(weight * scores[domain] for domain, weight in goal.weights.items()),
        by_domain={domain: scores[domain] for domain in goal.weights},
        meets_floors=all(scores[domain] >= floor for domain, floor in goal.floors.items()),
        meetings=sum(TEST_SIZES[domain] for domain, weight in goal.weights.items() if weight),
    )
