"""The tables behind each answer."""

from collections.abc import Iterator
from functools import partial

from meetmix_assets.core.text import Text
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import EQUIVALENT, HIGHER, LOWER, NEEDS_SEEDS, TOO_FEW, TOO_FEW_SCORES
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.answers import QUESTIONS
from meetmix_assets.report.blocks import Cell, ReportSection, ReportTable, number, span
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import marked_arm_labels, seeds_label
from meetmix_assets.report.findings.wording import Finding
from meetmix_assets.study.metrics import FACT_METRICS, Metric

_MARKS = {HIGHER: " ▲", LOWER: " ▼", EQUIVALENT: " ≈"}


def comparisons_section(evidence: Evidence) -> ReportSection:
    tables = [table for question in QUESTIONS for table in _tables(evidence, question)]
    guide = (
        "Each difference is taken on the meetings that both arms have, with its 95% interval over meetings, series and "
        "seeds. ▲ and ▼ mark those that differ from zero after Holm's adjustment over the domains, and ≈ those within "
        "the margin. Nothing is adjusted for the number of comparisons. Where a verdict needs seeds, the interval "
        "describes the systems at hand and not their recipes."
    )
    return ReportSection("comparisons", "Every comparison", [guide, *tables] if tables else [])


def _tables(evidence: Evidence, question: str) -> Iterator[ReportTable]:
    comparisons = [comparison for comparison in evidence.comparisons if comparison.question == question]
    # The overall gaps to the baseline are in its answer, which has the decision's weights and allows for their number.
    columns = list(evidence.sizes) if question == "baseline" else evidence.columns
    for metric in (*evidence.board.main_metrics, *FACT_METRICS):
        # Usually only a few systems are judged, so a comparison with no judge scores is not shown as missing.
        shown = [c for c in comparisons if metric not in FACT_METRICS or evidence.headline(c, metric)]
        shown = [
            c for c in shown if evidence.can_have(metric, c.systems) and evidence.board.can_compare(metric, c.systems)
        ]
        if shown:
            title = f"{QUESTIONS[question]} {evidence.title_of(metric)}"
            yield ReportTable(
                f"{question}_{metric}",
                f"{title}: both arms, zero-shot, and the first arm minus the second.",
                ["", *evidence.column_titles[: len(columns)]],
                [_rows(evidence, comparison, metric, columns) for comparison in shown],
                evidence.contrasts.filter(question=question, metric=metric),
                folded_as=title,
            )


def _rows(evidence: Evidence, comparison: Comparison, metric: str, columns: list[str]) -> list[list[Cell]]:
    (a, b, shared), by_domain = marked_arm_labels(evidence, comparison, metric), evidence.headline(comparison, metric)
    if not by_domain:
        return [[Cell(Text(a, " against ", b), shared), *[Cell("missing", style="faint")] * len(columns)]]
    rows = [by_domain[domain] for domain in columns]
    sizes = [*evidence.sizes.values(), *[sum(evidence.sizes.values())] * 2]
    arms = {"score_a": Cell(a, shared), "score_b": Cell(b)}
    if comparison.question != "zero-shot":
        arms["zero_shot"] = Cell("zero-shot", style="faint")
    return [
        *([label, *(_score(row[column], label.style) for row in rows)] for column, label in arms.items()),
        [
            Cell("difference", seeds_label(comparison, rows[0])),
            *map(partial(_difference, evidence.board.metrics[metric]), rows, sizes),
        ],
    ]


def _score(score: float | None, style: str) -> Cell:
    return Cell("not scored", style="faint") if score is None else Cell(number(score), style=style)


def _difference(metric: Metric, row: Row, meetings: int) -> Cell:
    # The arrow shows the sign of the difference, and the colour shows whether that is good for the first arm.
    detail = row["verdict"] if row["verdict"] in (TOO_FEW, TOO_FEW_SCORES) else span(row["ci_low"], row["ci_high"])
    if row["verdict"] == NEEDS_SEEDS:
        detail = f"{detail} {NEEDS_SEEDS}".strip()
    return Cell(
        number(row["difference"], signed=True) + _MARKS.get(row["verdict"], ""),
        detail + (f" n={row['n']:,}" if row["n"] != meetings else ""),
        Finding.of(row, metric).style,
    )
