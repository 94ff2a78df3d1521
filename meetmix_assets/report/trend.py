"""The gate's answers over time."""

import polars as pl

from meetmix_assets.core.text import Text, named
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.report.blocks import Dot, Dots, ReportSection, plain_table
from meetmix_assets.report.evidence import Evidence

_MOST_DRAWN = 26
_STYLES = {"promote": "higher", "keep": "lower"}
_LABELS = ("date", "system", "reason")
_NUMBERS = ("train_meetings", "meetings", "difference", "max_loss")


def trend_section(evidence: Evidence) -> ReportSection:
    name, title = "trend", "The gate's answers over time"
    if not evidence.history:
        return ReportSection(name, title)
    metric = evidence.history[-1]["metric"]
    rows = [row | {"date": row["decided_at"][:10]} for row in evidence.history if row["metric"] == metric]
    label = evidence.board.metrics[metric].label if metric in evidence.board.metrics else metric
    caption = (
        f"{label}: the leading new adapter minus the baseline of its day, on that day's test meetings, with the 95% "
        "interval. The table decision_history has the rest, and any answers on other metrics."
    )
    data = pl.DataFrame(rows, infer_schema_length=None).select(*_LABELS, *_NUMBERS)
    table = plain_table("trend", f"Each answer on {label}.", data, len(_LABELS), "Every answer")
    return ReportSection(name, title, [Dots(caption, list(map(_dot, rows[-_MOST_DRAWN:]))), table])


def _dot(row: Row) -> Dot:
    label = Text(f"{row['date']}, against ", row["baseline_version"] or named(row["baseline"]))
    note, style = row["verdict"], _STYLES.get(row["verdict"], "")
    if row["promoted"]:
        note, style = (
            (f"{row['promoted']}, undone", "") if row["undone_at"] else (f"{row['promoted']}, promoted", style)
        )
    return Dot(label, row["difference"], row["ci_low"], row["ci_high"], note, style)
