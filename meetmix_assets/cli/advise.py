"""`meetmix advise`: the advice, in words and tables or as JSON."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meetmix_assets.cli.common.console import print_table
from meetmix_assets.cli.common.options import StudyOption, open_workspace
from meetmix_assets.core.progress import printable
from meetmix_assets.core.wording import counted, duration

if TYPE_CHECKING:
    from meetmix_assets.api.advise import Advice


_ROWS_SHOWN = 8


def advise_command(
    study: StudyOption = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(metavar="ami=3,epm=1", help="Domain weights (0 if left out), macro (the default) or micro."),
    ] = None,
    floors: Annotated[
        list[str] | None, typer.Option("--floor", metavar="icsi=0.4", help="The worst score that a domain may have.")
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="M", help="Rank by this. By default, ROUGE-Lsum.")] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="faithfulness=0.8", help="The worst weighted score on another metric.")
    ] = None,
    margin: Annotated[float | None, typer.Option(metavar="0.02", help="A smaller gap does not matter.")] = None,
    published: Annotated[bool, typer.Option("--published", help="Use the paper's scores. Needs no run.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Name the best system for your deployment, how sure that is, and what it costs each domain.

    An option overrides the same setting in the study file's decision section.
    """
    from meetmix_assets.api.advise import advice_from_paper, advice_from_study
    from meetmix_assets.decision.goal import Options

    options = Options(metric, weights or (), floors or (), require or (), margin)
    advice = advice_from_paper(options) if published else advice_from_study(open_workspace(study), options)
    (print_advice_as_json if as_json else print_advice)(advice)


def print_advice_as_json(advice: "Advice") -> None:
    goal = advice.goal
    fields = {
        "metric": advice.metric,
        "lower_is_better": advice.lower_is_better,
        "weights": goal.weights,
        "floors": goal.floors,
        "require": goal.require,
        "margin": goal.margin,
        "verdict": advice.verdict,
        "headline": advice.headline,
        "unreliable": advice.unreliable,
        "best": asdict(advice.leader) if advice.leader else None,
        "cheapest": asdict(advice.cheapest) if advice.cheapest else None,
        "domains": _domain_rows(advice),
        "limited_by": advice.limited_by,
        "reason": advice.reason,
        "to_settle": asdict(advice.to_settle) if advice.to_settle else None,
        "ranking": list(map(asdict, advice.ranking)),
        "notes": advice.notes,
    }
    print(json.dumps(fields, indent=2))


def print_advice(advice: "Advice") -> None:
    print(printable(" ".join(filter(None, [advice.summary, advice.on_cost]))), end="\n\n")
    if advice.ranking:
        _print_ranking(advice)
        rows = _domain_rows(advice)
        by_column = {name.replace("_", " "): [row[name] for row in rows] for name in rows[0]}
        _print_columns(by_column, f"What {advice.ranking[0].name} costs each domain")
        _print_costs(advice)
    for line in (*_what_would_settle(advice), *advice.notes):
        print(printable(line))


def _print_ranking(advice: "Advice") -> None:
    shown = advice.ranking[:_ROWS_SHOWN]
    if advice.zero_shot and advice.zero_shot not in shown:
        shown.append(advice.zero_shot)
    columns: dict[str, list[Any]] = {
        "system": [candidate.name for candidate in shown],
        "seeds": [len(candidate.systems) if candidate.condition and candidate.systems else None for candidate in shown],
        "score": [candidate.score for candidate in shown],
        "95% interval": [None if c.ci_low is None else f"{c.ci_low:.4f} to {c.ci_high:.4f}" for c in shown],
        "first minus it": [candidate.gap.difference if candidate.gap else None for candidate in shown],
        "p against the first": [candidate.p_value for candidate in shown],
    }
    if any(candidate.meetings < advice.meetings for candidate in shown):
        columns["meetings"] = [candidate.meetings for candidate in shown]
    if advice.goal.floors or advice.goal.require:
        columns["floors"] = ["met" if candidate.meets_floors else "not met" for candidate in shown]
    _print_columns(columns, f"Weighted {advice.goal.metric.label}: {len(shown)} of {len(advice.ranking)} systems")


def _print_costs(advice: "Advice") -> None:
    if rows := [(c.name, c.cost.price, c.cost.time, c.cost.basis) for c in advice.ranking[:_ROWS_SHOWN] if c.cost]:
        print_table(("system", "price", "time", "basis"), rows, "A thousand meetings")
        print()


def _what_would_settle(advice: "Advice") -> list[str]:
    from meetmix_assets.decision.statistics.detectable import MEETING_FACTORS, MOST_SEEDS

    if (found := advice.to_settle) is None:
        return []
    start = f"Its gap to {found.rival} is {found.gap:.4f}"
    if found.detectable_gap is not None:
        start += f", and the study is likely to find a gap of {found.detectable_gap:.4f} or more"
    if not found.remedies:
        return [
            f"{start}. No affordable study would settle it: not even {MOST_SEEDS} seeds with {MEETING_FACTORS[-1]} "
            "times the test meetings. Choose on other grounds, such as cost.",
            *found.notes,
        ]
    lines = [f"{start}. If the true gap is that large, this would probably settle it:"]
    for position, remedy in enumerate(found.remedies):
        needed = []
        if remedy.more_seeds:
            needed.append(f"{counted(remedy.more_seeds, 'more seed')} of each trained recipe of the two")
        if remedy.more_meetings:
            times = f"{remedy.meetings_times:g} times as many in each domain"
            needed.append(f"{remedy.more_meetings:,} more test meetings ({times})")
        cost = "" if remedy.hours is None else f", which takes about {duration(remedy.hours)}"
        lines.append(f"  {'or ' if position else ''}{' and '.join(needed)}{cost}")
    return [*lines, *found.notes]


def _domain_rows(advice: "Advice") -> list[dict[str, Any]]:
    """Return one row for each domain. `cost` is how far the top-ranked system is behind that domain's best system."""
    if not advice.ranking:
        return []
    first, base, rows = advice.ranking[0], advice.zero_shot, []
    for domain, weight in advice.goal.weights.items():
        best = advice.best_in(domain)
        score, top = first.by_domain[domain], best.by_domain[domain] if best else None
        rows.append(
            {
                "domain": domain,
                "weight": weight,
                "floor": advice.goal.floors.get(domain),
                "score": score,
                "zero_shot": base.by_domain[domain] if base else None,
                "cost": None if score is None or top is None else abs(top - score),
                "best_there": best.name if best else None,
            }
        )
    return rows


def _print_columns(columns: dict[str, list[Any]], title: str) -> None:
    filled = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    rows = [["" if cell is None else cell for cell in row] for row in zip(*filled.values(), strict=True)]
    print_table(list(filled), rows, title)
    print()
