"""A whole study's statistics, apart from the table `contrasts`. They are stored, and the report renders them."""

from dataclasses import dataclass

from meetmix_assets.decision.baseline import against_baseline
from meetmix_assets.decision.decide import decide, decide_study
from meetmix_assets.decision.goal import goal_for
from meetmix_assets.decision.ranking import ComparisonContext
from meetmix_assets.decision.recipes import recipe_named, recipes_of
from meetmix_assets.decision.result import BaselineResult, Decision
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.intervals import Estimate, estimate
from meetmix_assets.study import Study, systems_of
from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.metrics import FACT_METRICS

SCREENING_METRICS = ("rougeLsum", "bertscore_f1")


@dataclass(frozen=True)
class Analysis:
    decision: Decision
    metrics: list[str]
    """The trusted metrics that the answers speak of, the deciding one first. Of ROUGE, they give only one kind."""
    baseline: dict[str, BaselineResult | None]
    """For each of those metrics."""
    screen: Decision | None
    """Which zero-shot model is best, by its macro BERTScore as in the paper, or else by ROUGE-Lsum."""
    recipe_scores: dict[str, dict[str, list[Estimate]]]
    """Each scored recipe's means over its seeds, by main metric and then by the recipe's name."""
    partial: dict[str, list[str]]
    """The names of the recipes that are partial, and the keys of their systems, by metric."""


def analyse_study(study: Study, board: Scoreboard) -> Analysis:
    decision, recipes = decide_study(study, board), recipes_of(systems_of(study).values())
    metrics = [m for m in dict.fromkeys([decision.metric, *board.main_metrics, *FACT_METRICS]) if m in decision.metrics]
    untrained, screen = [recipe for recipe in recipes if recipe.is_zero_shot], None
    if screening := [metric for metric in SCREENING_METRICS if metric in board.scores]:
        screen = decide(board, untrained, goal_for(board, DecisionSettings(metric=screening[-1])))
    contexts = {m: ComparisonContext(board, decision.goal.on(board.metrics[m])) for m in board.scores}
    in_use = recipe_named(study.baseline, recipes) if study.baseline else None
    baseline = {
        metric: decision.baseline
        if metric == decision.metric or not in_use
        else against_baseline(contexts[metric], recipes, in_use)
        for metric in metrics
    }
    partial = {
        metric: sorted({name for r in context.partial_among(recipes) for name in (r.name(), *r.systems.values())})
        for metric, context in contexts.items()
    }
    recipe_scores = {
        metric: {
            recipe.name(): estimate(board.panel, board.pooled(metric, systems), board.draws_for(systems))
            for recipe in recipes
            if (systems := recipe.systems_in(board.scores[metric]))
        }
        for metric in board.main_metrics
    }
    return Analysis(decision, metrics, baseline, screen, recipe_scores, partial)
