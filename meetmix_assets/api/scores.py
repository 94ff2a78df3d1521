"""The table of scores by domain that `meetmix run` prints at the end, and the notes under it."""

from dataclasses import dataclass
from typing import Any

import duckdb

from meetmix_assets.api.sql import connect
from meetmix_assets.assets.answers.comparing import metrics_of
from meetmix_assets.assets.answers.contrasts import stored_analysis
from meetmix_assets.assets.validation.probing import judge_cautions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.engine.plan import Planner
from meetmix_assets.report.choice import labelled
from meetmix_assets.report.names import short_names
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import (
    BUILT_IN_METRICS,
    DOES_NOT_APPLY,
    FACT_METRICS,
    LIKELIHOOD,
)

_SHOWN_METRICS = ("rougeLsum", "bertscore_f1", LIKELIHOOD, *FACT_METRICS)


@dataclass(frozen=True)
class ScoreSummary:
    columns: list[str]
    rows: dict[str, list[list[Any]]]
    """By the metric's title."""
    notes: list[str]
    short_names: dict[str, str]


def score_summary(workspace: Workspace, study_option: str) -> ScoreSummary:
    """`study_option` is what follows `--study` in the commands that the notes suggest."""
    planner = Planner(workspace)
    unreliable, cautions = judge_cautions(workspace, planner)
    analysed = planner.current(Partition("contrasts", WHOLE_STUDY))
    partial, names = stored_analysis(analysed).partial if analysed else {}, short_names(workspace.systems.values())
    names |= {labelled(key, True): labelled(short, True) for key, short in names.items()}
    with connect(workspace) as database:
        columns, rows, shown = _score_table(workspace, database, set(unreliable), partial)
        notes = [f"{BUILT_IN_METRICS[metric].title} is UNRELIABLE: {why}." for metric, why in unreliable.items()]
        if not shown.isdisjoint(FACT_METRICS):
            notes += cautions
        notes += [*_notes(database, study_option), workspace.study.notice]
    return ScoreSummary(columns, rows, list(filter(None, notes)), names)


def _score_table(
    workspace: Workspace, database: duckdb.DuckDBPyConnection, unreliable: set[str], partial: dict[str, list[str]]
) -> tuple[list[str], dict[str, list[list[Any]]], set[str]]:
    """Return the table's columns, its rows by metric, and the metrics that have scores."""
    query = "SELECT domain, count(*) FROM meetings WHERE used AND split = 'test' GROUP BY ALL"
    counted = dict(database.execute(query).fetchall())
    sizes = {domain: counted[domain] for domain in workspace.study.domains if domain in counted}
    headers = ["system", *(f"{domain} (n={size})" for domain, size in sizes.items()), "macro", "micro"]
    sizes |= dict.fromkeys(("macro", "micro"), sum(sizes.values()))
    query = "SELECT metric, system, domain, score, n FROM scores WHERE status = 'current'"
    cells = {
        (metric, system, domain): _cell(score, n, sizes.get(domain))
        for metric, system, domain, score, n in database.execute(query).fetchall()
    }
    query = "SELECT metric, system, domain FROM meeting_scores GROUP BY ALL HAVING count(*) = countif(caveat IN ?)"
    cells |= {cell: "has none" for cell in database.execute(query, [list(DOES_NOT_APPLY)]).fetchall() if cell in cells}
    rows: dict[str, list[list[Any]]] = {}
    metrics = metrics_of(workspace.study)
    for metric in (*_SHOWN_METRICS, *(name for name in metrics if name not in BUILT_IN_METRICS)):
        title = metrics[metric].label
        if metric in FACT_METRICS:
            title += f" ({workspace.study.judge_label})"
        if metric in unreliable:
            title += ", UNRELIABLE"
        for system in (system for system in workspace.systems if (metric, system, "macro") in cells):
            label = labelled(system, system in partial.get(metric, ()))
            rows.setdefault(title, []).append([label, *(cells.get((metric, system, d), "none") for d in sizes)])
    return headers, rows, {metric for metric, _, _ in cells}


def _cell(score: float | None, n: int, meetings: int | None) -> float | str:
    """Return the score, prefixed with its `n` if it covers fewer meetings than the column header says."""
    return "none" if score is None else score if n == meetings else f"(n={n}) {score:.4f}"


def _notes(database: duckdb.DuckDBPyConnection, study: str) -> list[str]:
    """Return notes on hidden systems, differing tokenizers, unscored meetings and failed checks."""
    counts = {
        "Not shown: {} systems that are not scored yet.": "SELECT count(*) FROM systems WHERE status = 'missing'",
        "Not shown: {} systems whose scores are outdated. `meetmix plan --study {study}` says why.": (
            "SELECT count(DISTINCT system) FROM scores WHERE status = 'outdated'"
        ),
        "The models have {} different tokenizers. Compare likelihoods only between those that share one: "
        'meetmix sql "FROM likelihood_runs" --study {study}': (
            "SELECT nullif(count(DISTINCT tokenizer), 1) FROM likelihood_runs"
        ),
        "{} test meetings are not scored, because of [sample] or exclude.": (
            "SELECT count(*) FROM meetings WHERE split = 'test' AND NOT used"
        ),
        '{} of the checks failed: meetmix sql "FROM checks WHERE NOT passed" --study {study}': (
            "SELECT count(*) FROM checks WHERE NOT passed"
        ),
        "{} of those have the severity error, which means that some results are wrong.": (
            "SELECT count(*) FROM checks WHERE NOT passed AND severity = 'error'"
        ),
    }
    return [
        note.format(n, study=study) for note, query in counts.items() if (n := database.execute(query).fetchall()[0][0])
    ]
