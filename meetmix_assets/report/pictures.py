"""The pictures and grids that stand in for sentences: gaps with their intervals, verdicts, shares and costs."""

from collections.abc import Iterator, Sequence

import polars as pl

from meetmix_assets.core.wording import counted
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.blocks import Block, Cell, Dot, Dots, ReportSection, ReportTable, Shares, number
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import arm_labels, seeds_label
from meetmix_assets.report.findings.wording import BETTER, WORSE, outcome_of
from meetmix_assets.study import mixtures_of

_MOST_IN_A_TRADE_OFF, _MOST_BY_COST = 3, 12
_STYLES = {BETTER: "higher", WORSE: "lower", EQUIVALENT: "best"}


def gap_dot(evidence: Evidence, metric: str, label: str, gap: Row) -> Dot:
    """`gap` has the columns of `contrasts`."""
    return Dot(label, gap["difference"], gap["ci_low"], gap["ci_high"], *in_a_word(evidence, metric, gap["verdict"]))


def in_a_word(evidence: Evidence, metric: str, verdict: str) -> tuple[str, str]:
    """Return a gap's verdict as one word, and the style to show it in."""
    outcome = outcome_of(verdict, evidence.board.metrics[metric])
    return "unclear" if outcome == CANNOT_TELL else outcome, _STYLES.get(outcome, "")


def gaps_by_domain(evidence: Evidence, comparison: Comparison, metric: str) -> Dots:
    rows, (a, b, _) = evidence.headline(comparison, metric), arm_labels(comparison)
    columns = [column for column in evidence.columns_for(metric) if column != "micro"]
    size = f"{counted(rows['macro']['n'], 'test meeting')}, {seeds_label(rows['macro'])}"
    caption = f"{evidence.board.metrics[metric].label}: {a} minus {b}, with 95% intervals. {size}."
    return Dots(caption, [gap_dot(evidence, metric, column, rows[column]) for column in columns])


def verdict_grid(evidence: Evidence, comparison: Comparison, question: str) -> ReportTable | None:
    """A verdict for each metric and domain. There is none if only one metric has scores."""
    found = {metric: rows for metric in evidence.analysis.metrics if (rows := evidence.headline(comparison, metric))}
    if len(found) < 2:
        return None
    columns, (a, b, _) = evidence.columns[:-1], arm_labels(comparison)

    def cell(metric: str, column: str) -> Cell:
        if column not in evidence.columns_for(metric) or (row := found[metric][column])["difference"] is None:
            return Cell("none", style="faint")
        word, style = in_a_word(evidence, metric, row["verdict"])
        return Cell(word, number(row["difference"], signed=True), style or "faint")

    return ReportTable(
        f"verdicts_{question}",
        f"How {a} does against {b}, on every metric. Verdicts allow for the number of domains, but not of metrics.",
        ["metric", *evidence.column_titles[:-1]],
        [
            [
                [Cell(evidence.board.metrics[m].label, seeds_label(found[m]["macro"])), *(cell(m, c) for c in columns)]
                for m in found
            ]
        ],
        pl.DataFrame([rows[column] for rows in found.values() for column in columns], infer_schema_length=None),
    )


def trade_offs_section(evidence: Evidence) -> ReportSection:
    blocks = [*_shares(evidence), *_between_domains(evidence), *_against_cost(evidence)]
    return ReportSection("trade-offs", "Mixtures, trade-offs and cost", blocks)


def _shares(evidence: Evidence) -> Iterator[Block]:
    """Seeds hardly change the shares, so only each recipe's first is shown."""
    mixtures = mixtures_of(evidence.study)
    drawn = evidence.read("mixture_domains", mixtures)
    shares = {(key, domain): share for key, domain, share in drawn["mixture", "domain", "token_share"].rows()}
    domains = [domain for domain in evidence.study.domains if domain in set(drawn["domain"])]
    rows: dict[tuple[object, ...], tuple[str, Sequence[float]]] = {}
    for recipe in evidence.recipes:
        mixture = evidence.systems[next(iter(recipe.systems.values()))].mixture
        if mixture and mixture.key in set(drawn["mixture"]):
            found = [shares.get((mixture.key, domain), 0.0) for domain in domains]
            rows.setdefault((mixture.scheme, *(round(share, 1) for share in found)), (recipe.name(), found))
    if rows:
        caption = "Each domain's share of the training tokens. Of one scheme's mixtures that are alike, one is shown."
        yield Shares(caption, domains, dict(rows.values()))
    if taught := drawn.filter(pl.col("model_written") > 0)["domain"].unique(maintain_order=True).to_list():
        teachers = ", ".join(f"{domain} (by {evidence.study.corpora[domain].minutes_from})" for domain in taught)
        yield f"Training included model-written minutes in {teachers}. No test reference is model-written."


def _between_domains(evidence: Evidence) -> Iterator[Block]:
    decision = evidence.decision
    shown = [candidate for candidate in decision.ranking if not candidate.is_partial][:_MOST_IN_A_TRADE_OFF]
    domains = evidence.domains_for(decision.metric)
    shown += {c.name: c for c in map(decision.best_in, domains) if c and c not in shown}.values()
    if len(shown) < 2 or len(domains) < 2:
        return
    rows = [
        Dot(
            candidate.name,
            candidate.by_domain[domain],
            note="highest" if candidate == decision.best_in(domain) and not decision.lower_is_better else "",
            style="best" if candidate == decision.best_in(domain) else "",
            heading="" if position else domain,
        )
        for domain in domains
        for position, candidate in enumerate(shown)
    ]
    caption = (
        f"The trade-off between domains: {decision.goal.metric.label} of the leading systems, and each domain's best."
    )
    yield Dots(caption, rows, are_gaps=False)


def _against_cost(evidence: Evidence) -> Iterator[Block]:
    decision = evidence.decision
    costs = [(candidate, candidate.cost) for candidate in decision.ranking if candidate.cost]
    if not costs:
        return
    priced = [(candidate, cost) for candidate, cost in costs[:_MOST_BY_COST] if cost.money is not None]
    priced.sort(key=lambda entry: entry[1].money or 0)
    if len(priced) > 1:
        yield Dots(
            f"Quality against cost: {decision.goal.metric.label} with its 95% interval, from the cheapest system to "
            "the dearest. Prices are for a thousand meetings.",
            [
                Dot(
                    c.name,
                    c.score,
                    c.ci_low,
                    c.ci_high,
                    f"costs {cost.price}",
                    "best" if c == decision.cheapest else "",
                )
                for c, cost in priced
            ],
            are_gaps=False,
        )
    yield ReportTable(
        "costs",
        f"A thousand meetings like the {counted(len(evidence.board.panel.meetings), 'test meeting')}.",
        ["system", "basis", "seeds", "score", "price", "time"],
        [[[c.name, cost.basis, str(len(c.systems)), number(c.score), cost.price, cost.time] for c, cost in costs]],
        pl.DataFrame(
            [{"system": c.name, "score": c.score, **vars(cost)} for c, cost in costs], infer_schema_length=None
        ),
        label_columns=2,
        folded_as="" if priced else "The time that minutes take",
    )
