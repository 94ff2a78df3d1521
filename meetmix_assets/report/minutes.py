"""Each domain's worst meetings and largest disagreements, with the reference and two systems' minutes side by side."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from meetmix_assets.decision.statistics.panel import Domain
from meetmix_assets.report.blocks import Block, Cell, ReportSection, ReportTable, shortened
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.specimen import minutes_cell, shown_systems, written_scores

_MEETINGS_OF_EACH_KIND = 2
_MOST_FACTS = 20


def minutes_section(evidence: Evidence) -> ReportSection:
    title, systems = "The worst minutes, and the largest disagreements", shown_systems(evidence)
    if not systems:
        return ReportSection("extremes", title)
    texts = _Texts(evidence, systems)
    if texts.minutes["text"].has_nulls():  # An export of scores holds no text.
        return ReportSection("extremes", title)
    blocks: list[Block] = [
        f"For each domain, these are the meetings on which {systems[0]} scores worst, and those on which the two "
        "differ most. They are not typical. Under the minutes of a judged system are the facts that the "
        "judge found no support for in the transcript."
    ]
    blocks += [_table(evidence, texts, domain) for domain in evidence.board.panel.domains]
    return ReportSection("extremes", title, blocks)


class _Texts:
    def __init__(self, evidence: Evidence, systems: list[str]) -> None:
        self.systems = systems
        self.minutes, self.verdicts = evidence.read("predictions", systems), evidence.read("fact_verdicts", systems)
        self.references = evidence.read("reference_minutes", evidence.sizes).sort("reference_id")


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


def _table(evidence: Evidence, texts: _Texts, domain: Domain) -> ReportTable:
    metric, chosen = _chosen(evidence, texts.systems, domain)
    title, groups, data = evidence.board.metrics[metric].title, [], []
    for position, reason in chosen.items():
        meeting = {"domain": domain.name, "meeting_id": evidence.board.panel.meetings[position][1]}
        references, minutes = (
            texts.references.filter(**meeting)["text"],
            dict(texts.minutes.filter(**meeting)["system", "text"].rows()),
        )
        several = f"; the first of {len(references)} references" if len(references) > 1 else ""
        row = [
            Cell(
                shortened(references[0]) if len(references) else "(no reference)",
                f"{meeting['meeting_id']}: {reason}{several}",
            )
        ]
        row += [minutes_cell(evidence, system, position, texts.minutes, metric) for system in texts.systems]
        unsupported = [Cell(""), *_unsupported(evidence, texts.verdicts.filter(**meeting), texts.systems)]
        groups.append([row, unsupported] if any(cell.text for cell in unsupported) else [row])
        data += [
            meeting | {"why": reason, "system": name, "text": text}
            for name, text in {"reference": row[0].text, **minutes}.items()
        ]
    return ReportTable(
        f"extremes_{domain.name}",
        f"The meetings of {domain.name}, chosen by {title}.",
        ["reference", *texts.systems],
        groups,
        pl.DataFrame(data, dict.fromkeys(("domain", "meeting_id", "why", "system", "text"), pl.String)),
        label_columns=1 + len(texts.systems),
        is_prose=True,
        folded_as=f"The minutes of {domain.name}",
    )


def _unsupported(evidence: Evidence, verdicts: pl.DataFrame, systems: list[str]) -> Iterator[Cell]:
    doubt = ", by a judge that failed its probes" if "faithfulness" in evidence.board.unreliable else ""
    for system in systems:
        facts = verdicts.filter(system=system, dimension="faithfulness", verdict=False).sort("fact_id")["fact"]
        label = f"unsupported by the transcript{doubt}"
        if len(facts) > _MOST_FACTS:
            label += f" (the first {_MOST_FACTS} of {len(facts)})"
        yield Cell(shortened("\n".join(facts.head(_MOST_FACTS))), label, "unsupported") if len(facts) else Cell("")
