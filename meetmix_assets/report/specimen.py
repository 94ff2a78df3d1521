"""One meeting's minutes from two systems, side by side with the judge's verdicts."""

from itertools import zip_longest

import numpy as np
import polars as pl

from meetmix_assets.core.errors import some_of
from meetmix_assets.decision.statistics.panel import Floats, MeetingKey
from meetmix_assets.evaluation.kinds import CONTRADICTED, METRIC_OF_KIND
from meetmix_assets.evaluation.statements import with_full_stop
from meetmix_assets.report.blocks import Block, Cell, ReportSection, ReportTable, number, shortened
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.metrics import ROUGE_METRICS

_TITLE = "The minutes of a typical meeting"
_WORDS = {
    "completeness": ("captured", "not captured"),
    "faithfulness": ("supported", "unsupported"),
    "conciseness": ("in the reference", "not in the reference"),
}


def specimen_section(evidence: Evidence) -> ReportSection:
    if not (systems := shown_systems(evidence)):
        return ReportSection("minutes", _TITLE)
    if (position := _typical_meeting(evidence, systems)) is None:
        return ReportSection("minutes", _TITLE)
    domain, meeting_id = meeting = evidence.board.panel.meetings[position]
    minutes = _of_meeting(evidence.read("predictions", systems), meeting)
    if minutes["text"].has_nulls():  # An export of scores holds no text.
        return ReportSection("minutes", _TITLE)
    blocks: list[Block] = [
        f"This is {domain}/{meeting_id}. It was chosen to be typical: of the meetings with the most verdicts, it has "
        "the median gap in ROUGE-Lsum.",
        ReportTable(
            "minutes",
            f"The minutes of {domain}/{meeting_id}.",
            systems,
            [[[minutes_cell(evidence, system, position, minutes, "rougeLsum") for system in systems]]],
            minutes.select("system", "domain", "meeting_id", "text"),
            label_columns=len(systems),
            is_prose=True,
        ),
    ]
    verdicts = _of_meeting(evidence.read("fact_verdicts", systems), meeting).sort("fact_id")
    for name, title, more, dimensions in (
        ("facts_of_minutes", "The facts of the minutes", "with the judge's verdicts", ("faithfulness", "conciseness")),
        ("facts_of_reference", "The facts of the reference", "and whether the minutes capture them", ("completeness",)),
    ):
        shown = verdicts.filter(pl.col("dimension").is_in(dimensions))
        if len(shown):
            rows = zip_longest(*(_facts(shown.filter(system=system)) for system in systems), fillvalue=Cell(""))
            blocks.append(
                ReportTable(name, f"{title}, {more}.", systems, [list(rows)], shown, len(systems), True, title)
            )
    if len(verdicts) and evidence.board.unreliable:
        blocks.append(
            f"The judge failed its probes, so its verdicts on {', '.join(evidence.board.unreliable)} are unreliable."
        )
    if unjudged := [system for system in systems if system not in set(verdicts["system"])]:
        blocks.append(f"The judge has no verdicts on this meeting for {' or '.join(unjudged)}.")
    return ReportSection("minutes", _TITLE, blocks)


def shown_systems(evidence: Evidence) -> list[str]:
    """Choose the systems whose minutes are shown: the recommended one, and the one that it is pictured against."""
    decision, written = evidence.decision, evidence.board.scores.get("rougeLsum", {})
    judged = evidence.board.scores.get("completeness", {})
    rivals = [c for gains in decision.gains for c in decision.ranking if gains.rival in (c.name, *c.systems)]
    shown: list[str] = []
    for candidate in (*decision.ranking[:1], *rivals, *decision.ranking[1:]):
        systems = [system for system in candidate.systems if system in written]
        if systems and not set(systems) & set(shown):
            shown.append(min(systems, key=lambda system: system not in judged))
    return shown[:2] or list(written)[:2]


def minutes_cell(evidence: Evidence, system: str, position: int, minutes: pl.DataFrame, metric: str) -> Cell:
    """Show a system's minutes of a meeting with their score, and mark the sentences that contradict the reference."""
    board = evidence.board
    meeting, scores = board.panel.meetings[position], board.scores[metric]
    is_scored = system in scores and not np.isnan(scores[system][position])
    label = f"{board.metrics[metric].title} {number(scores[system][position])}" if is_scored else ""
    texts = _of_meeting(minutes, meeting).filter(system=system)["text"]
    if texts.is_empty():
        return Cell("(no minutes for this meeting)", style="faint")
    if not texts[0].strip():
        return Cell("(empty minutes)", label, "faint")
    wrong = _of_meeting(evidence.read("fact_outcomes", [system]), meeting).filter(outcome=CONTRADICTED)
    if facts := [with_full_stop(fact).replace("\n", " ") for fact in wrong["fact"].unique(maintain_order=True)]:
        kinds = sorted({METRIC_OF_KIND[kind] for kind in wrong["kind"] if kind in METRIC_OF_KIND})
        what = " and ".join(filter(None, [", ".join(kinds[:-1]), *kinds[-1:]])) or "facts"
        label += f"\nContradicted {what} are marked. The reference has: {shortened(some_of(facts, separator=' '))}"
    return Cell(shortened(texts[0]), label.strip(), marks=wrong["passage"].drop_nulls().to_list())


def written_scores(evidence: Evidence, metric: str, system: str) -> Floats:
    """Return the scores that choose which minutes to show. Minutes that ROUGE cannot read can be shown too."""
    scores = evidence.board.scores[metric][system]
    is_unread = metric in ROUGE_METRICS and evidence.board.unread.get(system, False)
    return np.where(is_unread, 0.0, scores)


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


def _of_meeting(rows: pl.DataFrame, meeting: MeetingKey) -> pl.DataFrame:
    return rows.filter(domain=meeting[0], meeting_id=meeting[1])


def _facts(verdicts: pl.DataFrame) -> list[Cell]:
    cells = []
    for _, rows in verdicts.group_by("fact_id", maintain_order=True):
        found = dict(rows["dimension", "verdict"].rows())
        words = ["no verdict" if found[d] is None else _WORDS[d][not found[d]] for d in _WORDS if d in found]
        main = found.get("faithfulness", found.get("completeness"))
        cells.append(Cell(rows["fact"][0], ", ".join(words), {True: "higher", False: "lower"}.get(main, "")))  # type: ignore[arg-type]
    return cells
