"""One meeting's minutes from two systems, side by side with the judge's verdicts."""

from itertools import zip_longest

import numpy as np
import polars as pl

from meetmix_assets.core.text import Text, some_named
from meetmix_assets.report.blocks import Block, Cell, ReportSection, ReportTable
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.side_by_side import SideBySide, of_meeting, written_scores

_TITLE = "The minutes of a typical meeting"
_WORDS = {
    "completeness": ("captured", "not captured"),
    "faithfulness": ("supported", "unsupported"),
    "conciseness": ("in the reference", "not in the reference"),
}


def specimen_section(evidence: Evidence) -> ReportSection:
    texts = SideBySide(evidence)
    systems = texts.systems
    if not texts.has_text or (position := _typical_meeting(evidence, systems)) is None:
        return ReportSection("minutes", _TITLE)
    domain, meeting_id = meeting = evidence.board.panel.meetings[position]
    verdicts = of_meeting(texts.verdicts, meeting).sort("fact_id")
    among = "of the meetings with the most verdicts, " if len(verdicts) else ""
    blocks: list[Block] = [
        f"This is {domain}/{meeting_id}. It was chosen to be typical: {among}it has the median gap in ROUGE-Lsum.",
        texts.table("minutes", f"The minutes of {domain}/{meeting_id}.", "rougeLsum", {position: "typical"}),
    ]
    header = [evidence.label(system, "rougeLsum") for system in systems]
    for name, title, more, dimensions in (
        ("facts_of_minutes", "The facts of the minutes", "with the judge's verdicts", ("faithfulness", "conciseness")),
        ("facts_of_reference", "The facts of the reference", "and whether the minutes capture them", ("completeness",)),
    ):
        shown = verdicts.filter(pl.col("dimension").is_in(dimensions))
        if len(shown):
            rows = zip_longest(*(_facts(shown.filter(system=system)) for system in systems), fillvalue=Cell(""))
            blocks.append(
                ReportTable(name, f"{title}, {more}.", header, [list(rows)], shown, len(systems), True, title)
            )
    if len(verdicts) and evidence.board.unreliable:
        blocks.append(
            f"The judge failed its probes, so its verdicts on {', '.join(evidence.board.unreliable)} are unreliable."
        )
    unjudged = [system for system in systems if system not in set(verdicts["system"])]
    if unjudged and any(metric in evidence.board.scores for metric in _WORDS):
        blocks.append(Text("The judge has no verdicts on this meeting for ", some_named(unjudged), "."))
    return ReportSection("minutes", _TITLE, blocks)


def _typical_meeting(evidence: Evidence, systems: list[str]) -> int | None:
    scores = evidence.board.scores
    first, last = (written_scores(evidence, "rougeLsum", system) for system in (systems[0], systems[-1]))
    gaps = first - last
    judged = [~np.isnan(scores[m][s]) for m in _WORDS for s in systems if s in scores.get(m, {})]
    if np.isnan(gaps).all():  # Minutes made elsewhere may lack some meetings.
        return None
    verdicts = np.where(np.isnan(gaps), -1, np.sum([np.zeros(len(gaps)), *judged], axis=0))
    candidates = np.flatnonzero(verdicts == verdicts.max())
    return int(candidates[np.argsort(gaps[candidates], kind="stable")[len(candidates) // 2]])


def _facts(verdicts: pl.DataFrame) -> list[Cell]:
    cells = []
    for _, rows in verdicts.group_by("fact_id", maintain_order=True):
        found = dict(rows["dimension", "verdict"].rows())
        words = ["no verdict" if found[d] is None else _WORDS[d][not found[d]] for d in _WORDS if d in found]
        main = found.get("faithfulness", found.get("completeness"))
        cells.append(Cell(rows["fact"][0], ", ".join(words), {True: "higher", False: "lower"}.get(main, "")))  # type: ignore[arg-type]
    return cells
