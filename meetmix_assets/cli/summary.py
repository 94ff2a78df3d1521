"""The scores by domain that `meetmix run` ends with."""

import duckdb

from meetmix_assets.cli.console import print_table
from meetmix_assets.cli.querying import connect
from meetmix_assets.pipeline.workspace import Workspace

_SHOWN_METRICS = {"rougeLsum": "ROUGE-Lsum", "bertscore_f1": "BERTScore F1"}


def print_summary(workspace: Workspace) -> None:
    if not workspace.folder.exists:
        return
    with connect(workspace) as database:
        notes = _notes(database)
        query = "SELECT domain, count(*) FROM meetings WHERE used AND split = 'test' GROUP BY ALL"
        sizes = dict(database.execute(query).fetchall())
        domains = [domain for domain in workspace.study.domains if domain in sizes]
        for metric, title in _SHOWN_METRICS.items():
            query = "SELECT system, domain, score FROM scores WHERE status = 'current' AND metric = ?"
            scores = {(system, domain): score for system, domain, score in database.execute(query, [metric]).fetchall()}
            rows = [
                [system, *(scores.get((system, domain)) for domain in (*domains, "macro", "micro"))]
                for system in workspace.systems
                if (system, "macro") in scores
            ]
            if rows:
                print_table(["system", *(f"{d} (n={sizes[d]})" for d in domains), "macro", "micro"], rows, title)
                print()
    for note in filter(None, [*notes, workspace.study.notice]):
        print(note)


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
