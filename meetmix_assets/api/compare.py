"""Comparing any two systems or recipes on the study's current scores."""

from dataclasses import dataclass

import polars as pl

from meetmix_assets.assets.answers.comparing import scoreboard
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.decision.contrasts import Contrast, headline_of, rows_of
from meetmix_assets.decision.decide import decide, decide_study
from meetmix_assets.decision.questions import CHOSEN_PAIR, Arm, Comparison
from meetmix_assets.decision.recipes import recipe_named, recipes_of
from meetmix_assets.decision.result import Decision
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.engine.plan import Planner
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
    decision: Decision
    """Which of the two to use, by the study's [decision]."""
    study_decision: Decision
    """Which of all the study's systems to use."""
    notes: list[str]
    """The cautions on this pair, followed by the study's notice."""


def compare_systems(workspace: Workspace, a: str, b: str) -> PairComparison:
    recipes = recipes_of(workspace.systems.values())
    first, second = recipe_named(a, recipes), recipe_named(b, recipes)
    if shared := [key for key in first.systems.values() if key in second.systems.values()]:
        raise MeetMixError(f"Both sides include {some_of(shared)}. Name two different systems or recipes.")
    comparison = Comparison(CHOSEN_PAIR, Arm((first,)), Arm((second,)), base=None)
    board = scoreboard(Planner(workspace).job(Partition("contrasts", WHOLE_STUDY)))
    contrasts = {metric: found for metric in board.scores if (found := headline_of(board, comparison, metric))}
    if not contrasts:
        unscored = [system for system in comparison.systems if system not in board.scores.get("rougeLsum", {})]
        raise MeetMixError(
            f"There are no current scores for {some_of(unscored)}. Build them with `meetmix run`; `meetmix plan` says "
            "what is missing or outdated."
        )

    study_decision = decide_study(workspace.study, board)
    decision = decide(board, [first, second], study_decision.goal, is_about_recipes=True)
    rows = (row for metric, contrast in contrasts.items() for row in rows_of(board, contrast, metric))
    apart = [
        f"{board.metrics[metric].title} is left out, because the two models have different tokenizers."
        for metric in board.scores
        if not board.can_compare(metric, comparison.systems)
    ]
    return PairComparison(
        a=comparison.a.name(comparison.a.runs),
        b=comparison.b.name(comparison.b.runs),
        contrasts=TABLES["contrasts"].frame(rows).select(_COLUMNS),
        meetings=pl.concat(_by_meeting(board, contrast, metric) for metric, contrast in contrasts.items()),
        decision=decision,
        study_decision=study_decision,
        notes=list(filter(None, [*decision.cautions, *apart, workspace.study.notice])),
    )


def _by_meeting(board: Scoreboard, contrast: Contrast, metric: str) -> pl.DataFrame:
    pairing = contrast.pairing(board, metric)
    a, b = pairing.a.mean(axis=0), pairing.b.mean(axis=0)
    meetings = pl.DataFrame(board.panel.meetings, ["domain", "meeting_id"], orient="row")
    gaps = meetings.select(pl.lit(metric).alias("metric"), pl.all(), score_a=a, score_b=b, difference=a - b)
    return gaps.drop_nans("difference").sort(pl.col("difference").abs(), descending=True, maintain_order=True)
