"""`meetmix compare`: the gap between any two systems or recipes."""

import json
from typing import Annotated

import typer

from meetmix_assets.cli.common.console import print_table
from meetmix_assets.cli.common.options import StudyOption, SystemArgument, open_workspace
from meetmix_assets.core.progress import printable

_MEETINGS_SHOWN = 5


def compare_command(
    a: SystemArgument,
    b: SystemArgument,
    study: StudyOption = None,
    metric: Annotated[str, typer.Option(metavar="M", help="List the meetings that differ most on this.")] = "rougeLsum",
    as_json: Annotated[bool, typer.Option("--json", help="Print one object.")] = False,
) -> None:
    """Compare two systems or recipes by domain and metric, and list the meetings where they differ most."""
    from meetmix_assets.analysis.deployment import metric_named
    from meetmix_assets.api.compare import compare_systems
    from meetmix_assets.assets.answers.comparing import metrics_of

    workspace = open_workspace(study)
    found, metrics = compare_systems(workspace, a, b), metrics_of(workspace.study)
    metric = metric_named(metric, found.contrasts["metric"].unique(maintain_order=True), metrics)
    meetings = found.meetings.filter(metric=metric).head(_MEETINGS_SHOWN)
    if as_json:
        tables = {"contrasts": found.contrasts.to_dicts(), "meetings": meetings.to_dicts()}
        print(json.dumps({"a": found.a, "b": found.b, **tables, "notes": found.notes}, indent=2))
        return

    rows = [
        [
            metrics[row["metric"]].label if row["domain"] == found.contrasts["domain"][0] else "",
            *(row[column] for column in ("domain", "n", "score_a", "score_b", "difference")),
            "" if row["ci_low"] is None else f"{row['ci_low']:.4f} to {row['ci_high']:.4f}",
            row["verdict"],
        ]
        for row in found.contrasts.iter_rows(named=True)
    ]
    print_table(
        ["metric", "domain", "n", "A", "B", "A - B", "95% interval", "A is"], rows, f"A: {found.a}\nB: {found.b}"
    )
    print()
    title = f"The meetings that differ most on {metrics[metric].label}"
    print_table(["domain", "meeting", "A", "B", "A - B"], meetings.drop("metric").rows(), title)
    if found.notes:
        print(printable("\n".join(["", *found.notes])))
