"""Comparing any two systems or recipes on the study's current scores."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from meetmix_assets.analysis.contrasts import contrast_rows, contrasts_of
from meetmix_assets.analysis.questions import CHOSEN_PAIR, Arm, Comparison
from meetmix_assets.analysis.recipes import recipe_named, recipes_of
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.assets.answers.comparing import scoreboard
from meetmix_assets.assets.validation.probing import judge_cautions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.evaluation.entailment_judge import ENTAILMENT_CAUTION
from meetmix_assets.evaluation.judge import DIMENSIONS
from meetmix_assets.runner.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study.grid import WHOLE_STUDY

_COLUMNS = (
    *("metric", "domain", "arm_a", "arm_b", "seeds", "n", "score_a", "score_b", "difference", "ci_low", "ci_high"),
    *("p_value", "p_adjusted", "verdict", "limited_by", "lower_is_better"),
)


@dataclass(frozen=True)
class PairComparison:
    a: str
    b: str
    contrasts: pl.DataFrame
    """One row for each metric and domain. The columns mean the same as in the table `contrasts`."""
    meetings: pl.DataFrame
    """Both arms' scores on each metric and meeting, as means over their seeds. A metric's largest gaps come first."""
    notes: list[str]


def compare_systems(workspace: Workspace, a: str, b: str) -> PairComparison:
    recipes, planner = recipes_of(workspace.systems.values()), Planner(workspace)
    first, second = recipe_named(a, recipes), recipe_named(b, recipes)
    if shared := [key for key in first.systems.values() if key in second.systems.values()]:
        raise MeetMixError(f"Both sides include {some_of(shared)}. Name two different systems or recipes.")
    comparison = Comparison(CHOSEN_PAIR, Arm((first,)), Arm((second,)), base=None)
    board = scoreboard(planner.job(Partition("contrasts", WHOLE_STUDY)))
    contrasts = TABLES["contrasts"].frame(row for row in contrast_rows(board, [comparison]) if row["headline"])
    metrics = contrasts["metric"].unique(maintain_order=True).to_list()
    scored = board.scores.get(metrics[0] if metrics else "rougeLsum", {})
    unscored = [system for system in comparison.systems if system not in scored]
    if contrasts.is_empty():
        raise MeetMixError(
            f"There are no current scores for {some_of(unscored)}. Build them with `meetmix run`; `meetmix plan` says "
            "what is missing or outdated."
        )

    notes = [f"Left out, as not scored or outdated: {some_of(unscored)}."] * bool(unscored)
    notes += [
        f"{board.metrics[metric].title} is left out, because the two models have different tokenizers."
        for metric in board.scores
        if not board.can_compare(metric, comparison.systems)
    ]
    if lacking := int(np.isnan([scored[s] for s in comparison.systems if s in scored]).any(axis=0).sum()):
        notes.append(
            f"{lacking} of the {len(board.panel.meetings)} test meetings lack a score, and count for neither side."
        )
    if any(recipe.is_trained and len(set(recipe.systems.values()) - set(unscored)) == 1 for recipe in (first, second)):
        notes.append("For a side with one seed, the verdict is about that adapter, which may have been lucky or not.")
    if any(metric in DIMENSIONS for metric in metrics):
        unreliable, unprobed = judge_cautions(workspace, planner)
        notes += [f"{board.metrics[metric].title} is UNRELIABLE: {why}." for metric, why in unreliable.items()]
        notes += [unprobed or "", ENTAILMENT_CAUTION * workspace.study.judges_by_entailment]
    return PairComparison(
        comparison.a.name(comparison.a.runs),
        comparison.b.name(comparison.b.runs),
        contrasts.select(_COLUMNS),
        pl.concat(_by_meeting(board, comparison, metric) for metric in metrics),
        list(filter(None, [*notes, workspace.study.notice])),
    )


def _by_meeting(board: Scoreboard, comparison: Comparison, metric: str) -> pl.DataFrame:
    scores = board.scores[metric]
    a, b = (np.mean(by_seed, axis=0) for by_seed in contrasts_of(comparison, scores)[-1].arms(scores))
    meetings = pl.DataFrame(board.panel.meetings, ["domain", "meeting_id"], orient="row")
    gaps = meetings.select(pl.lit(metric).alias("metric"), pl.all(), score_a=a, score_b=b, difference=a - b)
    return gaps.drop_nans("difference").sort(pl.col("difference").abs(), descending=True, maintain_order=True)
