"""Each domain's worst meetings and largest disagreements, with the reference and two systems' minutes side by side."""

import numpy as np
import polars as pl

from meetmix_assets.core.text import Text, joined, named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.statistics.panel import Domain
from meetmix_assets.evaluation.kinds import DECISION
from meetmix_assets.report.blocks import Block, ReportSection, ReportTable
from meetmix_assets.report.caveats import contradicted_facts
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.side_by_side import SideBySide, written_scores

_MEETINGS_OF_EACH_KIND, _MOST_WITH_CONTRADICTIONS = 2, 5


def minutes_section(evidence: Evidence) -> ReportSection:
    title, texts = "The worst minutes, and the largest disagreements", SideBySide(evidence)
    if not texts.has_text:
        return ReportSection("extremes", title)
    guide = Text(
        *("For each domain, these are the meetings in which ", named(texts.systems[0]), " contradicts the reference "),
        "or scores worst, and those on which the two differ most. They are not typical. Under the minutes of a judged "
        "system are the facts that the judge found no support for in the transcript.",
    )
    tables: list[Block] = [_table(evidence, texts, domain) for domain in evidence.board.panel.domains]
    return ReportSection("extremes", title, [guide, *tables])


def _chosen(evidence: Evidence, systems: list[str], domain: Domain) -> tuple[str, dict[int, str]]:
    """Return the metric that chooses the domain's meetings, and the reason for each by its position in the panel."""
    scores = evidence.board.scores
    usable = (
        m for m in evidence.analysis.metrics if domain.name in evidence.domains_for(m) and systems[0] in scores[m]
    )
    metric = next(usable, "rougeLsum")
    values = np.array([scores[metric][system][domain.columns] for system in systems if system in scores[metric]])
    if np.isnan(values).all():
        values = np.array([written_scores(evidence, metric, system)[domain.columns] for system in systems])
    badness = values[0] * -evidence.board.metrics[metric].sign
    gaps, reasons = np.abs(values[0] - values[-1]), dict[int, list[str]]()
    for reason, size in (
        ("among the worst", badness),
        ("among the largest disagreements", np.where(gaps > 0, gaps, np.nan)),
    ):
        for place in np.argsort(-size, kind="stable")[:_MEETINGS_OF_EACH_KIND]:
            if not np.isnan(size[place]):
                reasons.setdefault(domain.columns.start + int(place), []).append(reason)
    return metric, {position: " and ".join(why) for position, why in reasons.items()}


def _table(evidence: Evidence, texts: SideBySide, domain: Domain) -> ReportTable:
    metric, chosen = _chosen(evidence, texts.systems, domain)
    faulty = (
        contradicted_facts(evidence, texts.systems[:1])
        .filter(domain=domain.name)
        .group_by("meeting_id")
        .agg(decisions=(pl.col("kind") == DECISION).sum(), facts=pl.len())
        .sort("decisions", "facts", "meeting_id", descending=[True, True, False])
    )
    first = {}
    for meeting_id, _, facts in faulty.head(_MOST_WITH_CONTRADICTIONS).rows():
        position = evidence.board.panel.meetings.index((domain.name, meeting_id))
        first[position] = joined([counted(facts, "contradicted fact"), chosen.pop(position, None)], " and ")
    caption = f"The meetings of {domain.name}, chosen by {evidence.board.metrics[metric].title}."
    if len(faulty) > len(first):
        caption += f" Of the {len(faulty):,} with contradictions, the {len(first)} worst come first."
    title = f"The minutes of {domain.name}" + (f" ({len(faulty):,} with contradictions)" if len(faulty) else "")
    return texts.table(f"extremes_{domain.name}", caption, metric, first | chosen, title)
