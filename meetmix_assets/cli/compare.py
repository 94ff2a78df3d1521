"""`meetmix compare`: the gap between any two systems or recipes."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from meetmix_assets.cli.advise import print_lines
from meetmix_assets.cli.common.console import print_table
from meetmix_assets.cli.common.options import AsJsonObject, StudyOption, SystemArgument, open_workspace
from meetmix_assets.core.errors import MeetMixError

if TYPE_CHECKING:
    from meetmix_assets.api.compare import PairComparison
    from meetmix_assets.decision.result import Decision
    from meetmix_assets.study.metrics import Metric

_MEETINGS_SHOWN = 5


def compare_command(
    a: SystemArgument,
    b: SystemArgument,
    study: StudyOption = None,
    metric: Annotated[
        str | None, typer.Option(metavar="M", help="The metric by which to list the meetings that differ most.")
    ] = None,
    as_json: AsJsonObject = False,
) -> None:
    """Compare two systems or recipes.

    It prints A minus B for each metric and domain, and lists the meetings on which they differ most.
    """
    from meetmix_assets.api.compare import compare_systems
    from meetmix_assets.assets.answers.comparing import metrics_of
    from meetmix_assets.report.choice import labelled

    workspace = open_workspace(study)
    found, metrics = compare_systems(workspace, a, b), metrics_of(workspace.study)
    metric = _listed_metric(found, metric, metrics)
    meetings = found.meetings.filter(metric=metric).head(_MEETINGS_SHOWN)
    if as_json:
        tables = {"contrasts": found.contrasts.to_dicts(), "meetings": meetings.to_dicts()}
        decisions = {"decision": _as_json(found.decision), "study_decision": _as_json(found.study_decision)}
        print(json.dumps({"a": found.a, "b": found.b, **decisions, **tables, "notes": found.notes}, indent=2))
        return

    rows = [
        [
            metrics[row["metric"]].label if row["domain"] == found.contrasts["domain"][0] else "",
            *("none" if row[key] is None else row[key] for key in ("domain", "n", "score_a", "score_b", "difference")),
            "" if row["ci_low"] is None else f"{row['ci_low']:.4f} to {row['ci_high']:.4f}",
            row["verdict"],
        ]
        for row in found.contrasts.iter_rows(named=True)
    ]
    partial = {name for c in found.study_decision.ranking if c.is_partial for name in (c.name, *c.systems)}
    title = f"A: {labelled(found.a, found.a in partial)}\nB: {labelled(found.b, found.b in partial)}"
    print_table(["metric", "domain", "n", "A", "B", "A - B", "95% interval", "A is"], rows, title)
    print()
    title = f"The meetings that differ most on {metrics[metric].label}"
    print_table(["domain", "meeting", "A", "B", "A - B"], meetings.drop("metric").rows(), title)
    print()
    lines = [f"Of these two: {found.decision.summary}", *found.notes]
    if len(found.study_decision.ranking) > 2 or found.study_decision.headline != found.decision.headline:
        lines.append(f"Of the whole study: {found.study_decision.summary}")
    print_lines(lines, study)


def _listed_metric(found: "PairComparison", written: str | None, metrics: Mapping[str, "Metric"]) -> str:
    from meetmix_assets.study.metrics import metric_named

    compared: list[str] = found.contrasts["metric"].unique(maintain_order=True).to_list()
    if written is None:
        return found.decision.metric if found.decision.metric in compared else compared[0]
    try:
        name = metric_named(written, metrics).name
    except ValueError as error:
        raise MeetMixError(f"--metric: {error}") from None
    if name not in compared:
        raise MeetMixError(f"--metric: the two have no current {name} scores. Choose from: {', '.join(compared)}.")
    return name


def _as_json(decision: "Decision") -> dict[str, str | None]:
    leader = decision.leader.name if decision.leader else None
    return {"leader": leader, "verdict": decision.verdict, "headline": decision.headline, "reason": decision.reason}
