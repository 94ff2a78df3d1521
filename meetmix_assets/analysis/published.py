"""Advice based on the scores that Sood, Gardiner and Condell published, so that no study has to be run."""

import numpy as np
import polars as pl

from meetmix_assets.analysis.advice import NONE_MEETS_FLOORS, POINT_ESTIMATE, Advice, candidate_of, ranked
from meetmix_assets.analysis.deployment import Deployment
from meetmix_assets.analysis.recipes import Recipe
from meetmix_assets.core.bundled import BUNDLED

TEST_SIZES = {"ami": 20, "icsi": 6, "elitr": 38, "epm": 242, "mb": 862}

_NOTE = (
    "These are point estimates from the tables of Sood, Gardiner and Condell (arXiv:2608.15935), on their corpora and "
    "at seed 42 (the example scheme: the mean of three seeds). Nothing is resampled, and their Table 25 shows seeds "
    "moving a domain's score by up to 0.09, so a small gap means nothing."
)
# Table 25 has means over three seeds for only some recipes. It is left out so that all recipes are ranked alike.
_TABLE_OF_SEEDS = 25


def published_scores() -> pl.DataFrame:
    scores = pl.read_csv(BUNDLED / "data" / "published_scores.csv", infer_schema_length=None, glob=False)
    return scores.filter(pl.col("table") != _TABLE_OF_SEEDS)


def published_advice(metric: str, deployment: Deployment) -> Advice:
    candidates = []
    axes = ("model", "scheme", "budget_tokens", "condition")
    for (model, scheme, budget, condition), rows in (
        published_scores().filter(metric=metric).group_by(axes, maintain_order=True)
    ):
        recipe = Recipe(model, scheme, budget, condition, is_external=False)
        scores = dict(rows["domain", "score"].rows())
        means = np.array([scores[domain] for domain in deployment.weights])
        candidates.append(candidate_of(recipe.name(), recipe, [], means, deployment))
    ranking = ranked(candidates)
    return Advice(
        metric, deployment, ranking, POINT_ESTIMATE if ranking[0].meets_floors else NONE_MEETS_FLOORS, notes=[_NOTE]
    )
