"""The report's answer and its terms, for a reader who has one minute and has not read the paper."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from meetmix_assets.core.text import Part, Text, command, joined, named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.gaps import EQUIVALENT
from meetmix_assets.decision.ranking import LEAST_COVERAGE
from meetmix_assets.decision.result import Decision, Gains
from meetmix_assets.report.blocks import Block, Folded, ReportSection, ReportTable
from meetmix_assets.report.caveats import flaws_of, leaders_contradictions
from meetmix_assets.report.choice import label_of, labelled, most_to_lose
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import cures
from meetmix_assets.report.findings.wording import OVERALL, Finding, PairFindings, in_words
from meetmix_assets.report.pictures import gaps_picture, weights_in_words
from meetmix_assets.study import System
from meetmix_assets.study.budget import format_budget
from meetmix_assets.study.metrics import LIKELIHOOD

_METRICS = {
    "rougeLsum": "the overlap in wording with the reference, which is the minutes that came with the meeting",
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
    "balanced": "balanced (equal tokens from each domain)",
    "natural": "natural (tokens by the domains' sizes)",
    "example": "example (equal meetings from each domain)",
}
_UNTRAINED = {
    "zero-shot": ("untrained model", " (zero-shot)"),
    "frozen": ("earlier model", " (frozen)"),
    "external": ("set", " of minutes made elsewhere (external)"),
}


def what_was_compared(evidence: Evidence) -> str:
    """The page's first sentence, which defines the words that the systems' short names are made of."""
    if not (scored := [evidence.systems[key] for key in evidence.board.scores.get(evidence.usual_metric, {})]):
        return ""
    kinds, adapters = Counter(system.kind for system in scored), [system for system in scored if system.mixture]
    others = _listed([counted(kinds[kind], noun) + more for kind, (noun, more) in _UNTRAINED.items() if kinds[kind]])
    meetings = f"{counted(sum(evidence.sizes.values()), 'test meeting')} from {counted(len(evidence.sizes), 'domain')}"
    if not adapters:
        return f"This study compared {others} on {meetings} (kinds of meeting)."
    return (
        f"This study fine-tuned {_training(adapters)}, and compared the results{others and ' with '}{others} on "
        f"{meetings} (kinds of meeting)."
    )


def _training(adapters: Sequence[System]) -> str:
    models, schemes = (list(dict.fromkeys(getattr(s, axis) for s in adapters)) for axis in ("model", "scheme"))
    seeds = Counter((s.model, s.scheme, s.budget_tokens, s.condition) for s in adapters).values()
    said = f"{_listed(models)} on the {'mixtures' if schemes[1:] else 'mixture'} "
    said += _listed([_SCHEMES.get(scheme, scheme) for scheme in schemes])
    if len(budgets := sorted({s.budget_tokens for s in adapters if s.budget_tokens})) > 1:
        said += f", of {format_budget(budgets[0])} to {format_budget(budgets[-1])} tokens"
    if any(system.condition == "pruned" for system in adapters):
        said += f", {'with and ' * any(s.condition != 'pruned' for s in adapters)}without filler lines (pruned)"
    most = f"{'up to ' * (min(seeds) < max(seeds))}{counted(max(seeds), 'seed')}"
    return f"{said}, with {most} (a seed is one random run of training)"


def _listed(items: Sequence[str]) -> str:
    return joined([", ".join(items[:-1]), *items[-1:]], " and ")


def choice_section(evidence: Evidence) -> ReportSection:
    """The answer, what weakens it, and the gaps between the two systems that it is about."""
    decision = evidence.decision
    blocks: list[Block] = [decision.headline]
    if leader := decision.leader:
        size = counted(decision.meetings, "test meeting")
        size += f" and {counted(len(leader.systems), 'seed')}" if leader.condition else ""
        blocks.append(joined([decision.reason, most_to_lose(decision), f"This rests on {size}."]))
        pair = [*leader.systems, *(decision.rival.systems if decision.rival else ())]
        blocks += [*leaders_contradictions(evidence), *flaws_of(evidence, pair), *filter(None, [decision.on_cost])]
    elif decision.reason:
        blocks.append(decision.reason)
    blocks += [_picture(evidence, _findings(evidence, gains)) for gains in decision.gains[:1]]
    return ReportSection("choice", "Which system to use", blocks)


def reasons_section(evidence: Evidence) -> ReportSection:
    blocks: list[Block] = [*evidence.decision.cautions, *_trust(evidence)]
    if gains := list(_gains(evidence)):
        blocks.append(Folded("What each domain gains or loses", gains))
    return ReportSection("confidence", "How far to trust this", blocks)


def terms_section(evidence: Evidence) -> ReportSection:
    names = pl.DataFrame([*evidence.short_names.items()], {"key": pl.String, "short name": pl.String}, orient="row")
    rows = [[Text(Part("code", key)), short] for key, short in names.rows()]
    table = ReportTable(
        "names", "Commands and SQL take the keys.", names.columns, [rows], names, 2, False, "Every name"
    )
    return ReportSection("compared", "Terms", [*_terms(evidence), table])


def _terms(evidence: Evidence) -> Iterator[str]:
    if domains := ", ".join(f"{domain} ({size:,})" for domain, size in evidence.sizes.items()):
        yield f"The domains, with their numbers of test meetings, are {domains}."
    if adapter := next((key for key, system in evidence.systems.items() if system.mixture), None):
        yield Text(
            *("A key such as ", Part("code", adapter), " gives the model, the mixture, the training tokens, the "),
            "transcripts and the seed. A short name has only the parts that differ. One without a seed is a recipe, "
            "and stands for the mean over its seeds.",
        )
    if any(evidence.analysis.partial.values()):
        yield (
            f"A partial system has under {LEAST_COVERAGE:.0%} of the best-covered system's scores in some domain. It "
            "may have skipped the hard meetings, so only its gaps can be compared, which are over shared meetings."
        )
    measures = (
        f"{evidence.board.metrics[m].title} is {_METRICS.get(m, 'a metric of this study')}"
        for m in evidence.analysis.metrics
    )
    if said := ". ".join(measures):
        yield f"{said}. Macro is the unweighted mean of the domains' scores, and micro is the mean over all meetings."


def _findings(evidence: Evidence, gains: Gains) -> PairFindings:
    leader, metric = evidence.decision.ranking[0], evidence.board.metrics[gains.metric]
    domains = [Finding.of(vars(gains.by_domain[domain]), metric) for domain in evidence.domains_for(metric.name)]
    overall = Finding.of(vars(gains.overall), metric, OVERALL)
    return PairFindings(
        label_of(leader), labelled(named(gains.rival), gains.is_partial), metric, "", domains, [overall]
    )


def _picture(evidence: Evidence, found: PairFindings) -> Block:
    metric = found.metric
    meaning = f"{metric.title} is {_METRICS[metric.name]}." if metric.name in _METRICS else None
    return gaps_picture(
        found, joined([weights_in_words(evidence.decision), _why_stricter(evidence.decision, found), meaning])
    )


def _why_stricter(decision: Decision, found: PairFindings) -> str | None:
    overall = found.means[0]
    ends = [abs(end) for end in (overall.ci_low, overall.ci_high) if end is not None]
    is_inside = bool(ends) and max(ends) <= decision.goal.margins.get(found.metric.name, 0)
    if overall.outcome == EQUIVALENT or not is_inside:
        return None
    return (
        "The overall verdict allows for the number of rivals, which the intervals and the domains' verdicts do not, "
        "so the overall gap is not shown to be within the margin, although its interval is."
    )


def _gains(evidence: Evidence) -> Iterator[Block]:
    for position, gains in enumerate(evidence.decision.gains):
        found, role = _findings(evidence, gains), "the untrained model" if gains.role == "zero-shot" else gains.role
        yield Text(f"On {found.metric.label} against {role}, ", found.b, ": ", in_words("it", found.findings), ".")
        if position:
            yield gaps_picture(
                found, joined([weights_in_words(evidence.decision), _why_stricter(evidence.decision, found)])
            )


def _trust(evidence: Evidence) -> Iterator[str]:
    decision = evidence.decision
    if not decision.gains:
        return
    closest = {domain: vars(gap) for domain, gap in decision.gains[0].by_domain.items()}
    said = [
        "A gap is called clear, better or worse only if chance alone would give it less than one time in twenty, "
        "allowing for the number of domains. So a domain's interval can miss zero and still be unclear.",
        *cures(closest, list(closest)),
    ]
    if decision.open_rival:
        said.append(Text(command("advise"), " says what would sharpen the choice."))
    yield joined(said)
