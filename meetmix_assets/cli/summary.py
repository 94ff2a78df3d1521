"""The scores by domain that `meetmix run` ends with."""

import duckdb

from meetmix_assets.cli.console import print_table
from meetmix_assets.cli.querying import connect
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.probing import judge_cautions
from meetmix_assets.pipeline.steps.report import PAGE, REPORT
from meetmix_assets.pipeline.workspace import Workspace

_SHOWN_METRICS = {
    "rougeLsum": "ROUGE-Lsum",
    "bertscore_f1": "BERTScore F1",
    "completeness": "Completeness (judge)",
    "faithfulness": "Faithfulness (judge)",
    "conciseness": "Conciseness (judge)",
}


def print_summary(workspace: Workspace) -> None:
    if not workspace.folder.exists:
        return
    planner = Planner(workspace)
    unreliable, unprobed = judge_cautions(workspace, planner)
    with connect(workspace) as database:
        query = "SELECT domain, count(*) FROM meetings WHERE used AND split = 'test' GROUP BY ALL"
        counted = dict(database.execute(query).fetchall())
        sizes = {domain: counted[domain] for domain in workspace.study.domains if domain in counted}
        headers = ["system", *(f"{domain} (n={size})" for domain, size in sizes.items()), "macro", "micro"]
        sizes |= dict.fromkeys(("macro", "micro"), sum(sizes.values()))
        for metric, title in _SHOWN_METRICS.items():
            query = "SELECT system, domain, score, n FROM scores WHERE status = 'current' AND metric = ?"
            cells = {
                (system, domain): _cell(score, n, sizes.get(domain))
                for system, domain, score, n in database.execute(query, [metric]).fetchall()
            }
            systems = [system for system in workspace.systems if (system, "macro") in cells]
            if systems:
                title += f", UNRELIABLE: {unreliable[metric]}" if metric in unreliable else ""
                print_table(headers, [[s, *(cells.get((s, domain)) for domain in sizes)] for s in systems], title)
                print()
        for note in filter(None, [*_notes(database), unprobed, workspace.study.notice]):
            print(note)
    if report := planner.current(REPORT) if workspace.systems else None:
        print(f"The report: {workspace.outputs.link('report', report) / PAGE}")


def _cell(score: float | None, n: int, meetings: int | None) -> float | str | None:
    """A mean over fewer meetings than the header gives says so."""
    return score if score is None or n == meetings else f"(n={n}) {score:.4f}"


def _notes(database: duckdb.DuckDBPyConnection) -> list[str]:
    """What a reader of the tables has to know."""
    counts = {
        "Not shown: {} systems that are not scored yet.": "SELECT count(*) FROM systems WHERE status = 'missing'",
        "Not shown: {} systems whose scores are outdated. `meetmix plan` says why.": (
            "SELECT count(DISTINCT system) FROM scores WHERE status = 'outdated'"
        ),
        "{} test meetings are not scored, because of sample.max_test_meetings.": (
            "SELECT count(*) FROM meetings WHERE split = 'test' AND NOT used"
        ),
        '{} checks failed: meetmix sql "FROM checks WHERE NOT passed"': "SELECT count(*) FROM checks WHERE NOT passed",
    }
    return [note.format(n) for note, query in counts.items() if (n := database.execute(query).fetchall()[0][0])]
