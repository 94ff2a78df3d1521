"""Meetings' references beside two systems' minutes, with what the judge found wrong in those."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from meetmix_assets.core.errors import some_of
from meetmix_assets.decision.statistics.panel import Floats, MeetingKey
from meetmix_assets.evaluation.kinds import CONTRADICTED, METRIC_OF_KIND
from meetmix_assets.evaluation.statements import with_full_stop
from meetmix_assets.report.blocks import Cell, ReportTable, number, shortened
from meetmix_assets.report.caveats import contradicted_facts
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.metrics import ROUGE_METRICS

_MOST_FACTS = 20


class SideBySide:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self.systems = evidence, _shown_systems(evidence)
        self._minutes, self._outcomes, self.verdicts = (
            evidence.read(table, self.systems) for table in ("predictions", "fact_outcomes", "fact_verdicts")
        )
        self._references = evidence.read("reference_minutes", evidence.sizes).sort("reference_id")

    @property
    def has_text(self) -> bool:
        """An export of scores holds none."""
        return bool(self.systems) and not self._minutes["text"].has_nulls()

    def table(
        self, name: str, caption: str, metric: str, chosen: Mapping[int, str], folded_as: str = ""
    ) -> ReportTable:
        """`chosen` has the reason to show each meeting, by its position in the panel."""
        groups, data = [], []
        for position, reason in chosen.items():
            meeting = self._evidence.board.panel.meetings[position]
            references = of_meeting(self._references, meeting)["text"]
            several = f"; the first of {len(references)} references" if len(references) > 1 else ""
            reference = shortened(references[0]) if len(references) else "(no reference)"
            row = [Cell(reference, f"{meeting[1]}: {reason}{several}")]
            row += [self._minutes_cell(system, position, metric) for system in self.systems]
            unsupported = [Cell(""), *self._unsupported(meeting)]
            groups.append([row, unsupported] if any(cell.text for cell in unsupported) else [row])
            texts = [*of_meeting(self._minutes, meeting)["system", "text"].rows(), ("reference", reference)]
            data += [(*meeting, reason, *text) for text in texts]
        columns = dict.fromkeys(("domain", "meeting_id", "why", "system", "text"), pl.String)
        header = ["reference", *(self._evidence.label(system, metric) for system in self.systems)]
        frame = pl.DataFrame(data, columns, orient="row")
        return ReportTable(name, caption, header, groups, frame, len(header), is_prose=True, folded_as=folded_as)

    def _minutes_cell(self, system: str, position: int, metric: str) -> Cell:
        board = self._evidence.board
        meeting, scores = board.panel.meetings[position], board.scores[metric]
        is_scored = system in scores and not np.isnan(scores[system][position])
        label = f"{board.metrics[metric].title} {number(scores[system][position])}" if is_scored else ""
        texts = of_meeting(self._minutes, meeting).filter(system=system)["text"]
        if texts.is_empty():
            return Cell("(no minutes for this meeting)", style="faint")
        if not texts[0].strip():
            return Cell("(empty minutes)", label, "faint")
        wrong = of_meeting(self._outcomes, meeting).filter(system=system, outcome=CONTRADICTED)
        if facts := [with_full_stop(fact).replace("\n", " ") for fact in wrong["fact"].unique(maintain_order=True)]:
            kinds = sorted({METRIC_OF_KIND[kind] for kind in wrong["kind"] if kind in METRIC_OF_KIND})
            what = " and ".join(filter(None, [", ".join(kinds[:-1]), *kinds[-1:]])) or "facts"
            label += f"\nContradicted {what} are marked. The reference has: {shortened(some_of(facts, separator=' '))}"
        return Cell(shortened(texts[0]), label.strip(), marks=wrong["passage"].drop_nulls().to_list())

    def _unsupported(self, meeting: MeetingKey) -> Iterator[Cell]:
        doubt = ", by a judge that failed its probes" if "faithfulness" in self._evidence.board.unreliable else ""
        verdicts = of_meeting(self.verdicts, meeting).filter(dimension="faithfulness", verdict=False).sort("fact_id")
        for system in self.systems:
            facts, label = verdicts.filter(system=system)["fact"], f"unsupported by the transcript{doubt}"
            if len(facts) > _MOST_FACTS:
                label += f" (the first {_MOST_FACTS} of {len(facts)})"
            yield Cell(shortened("\n".join(facts.head(_MOST_FACTS))), label, "unsupported") if len(facts) else Cell("")


def _shown_systems(evidence: Evidence) -> list[str]:
    """Choose the recommended system and its rival. Of a recipe's seeds, it is the judged one that contradicts most."""
    decision, written = evidence.decision, evidence.board.scores.get("rougeLsum", {})
    judged = evidence.board.scores.get("completeness", {})
    shown: list[str] = []
    for candidate in (*decision.ranking[:1], *filter(None, [decision.rival]), *decision.ranking[1:]):
        systems = [system for system in candidate.systems if system in written]
        if systems and len(shown) < 2 and not set(systems) & set(shown):
            wrong = contradicted_facts(evidence, systems)["system"].to_list()
            shown.append(max(systems, key=lambda system: (system in judged, wrong.count(system))))
    return shown or list(written)[:2]


def written_scores(evidence: Evidence, metric: str, system: str) -> Floats:
    """Return the scores that choose which minutes to show. Minutes that ROUGE cannot read can be shown too."""
    scores = evidence.board.scores[metric][system]
    is_unread = metric in ROUGE_METRICS and evidence.board.unread.get(system, False)
    return np.where(is_unread, 0.0, scores)


def of_meeting(rows: pl.DataFrame, meeting: MeetingKey) -> pl.DataFrame:
    return rows.filter(domain=meeting[0], meeting_id=meeting[1])
