"""Scores made to order."""

from dataclasses import replace

import numpy as np
import polars as pl

from meetmix_assets.decision.contrasts import contrast_rows
from meetmix_assets.decision.decide import decide
from meetmix_assets.decision.goal import Options, goal_for
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipe_named, recipes_of
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.study import System
from meetmix_assets.study.budget import parse_budget
from meetmix_assets.study.decision import DecisionSettings


def system(key):
    """From a key such as m_zero-shot or m_balanced_2M_s1."""
    model, scheme, *rest = key.split("_")
    return System(key, model, scheme, *((parse_budget(rest[0]), "pruned", int(rest[1][1:])) if rest else ()))


def board_of(scores, groups=None, test="welch", other_metrics=None, **fields):
    """`scores` is ROUGE-Lsum by system, then by domain. `other_metrics` holds more of the same, by metric."""
    frames = [
        pl.DataFrame(
            {"system": key, "metric": metric, "domain": domain, "meeting_id": f"{n:04}", "score": float(score)}
            for domain, own in by_domain.items()
            for n, score in enumerate(np.asarray(own, dtype=float))
        ).with_columns(caveat=pl.lit(None, pl.String))
        for metric, by_system in ({"rougeLsum": scores} | (other_metrics or {})).items()
        for key, by_domain in by_system.items()
    ]
    return replace(Scoreboard.of(frames, groups or {}), test=test, **fields)


def decision_on(
    scores, weights="", floors="", require="", margin=None, metric=None, unscored=(), baseline=None, **fields
):
    board = board_of(scores, **fields)
    goal = goal_for(
        board, DecisionSettings(), Options(metric, [weights], list(filter(None, [floors])), [require], margin)
    )
    recipes = recipes_of(map(system, [*scores, *unscored]))
    return decide(board, recipes, goal, baseline and recipe_named(baseline, recipes))


def contrasts(scores, question="rq1", unscored=(), **options):
    """The question's rows, by arm_a and domain."""
    comparisons = comparisons_of(recipes_of(map(system, [*scores, *unscored])), {})
    rows = contrast_rows(board_of(scores, **options), comparisons)
    return {(row["arm_a"], row["domain"]): row for row in rows if row["question"] == question}


def between(a, b, **options):
    """The rows of two systems that were not trained, and so need no seeds, by domain."""
    rows = contrasts({"b_zero-shot": b, "a_zero-shot": a}, "models", **options)
    return {domain: row for (_, domain), row in rows.items()}
