"""The pictures and grids that stand in for sentences: gaps with their intervals, verdicts, shares and costs."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from meetmix_assets.core.text import Text, some_named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.questions import CURVE, Comparison
from meetmix_assets.decision.result import Candidate, Decision
from meetmix_assets.report.blocks import Block, Cell, Dot, Dots, ReportSection, ReportTable, Shares, number
from meetmix_assets.report.choice import at_most, is_in_the_answer, label_of, labelled
from meetmix_assets.report.coverage import best_on_shared_meetings, counts_in_words, label_with_count
from meetmix_assets.report.domain_worth import unanswered_ablations
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import arm_labels, seeds_label
from meetmix_assets.report.findings.wording import Finding, PairFindings
from meetmix_assets.study import mixtures_of

MOST_ROWS, _MOST_IN_A_TRADE_OFF = 12, 3


def weights_in_words(decision: Decision) -> str:
    goal = decision.goal
    if goal.weighting != "weighted":
        return f"Overall, all {'meetings' if goal.weighting == 'micro' else 'domains'} count equally."
    return f"Overall, the weights are {', '.join(f'{d} {weight:.0%}' for d, weight in goal.weights.items())}."


def gaps_picture(found: PairFindings, more: str) -> Dots:
    caption = Text(f"{found.metric.label}: ", found.a, " minus ", found.b, f", with 95% intervals. {more}")
    return Dots(caption, found.dots())


def verdict_grid(evidence: Evidence, pair: Comparison, by_metric: Mapping[str, PairFindings]) -> ReportTable | None:
    """A verdict for each metric and place. There is none if only one metric has scores."""
    found = {metric: {f.place: f for f in its.findings} for metric, its in by_metric.items() if its.domains}
    if len(found) < 2:
        return None
    (a, b, _), means = arm_labels(pair), list({mean.place: None for its in by_metric.values() for mean in its.means})

    def label(metric: str) -> Cell:
        title = labelled(evidence.board.metrics[metric].label, evidence.is_partial(metric, *pair.systems))
        return Cell(title, seeds_label(pair, evidence.headline(pair, metric)["macro"]))

    def cell(finding: Finding | None) -> Cell:
        if finding is None or finding.difference is None:
            return Cell("none", style="faint")
        return Cell(finding.word, number(finding.difference, signed=True), finding.style or "faint")

    allow = "Verdicts allow for the number of domains, but not of metrics."
    return ReportTable(
        f"verdicts_{'rq2' if pair.question == CURVE else pair.question}",
        Text("How ", a, " does against ", b, f", on the main metrics. {allow}"),
        ["metric", *means, *evidence.sizes],
        [[[label(m), *(cell(found[m].get(place)) for place in (*means, *evidence.sizes))] for m in found]],
        pl.DataFrame(
            [{"arm_a": str(a), "arm_b": str(b), "metric": m, **vars(f)} for m in found for f in found[m].values()],
            infer_schema_length=None,
        ),
    )


def trade_offs_section(evidence: Evidence) -> ReportSection:
    blocks = [
        *_shares(evidence),
        *unanswered_ablations(evidence),
        *_between_domains(evidence),
        *_against_cost(evidence),
    ]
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


def _shortlist(decision: Decision, most: int, candidates: Sequence[Candidate]) -> list[Candidate]:
    """A partial system's score is over other meetings, so it cannot share an axis with the others'."""
    whole = [candidate for candidate in candidates if not candidate.is_partial]
    return at_most(most, whole, lambda candidate: is_in_the_answer(decision, candidate))


def _left_out(decision: Decision, shown: Sequence[Candidate], why: str) -> Text:
    rest = [candidate for candidate in decision.ranking if candidate not in shown]
    partial, others = ([c.name for c in rest if c.is_partial == is_partial] for is_partial in (True, False))
    return Text(
        Text(" Not shown, as partial: ", some_named(partial, 3), ".") if partial else None,
        Text(f" Not shown, as {why}: ", some_named(others, 3), ".") if others else None,
    )


def _between_domains(evidence: Evidence) -> Iterator[Block]:
    decision, domains = evidence.decision, evidence.domains_for(evidence.decision.metric)
    shown = _shortlist(decision, _MOST_IN_A_TRADE_OFF, decision.ranking)
    best = {domain: found.candidate for domain in domains if (found := best_on_shared_meetings(decision, domain))}
    shown += {c.name: c for c in best.values() if c not in shown}.values()
    if len(shown) < 2 or len(domains) < 2:
        return
    mark = "lowest" if decision.lower_is_better else "highest"
    if counts := counts_in_words(decision, shown):
        mark = "best on shared meetings"
    rows = [
        Dot(
            label_with_count(decision, candidate),
            candidate.by_domain[domain],
            note=mark if candidate == best.get(domain) else "",
            style="best" if candidate == best.get(domain) else "",
            heading="" if position else domain,
        )
        for domain in domains
        for position, candidate in enumerate(shown)
    ]
    caption = (
        f"The trade-off between domains: {decision.goal.metric.label} of the leading systems, and each domain's best."
    )
    yield Dots(Text(caption, counts, _left_out(decision, shown, "ranked lower")), rows, are_gaps=False)


def _against_cost(evidence: Evidence) -> Iterator[Block]:
    decision, tested = evidence.decision, len(evidence.board.panel.meetings)
    costs = [(candidate, candidate.cost) for candidate in decision.ranking if candidate.cost]
    if not costs:
        return
    shown = _shortlist(decision, MOST_ROWS, [candidate for candidate, cost in costs if cost.money is not None])
    if len(shown) > 1:
        caption = (
            f"Quality against cost: {decision.goal.metric.label} with its 95% interval, for the leading systems in "
            f"order of price. {weights_in_words(decision)} Prices are for a thousand meetings."
        )
        rows = [
            Dot(
                label_with_count(decision, c),
                c.score,
                c.ci_low,
                c.ci_high,
                f"costs {cost.price}",
                "best" * (c == decision.cheapest),
            )
            for c, cost in sorted(costs, key=lambda entry: entry[1].money or 0)
            if c in shown
        ]
        left_out = _left_out(decision, shown, "ranked lower or without a price")
        yield Dots(Text(caption, counts_in_words(decision, shown), left_out), rows, are_gaps=False)
    cells = [
        [
            label_of(c),
            cost.basis,
            str(len(c.systems)),
            f"{c.meetings:,} of {decision.meetings:,}",
            number(c.score),
            cost.price,
            cost.time,
        ]
        for c, cost in costs
    ]
    data = [{"system": c.name, "is_partial": c.is_partial, "score": c.score, **vars(cost)} for c, cost in costs]
    yield ReportTable(
        "costs",
        f"The price and time are for a thousand meetings like the {counted(tested, 'test meeting')}.",
        ["system", "basis", "seeds", "meetings scored", "score", "price", "time"],
        [cells],
        pl.DataFrame(data, infer_schema_length=None),
        label_columns=2,
        folded_as="" if shown else "The time that minutes take",
    )
