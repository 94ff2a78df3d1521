"""The report's warnings, and its lists of missing scores and failed checks."""

import polars as pl

from meetmix_assets.core.errors import some_of
from meetmix_assets.core.wording import counted
from meetmix_assets.evaluation.validation.agreement import overruled_deletions
from meetmix_assets.report.blocks import Block, ReportSection, plain_table
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.grid import WHOLE_STUDY


def warnings_of(evidence: Evidence) -> list[str]:
    """Return the warnings that are shown at the top of the page."""
    study, said = evidence.study, [evidence.study.notice]
    if unscored := sum(row["asset"] == "metric_scores" for row in evidence.lacking):
        systems, have = counted(len(evidence.systems), "system"), "has" if unscored == 1 else "have"
        said.append(
            f"{unscored} of the {systems} {have} no current scores, and {'is' if unscored == 1 else 'are'} in no mean."
        )
    if evidence.sizes and (untested := [domain for domain in study.domains if domain not in evidence.sizes]):
        said.append(
            f"Macro and micro cover {', '.join(evidence.sizes)} alone. Without test meetings: {', '.join(untested)}."
        )
    if study.sample.max_test_meetings:
        said.append(f"Each domain is scored on at most {counted(study.sample.max_test_meetings, 'test meeting')}.")
    if study.metrics.resample_by == "meeting":
        said.append("Meetings count as independent, even where they belong to one series or sitting.")
    if unreliable := ", ".join(evidence.board.unreliable):
        said.append(f"The judge is near chance on known answers: its {unreliable} scores are unreliable.")
    errors, samples = (evidence.read(table, [WHOLE_STUDY]) for table in ("model_errors", "annotation_samples"))
    if overruled := overruled_deletions(errors, samples):
        said.append(f"The annotators overruled most of the pruner's deletions in {some_of(overruled)}.")
    if evidence.failed_checks:
        grave = sum(row.get("severity") == "error" for row in evidence.failed_checks)
        of_them = f", {grave} of them with the severity error" if grave else ""
        said.append(f"{counted(len(evidence.failed_checks), 'check')} failed{of_them}. See the list at the end.")
    return list(filter(None, said))


def caveats_section(evidence: Evidence) -> ReportSection:
    blocks: list[Block] = []
    if evidence.lacking:
        caption = "Scores that the study plans but does not have yet. `meetmix plan` says why."
        blocks.append(
            plain_table(
                "missing", caption, pl.DataFrame(evidence.lacking), 3, _count(evidence.lacking, "missing or outdated")
            )
        )
    if evidence.failed_checks:
        caption = "Checks that failed on the partitions behind this report."
        blocks.append(
            plain_table(
                "failed_checks",
                caption,
                pl.DataFrame(evidence.failed_checks),
                4,
                _count(evidence.failed_checks, "failed checks"),
            )
        )
    return ReportSection("caveats", "What is missing, and what failed a check", blocks)


def _count(rows: list[dict[str, object]], what: str) -> str:
    return f"{what.capitalize()}: {len(rows):,}"
