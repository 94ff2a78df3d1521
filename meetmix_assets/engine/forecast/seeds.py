"""What automatic seeds are likely to add to a study, and which of its contrasts are too small to be found."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.decision.contrasts import headline_of
from meetmix_assets.decision.gaps import UNDECIDED
from meetmix_assets.decision.goal import Options, goal_of
from meetmix_assets.decision.published import TABLE_OF_SEEDS, TEST_SIZES, published_table
from meetmix_assets.decision.questions import Arm, Comparison
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.statistics.detectable import Design, detectable_gap
from meetmix_assets.decision.statistics.panel import Floats, Panel
from meetmix_assets.decision.stopping import InterimAnalysis, question_statuses
from meetmix_assets.engine.forecast.detectability import planned_panel, variances_for
from meetmix_assets.engine.forecast.sizes import Sizes
from meetmix_assets.study import Study
from meetmix_assets.study.grid import automatic_systems
from meetmix_assets.study.models import PAPER_MODELS
from meetmix_assets.study.stopping import FIRST_SEEDS

EXPECTED_SEEDS = "a question that is open, or not scored yet, takes half of the seeds that it has left"


def with_expected_seeds(workspace: Workspace, look: InterimAnalysis) -> Workspace:
    expected = set(workspace.systems)
    for status in question_statuses(workspace.study, look, frozenset(expected)):
        if status.state in ("open", "unscored"):
            seeds = math.ceil((max(status.seeds, FIRST_SEEDS) + workspace.study.stopping.max_seeds) / 2)
            arms = zip((status.comparison.a, status.comparison.b), status.comparison.planned_runs, strict=True)
            expected |= {system for arm, runs in arms for run in runs[:seeds] for system in arm.systems(run)}
    return workspace.with_added(expected)


def with_most_seeds(workspace: Workspace, look: InterimAnalysis) -> Workspace:
    """A recipe that is in no question gets no more seeds."""
    asked = question_statuses(workspace.study, look, frozenset(workspace.systems))
    return workspace.with_added({*workspace.systems, *(s for status in asked for s in status.comparison.systems)})


@dataclass(frozen=True)
class SmallContrast:
    """A contrast whose gap, at the decision's weights, is smaller than its design is likely to find."""

    comparison: Comparison
    gap: float
    source: str
    """`measured` or `published`."""
    detectable: float
    systems: list[str]
    """The adapters that it needs, of those that are planned now."""


def small_contrasts(workspace: Workspace, sizes: Sizes, look: InterimAnalysis) -> Iterator[SmallContrast]:
    study, board = workspace.study, look.board
    panel = board.panel if board.scores else planned_panel(workspace, sizes)
    if not panel.domains:
        return
    goal = goal_of(study.decision, Options(), panel.meetings_by_domain, board.metrics)
    found = variances_for(board, recipes_of(workspace.systems.values()), goal.metric.name, panel)
    if found is None:
        return
    (meetings, series), automatic = panel.sizes(), set(automatic_systems(study))
    weights = goal.weights_over(meetings)
    for comparison in look.comparisons:
        if not (comparison.a.recipe.is_trained and comparison.b.recipe.is_trained) or comparison.has_free_arms:
            continue
        gap, source = _measured(look, comparison, goal.metric.name, weights), "measured"
        if gap is None:
            gap, source = _published(study, comparison, goal.metric.name, panel, weights), "published"
        # One seed finds nothing at all, so ask whether a second would.
        seeds = max(FIRST_SEEDS, min(map(len, comparison.planned_runs)))
        least = detectable_gap(found[0], Design(meetings, series, seeds, 2, board.test), weights)
        can_show_equivalence = goal.margin and least and goal.margin > least and automatic & set(comparison.systems)
        if gap is not None and least is not None and abs(gap) < least and not can_show_equivalence:
            planned = [key for key in comparison.systems if key in workspace.systems]
            yield SmallContrast(comparison, gap, source, least, planned)


def _measured(look: InterimAnalysis, comparison: Comparison, metric: str, weights: Floats) -> float | None:
    """A gap that already has its verdict is large enough, whatever its size."""
    if (contrast := headline_of(look.board, comparison, metric)) is None:
        return None
    gap = contrast.pairing(look.board, metric).weighted("", weights)
    return gap.difference if gap.verdict in UNDECIDED else math.inf


def _published(study: Study, comparison: Comparison, metric: str, panel: Panel, weights: Floats) -> float | None:
    if set(study.training_domains) != TEST_SIZES.keys() or not TEST_SIZES.keys() >= set(panel.names):
        return None
    a, b = (_published_scores(study, arm, metric, panel) for arm in (comparison.a, comparison.b))
    return None if a is None or b is None else float((a - b) @ weights)


def _published_scores(study: Study, arm: Arm, metric: str, panel: Panel) -> Floats | None:
    names, rows = {model.id: name for name, model in PAPER_MODELS.items()}, []
    for recipe in arm.recipes:
        model = None if recipe.is_external else names.get(study.models[recipe.model].id)
        scores = published_table().filter(
            pl.col("table") != TABLE_OF_SEEDS,
            pl.col("budget_tokens").eq_missing(recipe.budget_tokens),
            metric=metric,
            model=model or "",
            scheme=recipe.scheme,
            condition=recipe.condition or "",
        )
        if scores.is_empty():
            return None
        by_domain = dict(scores["domain", "score"].rows())
        rows.append([by_domain[domain] for domain in panel.names])
    return np.asarray(np.mean(rows, axis=0))
