"""Scores against the budget: by scheme (the paper's Figure 2), and pruned against unpruned (its Figure 3)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from meetmix_assets.core.text import Text, some_named
from meetmix_assets.decision.recipes import Recipe, zero_shot_base
from meetmix_assets.decision.statistics.intervals import Estimate
from meetmix_assets.report.blocks import Cell, Chart, ReportSection, ReportTable, number, span
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.plotting import (
    CONDITION_COLOURS,
    GREY,
    add_legend,
    marker,
    panels,
    scheme_colour,
    wrapped,
)
from meetmix_assets.study.budget import format_budget

Points = dict[tuple[Recipe, str], dict[str, Estimate]]
"""Estimates by recipe and metric, then by domain."""
Series = dict[str, dict[int, Recipe]]
"""The recipes of a chart, by the label of their line and then by budget."""

_DODGE = 0.12
_FIRST = {"balanced": 0, "natural": 1, "pruned": 0, "unpruned": 1}


def curve_sections(evidence: Evidence) -> list[ReportSection]:
    points = _points(evidence)
    # A partial recipe's mean is over other meetings, so it cannot share a chart with the others'.
    drawn = {(recipe, m): found for (recipe, m), found in points.items() if not evidence.is_partial(m, recipe.name())}
    budgets = [*_charts(evidence, drawn, "budget", "scheme", fewest_lines=1)]
    tables = [_table(evidence, points, metric) for metric in evidence.board.main_metrics if budgets]
    return [
        ReportSection("budgets", "Scores by budget", [*budgets, *tables]),
        ReportSection("pruning", "Pruned against unpruned", [*_charts(evidence, drawn, "pruning", "condition", 2)]),
    ]


def _points(evidence: Evidence) -> Points:
    return {
        (recipe, metric): {point.domain: point for point in by_name[recipe.name()]}
        for metric, by_name in evidence.analysis.recipe_scores.items()
        for recipe in evidence.recipes
        if recipe.name() in by_name
    }


def _charts(evidence: Evidence, points: Points, name: str, axis: str, fewest_lines: int) -> Iterator[Chart]:
    groups: dict[Recipe, Series] = defaultdict(lambda: defaultdict(dict))
    for recipe in evidence.recipes:
        if recipe.is_trained and recipe.budget_tokens:
            shared = replace(recipe, budget_tokens=None, **{axis: ""})  # type: ignore[arg-type]
            groups[shared][getattr(recipe, axis) or "not stated"][recipe.budget_tokens] = recipe
    for shared, series in groups.items():
        recipes = [recipe for line in series.values() for recipe in line.values()]
        if len(series) >= fewest_lines and any((recipe, "rougeLsum") in points for recipe in recipes):
            ordered = dict(sorted(series.items(), key=lambda line: _FIRST.get(line[0], 2)))
            yield _chart(evidence, points, f"{name}_{shared.name()}", shared, ordered)


def _chart(evidence: Evidence, points: Points, name: str, shared: Recipe, series: Series) -> Chart:
    budgets = sorted({budget for line in series.values() for budget in line})
    base, domains = zero_shot_base(shared, evidence.recipes), evidence.columns[:-1]
    figure, bands = panels(len(evidence.board.main_metrics), len(domains), most_across=3, size=(2.05, 1.9))
    ticks, schemes = (
        list(map(format_budget, budgets)),
        [recipe.scheme for recipe in evidence.recipes if recipe.is_trained],
    )
    shades = [
        scheme_colour(label, schemes) if label in schemes and not shared.scheme else CONDITION_COLOURS.get(label, GREY)
        for label in series
    ]
    for metric, band in zip(evidence.board.main_metrics, bands, strict=True):
        band[0].set_ylabel(wrapped(evidence.board.metrics[metric].label, 20))
        for axes, domain, title in zip(band, domains, evidence.column_titles, strict=False):
            axes.set(title=wrapped(title, 22), xlim=(-0.5, len(budgets) - 0.5))
            axes.set_xticks(range(len(budgets)), ticks, fontsize=8, rotation=90 if len(" ".join(ticks)) > 18 else 0)
            untrained = points[base, metric][domain].score if base and (base, metric) in points else None
            if untrained is not None:
                axes.axhline(untrained, color=GREY, linestyle="--", linewidth=1)
            for position, line in enumerate(series.values()):
                shift = _DODGE * (position - (len(series) - 1) / 2)
                places = {budgets.index(budget) + shift: line[budget] for budget in sorted(line)}
                _draw_line(axes, evidence, points, places, metric, domain, (shades[position], marker(position)))
    figure.supxlabel("training tokens", fontsize=9)

    handles = [Line2D([], [], color=shades[n], marker=marker(n), label=label) for n, label in enumerate(series)]
    caption = (
        f"{shared.name().replace('_', ', ')}. Bars are 95% intervals. A filled point is a mean over seeds, "
        "and its interval allows for them too; a hollow point is one seed."
    )
    if unread := evidence.board.unread_domains:
        caption += f" ROUGE cannot read {', '.join(unread)}."
    if base and (base, "rougeLsum") in points:
        handles.append(Line2D([], [], color=GREY, linestyle="--", label="zero-shot"))
    elif not (base and evidence.is_partial("rougeLsum", base.name())):
        caption += " Zero-shot is not scored."
    recipes = [recipe for line in series.values() for recipe in line.values()]
    names = [recipe.name() for recipe in (*recipes, base) if recipe]
    if partial := [n for n in names if any(evidence.is_partial(metric, n) for metric in evidence.board.main_metrics)]:
        caption = Text(caption, " Not shown where partial: ", some_named(partial), ".")
    if any(len(recipe.systems_in(evidence.board.scores["rougeLsum"])) < len(recipe.systems) for recipe in recipes):
        handles.append(Line2D([], [], color=GREY, marker="x", linestyle="", label="a run is missing"))
    add_legend(figure, handles)
    return Chart(name, caption, figure)


def _draw_line(
    axes: Axes,
    evidence: Evidence,
    points: Points,
    places: dict[float, Recipe],
    metric: str,
    domain: str,
    style: tuple[str, str],
) -> None:
    shade, symbol = style
    found = {x: points.get((recipe, metric), {}).get(domain) for x, recipe in places.items()}
    # NaN breaks the line, which would otherwise run through a missing budget as if it were measured.
    line = np.array([point.score if point else None for point in found.values()], dtype=float)
    axes.plot(list(found), line, color=shade, linewidth=1.2)
    for x, recipe in places.items():
        seeds = len(recipe.systems_in(evidence.board.scores[metric]))
        if seeds < len(recipe.systems) and evidence.can_have(metric, recipe.systems.values()):
            axes.plot(x, 0.03, "x", color=shade, transform=axes.get_xaxis_transform())
        point = found[x]
        if point and point.score is not None:
            if point.ci_low is not None and point.ci_high is not None:
                axes.plot([x, x], [point.ci_low, point.ci_high], color=shade, linewidth=1)
            fill = shade if seeds > 1 else "white"
            axes.plot(x, point.score, symbol, color=shade, markerfacecolor=fill, markersize=4.5)


def _table(evidence: Evidence, points: Points, metric: str) -> ReportTable:
    rows, data = [], []
    for recipe in (recipe for recipe in evidence.recipes if evidence.can_have(metric, recipe.systems.values())):
        seeds, name = recipe.systems_in(evidence.board.scores[metric]), recipe.name()
        counted = f"{len(seeds)} of {len(recipe.systems)}" if recipe.is_trained else ""
        if not recipe.is_trained:
            name = seeds[0] if len(seeds) == 1 else name
        found = [points[recipe, metric][domain] for domain in evidence.columns] if seeds else []
        cells = [Cell(number(point.score), span(point.ci_low, point.ci_high)) for point in found]
        rows.append(
            [
                Cell(evidence.label(name, metric)),
                Cell(counted),
                *(cells or [Cell("missing", style="faint")] * len(evidence.columns)),
            ]
        )
        about = {"recipe": name, "seeds": len(seeds), "seeds_planned": len(recipe.systems), "metric": metric}
        about["is_partial"] = evidence.is_partial(metric, name)
        data += [about | asdict(point) for point in found]
    return ReportTable(
        f"recipes_{metric}",
        f"{evidence.board.metrics[metric].label}: each recipe's mean over its scored seeds, "
        "with an interval over seeds and meetings.",
        ["recipe", "seeds", *evidence.column_titles],
        [rows],
        pl.DataFrame(data, infer_schema_length=None),
        label_columns=2,
        folded_as=f"{evidence.board.metrics[metric].label} of each recipe",
    )
