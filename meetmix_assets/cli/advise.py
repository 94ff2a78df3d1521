"""`meetmix advise`: the advice, in words and tables or as JSON."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meetmix_assets.cli.common.console import print_table
from meetmix_assets.cli.common.options import AsJsonObject, StudyOption, open_workspace
from meetmix_assets.core.progress import printable

if TYPE_CHECKING:
    from meetmix_assets.api.advise import Advice
    from meetmix_assets.decision.result import Candidate


_ROWS_SHOWN = 8


def advise_command(
    study: StudyOption = None,
    weights: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ami=3,epm=1",
            help="How much each domain counts; one that you leave out counts nothing. Or macro (the default), for "
            "equal domains, or micro, for equal meetings.",
        ),
    ] = None,
    floors: Annotated[
        list[str] | None,
        typer.Option(
            "--floor",
            metavar="icsi=0.4",
            help="Rule out any system that scores worse than this in that domain. Can be repeated.",
        ),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="M", help="The metric that ranks the systems. By default, ROUGE-Lsum.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="faithfulness=0.8",
            help="Rule out any system whose weighted score on that metric is worse than this. Can be repeated.",
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(
            metavar="0.02",
            help="The largest gap in the metric that you do not care about. Systems that are shown to be closer are "
            "equivalent.",
        ),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Rank the paper's published scores, which needs no run.")
    ] = False,
    as_json: AsJsonObject = False,
) -> None:
    """Say which system to use, and how certain that is.

    It also shows how far that system is behind the best one in each domain. It trains nothing.

    An option overrides the same setting under [decision] in the study file.
    """
    from meetmix_assets.api.advise import advice_from_paper, advice_from_study
    from meetmix_assets.decision.goal import Options

    options = Options(metric, weights or (), floors or (), require or (), margin)
    advice = advice_from_paper(options) if published else advice_from_study(open_workspace(study), options)
    if as_json:
        print_advice_as_json(advice)
    else:
        print_advice(advice, study)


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
        "max_loss": advice.max_loss,
        "against_baseline": advice.on_baseline,
        "unreliable": advice.unreliable,
        "best": asdict(advice.leader) if advice.leader else None,
        "cheapest": asdict(advice.cheapest) if advice.cheapest else None,
        "domains": _domain_rows(advice),
        "limited_by": advice.limited_by,
        "reason": advice.reason,
        "to_settle": asdict(advice.to_settle) if advice.to_settle else None,
        "to_sharpen": advice.to_sharpen,
        "ranking": list(map(asdict, advice.ranking)),
        "notes": advice.notes,
    }
    print(json.dumps(fields, indent=2))


def print_advice(advice: "Advice", study: str | None) -> None:
    from meetmix_assets.report.choice import at_most, is_in_the_answer, most_to_lose
    from meetmix_assets.report.coverage import label_with_count

    print_lines([advice.summary, advice.on_cost, most_to_lose(advice)], study)
    print()
    if advice.ranking:
        kept = at_most(_ROWS_SHOWN, advice.ranking, lambda c: is_in_the_answer(advice, c) or c == advice.zero_shot)
        shown, rows = {label_with_count(advice, candidate): candidate for candidate in kept}, _domain_rows(advice)
        _print_ranking(advice, list(shown), kept)
        by_column = {name.replace("_", " "): [row[name] for row in rows] for name in rows[0]}
        labels = {candidate.name: label_with_count(advice, candidate) for candidate in advice.ranking}
        by_column["best there"] = [labels.get(name) for name in by_column["best there"]]
        _print_columns(by_column, f"What {labels[advice.ranking[0].name]} costs each domain")
        if costs := [(name, c.cost.price, c.cost.time, c.cost.basis) for name, c in shown.items() if c.cost]:
            print_table(("system", "price", "time", "basis"), costs, "A thousand meetings, for those systems")
            print()
    print_lines([advice.to_sharpen, *advice.notes], study)


def print_lines(lines: Iterable[str | None], study: str | None) -> None:
    """The commands that the lines suggest get the `--study` that this one was given."""
    from meetmix_assets.core.text import for_study

    for line in filter(None, lines):
        print(printable(for_study(line, shlex.quote(study)) if study else line))


def _print_ranking(advice: "Advice", labels: Sequence[str], shown: Sequence["Candidate"]) -> None:
    columns: dict[str, list[Any]] = {
        "system": list(labels),
        "seeds": [len(candidate.systems) if candidate.condition and candidate.systems else None for candidate in shown],
        "score": ["none" if advice.lacks_a_domain(candidate) else candidate.score for candidate in shown],
        "95% interval": [
            None if c.ci_low is None or advice.lacks_a_domain(c) else f"{c.ci_low:.4f} to {c.ci_high:.4f}"
            for c in shown
        ],
        "first minus it": [candidate.gap.difference if candidate.gap else None for candidate in shown],
        "p against the first": [candidate.p_value for candidate in shown],
    }
    if any(candidate.meetings < advice.meetings for candidate in shown):
        columns["meetings"] = [candidate.meetings for candidate in shown]
    if advice.goal.floors or advice.goal.require:
        columns["floors"] = ["met" if candidate.meets_floors else "not met" for candidate in shown]
    mean = f"{advice.goal.weighting.capitalize()} {advice.goal.metric.label}"
    _print_columns(columns, f"{mean}: {len(shown)} of {len(advice.ranking)} systems")


def _domain_rows(advice: "Advice") -> list[dict[str, Any]]:
    """Return one row for each domain. `cost` is how far the top-ranked system is behind that domain's best system."""
    from meetmix_assets.report.coverage import best_on_shared_meetings

    if not advice.ranking:
        return []
    first, base, rows = advice.ranking[0], advice.zero_shot, []
    for domain, weight in advice.goal.weights.items():
        best = best_on_shared_meetings(advice, domain)
        rows.append(
            {
                "domain": domain,
                "weight": weight,
                "floor": advice.goal.floors.get(domain),
                "score": first.by_domain[domain],
                "zero_shot": base.by_domain[domain] if base else None,
                "cost": best.lead if best else None,
                "best_there": best.candidate.name if best else None,
            }
        )
    return rows


def _print_columns(columns: dict[str, list[Any]], title: str) -> None:
    filled = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    rows = [["" if cell is None else cell for cell in row] for row in zip(*filled.values(), strict=True)]
    print_table(list(filled), rows, title)
    print()
