"""Scores made to order."""

from dataclasses import replace

import numpy as np
import polars as pl

from meetmix_assets.analysis.contrasts import contrast_rows
from meetmix_assets.analysis.questions import comparisons_of
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.study import System
from meetmix_assets.study.budget import parse_budget


def system(key):
    """From a key such as m_zero-shot or m_balanced_2M_s1."""
    model, scheme, *rest = key.split("_")
    return System(key, model, scheme, *((parse_budget(rest[0]), "pruned", int(rest[1][1:])) if rest else ()))


def board_of(scores, groups=None, resamples=2000, test="welch"):
    """`scores` is by system, then by domain."""
    frames = [
        pl.DataFrame(
            {"system": key, "metric": "rougeLsum", "domain": domain, "meeting_id": f"{n:04}", "score": float(score)}
            for domain, own in by_domain.items()
            for n, score in enumerate(np.asarray(own, dtype=float))
        )
        for key, by_domain in scores.items()
    ]
    return replace(Scoreboard.of(frames, groups, resamples, seed=42), test=test)


def contrasts(scores, question="rq1", unscored=(), **options):
    """The question's rows, by arm_a and domain."""
    comparisons = comparisons_of(recipes_of(map(system, [*scores, *unscored])), {})
    rows = contrast_rows(board_of(scores, **options), comparisons)
    return {(row["arm_a"], row["domain"]): row for row in rows if row["question"] == question}
