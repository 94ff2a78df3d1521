"""The report's answer and its terms, for a reader who has one minute and has not read the paper."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from meetmix_assets.core.wording import counted
from meetmix_assets.decision.gaps import Gap
from meetmix_assets.decision.result import CLEAR, Decision
from meetmix_assets.report.blocks import Block, Cell, Dots, Folded, ReportSection, ReportTable, number, span_in_words
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.baseline import baseline_answer
from meetmix_assets.report.findings.verdicts import Rows, cures
from meetmix_assets.report.findings.wording import findings_in, in_words
from meetmix_assets.report.pictures import gap_dot, in_a_word
from meetmix_assets.study.metrics import LIKELIHOOD

_KINDS = {
    "adapter": ("fine-tuned model", "trained on a mixture of the domains"),
    "zero-shot": ("zero-shot model", "which got no fine-tuning"),
    "frozen": ("frozen model", "which is not trained again"),
    "external": ("set", "of minutes made elsewhere"),
}
_METRICS = {
    "rougeLsum": "the overlap in wording with the reference, which is the minutes that a person wrote",
    "bertscore_f1": "the overlap in meaning with the reference",
    LIKELIHOOD: "how probable the model finds the reference minutes",
    "completeness": "the share of the reference's facts that the minutes capture, as a model judges it",
    "faithfulness": "the share of the minutes' facts that the transcript supports, as a model judges it",
    "decisions": "the share of the reference's decisions that the minutes record with the same outcome",
    "actions": "the share of the reference's actions that the minutes record with the same owner and deadline",
    "figures": "the share of the reference's amounts, dates and counts that the minutes record with the same value",
    "bertscore_precision": "how much of the minutes' meaning is in the reference",
    "bertscore_recall": "how much of the reference's meaning is in the minutes",
    "conciseness": "the share of the minutes' facts that the reference also records, as a model judges it",
}
_SCHEMES = {
    "balanced": "A balanced mixture gives each domain the same number of training tokens.",
    "natural": "A natural mixture follows the domains' sizes.",
    "example": "An example mixture gives each domain the same number of meetings.",
}
_GAINS_COLUMNS = ("arm_a", "arm_b", "metric", "domain", "n", "score_a", "score_b", "difference", "ci_low", "ci_high")


def choice_section(evidence: Evidence) -> ReportSection:
    """The first screen: the answer, how sure it is, and the gap in each domain."""
    decision = evidence.decision
    return ReportSection("choice", "Which system to use", [decision.headline, _how_sure(decision), *_picture(evidence)])


def reasons_section(evidence: Evidence) -> ReportSection:
    decision = evidence.decision
    baseline, _ = baseline_answer(evidence, decision.metric)
    blocks: list[Block] = [*filter(None, [decision.on_cost, baseline]), *decision.cautions, *_trust(decision)]
    if gains := list(_gains(evidence)):
        blocks.append(Folded("What each domain gains or loses", gains))
    return ReportSection("confidence", "How far to trust this", blocks)


def terms_section(evidence: Evidence) -> ReportSection:
    names = pl.DataFrame([*evidence.short_names.items()], {"key": pl.String, "short name": pl.String}, orient="row")
    rows = [[f"`{key}`", short] for key, short in names.rows()]
    table = ReportTable(
        "names", "Commands and SQL take the keys.", names.columns, [rows], names, 2, False, "Every name"
    )
    return ReportSection("compared", "What was compared, and the terms", [*_what_was_compared(evidence), table])


def _how_sure(decision: Decision) -> str:
    said = [decision.reason]
    runner_up = decision.ranking[1] if len(decision.ranking) > 1 else None
    if decision.verdict == CLEAR and not decision.reason and runner_up and runner_up.gap:
        gap = runner_up.gap
        said.append(
            f"Its gap to the next is {number(gap.difference, signed=True)}{span_in_words(gap.ci_low, gap.ci_high)}."
        )
    if decision.leader:
        seeds = len(decision.leader.systems)
        size = counted(decision.meetings, "test meeting") + (
            f" and {counted(seeds, 'seed')}" if decision.leader.condition else ""
        )
        said.append(f"This rests on {size}.")
    return " ".join(filter(None, said))


def _picture(evidence: Evidence) -> Iterator[Block]:
    decision = evidence.decision
    if decision.leader is None or not decision.gains:
        return
    gains, metric = decision.gains[0], decision.goal.metric
    rows = [gap_dot(evidence, metric.name, d, vars(gains.by_domain[d])) for d in evidence.domains_for(metric.name)]
    meaning = f" {metric.title} is {_METRICS[metric.name]}." if metric.name in _METRICS else ""
    yield Dots(
        f"{metric.label}: {decision.leader.name} minus {gains.role}, {gains.rival}, with 95% intervals.{meaning}", rows
    )


def _what_was_compared(evidence: Evidence) -> Iterator[str]:
    scored = [evidence.systems[key] for key in evidence.board.scores.get(evidence.usual_metric, {})]
    if not scored:
        return
    kinds = Counter(system.kind for system in scored)
    parts = [
        f"{counted(kinds[kind], noun)}{' ' if kind == 'external' else ', '}{more}"
        for kind, (noun, more) in _KINDS.items()
        if kinds[kind]
    ]
    domains = ", ".join(f"{domain} ({size:,})" for domain, size in evidence.sizes.items())
    systems = f"{counted(len(scored), 'system')} {'was' if len(scored) == 1 else 'were'}"
    yield (
        f"{systems} scored on {counted(sum(evidence.sizes.values()), 'test meeting')} in "
        f"{counted(len(evidence.sizes), 'domain')} (a domain is one kind of meeting): {domains}. "
        f"The systems are: {'; '.join(parts)}."
    )
    if adapters := [system for system in scored if system.mixture]:
        schemes, conditions = {system.scheme for system in adapters}, {system.condition for system in adapters}
        terms = [sentence for scheme, sentence in _SCHEMES.items() if scheme in schemes]
        if "pruned" in conditions:
            terms.append("Pruned means that filler lines were removed from the training transcripts.")
        yield " ".join(
            [
                f"A key such as `{adapters[0].key}` gives the model, the mixture, the training tokens, the transcripts "
                "and the seed, which is the number that decides a run's luck. A short name has only the parts that "
                "differ, and one without a seed stands for the mean over its seeds.",
                *terms,
            ]
        )
    measures = (
        f"{evidence.board.metrics[m].title} is {_METRICS.get(m, 'a metric of this study')}"
        for m in evidence.analysis.metrics
    )
    if said := ". ".join(measures):
        yield f"{said}. Macro is the mean of the domains' scores, and micro is the mean over all meetings."


def _rows(gaps: dict[str, Gap]) -> Rows:
    return {domain: vars(gap) for domain, gap in gaps.items()}


def _gains(evidence: Evidence) -> Iterator[Block]:
    decision = evidence.decision
    if decision.leader is None or not decision.gains:
        return
    domains = evidence.domains_for(decision.metric)
    for gains in decision.gains:
        findings = findings_in(_rows(gains.by_domain), domains, decision.goal.metric)
        yield f"Against {gains.role}, {gains.rival}: {in_words('it', findings)}."

    def cell(gap: Gap) -> Cell:
        return Cell(number(gap.difference, signed=True), *in_a_word(evidence, decision.metric, gap.verdict))

    leader = decision.leader
    data = [
        {"arm_a": leader.name, "arm_b": gains.rival, "metric": decision.metric, **vars(gains.by_domain[domain])}
        for gains in decision.gains
        for domain in domains
    ]
    yield ReportTable(
        "gains",
        f"{decision.goal.metric.label} of {leader.name}, and how far it is from the others. "
        f"{counted(decision.meetings, 'test meeting')}, {counted(len(leader.systems), 'seed')}.",
        ["domain", "score", *(f"minus {gains.role}" for gains in decision.gains)],
        [[[d, number(leader.by_domain[d]), *(cell(g.by_domain[d]) for g in decision.gains)] for d in domains]],
        pl.DataFrame(data, infer_schema_length=None).select(*_GAINS_COLUMNS, "verdict"),
    )


def _trust(decision: Decision) -> Iterator[str]:
    if not decision.gains:
        return
    closest = decision.gains[0].by_domain
    said = [
        "A gap is called clear, better or worse only if chance alone would give it less than one time in twenty, "
        "allowing for the number of domains. So a domain's interval can miss zero and still be unclear."
    ]
    said += cures(_rows(closest), list(closest))
    if decision.open_rival:
        said.append("`meetmix advise` says how many more seeds or meetings would settle the choice.")
    yield " ".join(said)
