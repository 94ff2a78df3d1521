"""The page's section for the study's questions. Each gets one sentence, one picture and a grid of verdicts."""

from dataclasses import replace

from meetmix_assets.core.text import Text, named, some_named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.result import Challenger
from meetmix_assets.report.answers import ResearchAnswer, across_models, by_model
from meetmix_assets.report.blocks import Block, Dots, Folded, ReportSection
from meetmix_assets.report.caveats import flaws_of
from meetmix_assets.report.choice import at_most, labelled
from meetmix_assets.report.domain_worth import ablations_beside, worth_in_words, worth_picture
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import findings_on
from meetmix_assets.report.findings.wording import BETTER, OVERALL, Finding, PairFindings
from meetmix_assets.report.pictures import MOST_ROWS, gaps_picture, verdict_grid, weights_in_words

_Blocks = list[Block | None]


def question_section(evidence: Evidence, answer: ResearchAnswer) -> ReportSection:
    lead, metric = answer.lead, answer.metric
    if lead is None or metric is None or not evidence.headline(lead, metric):
        return ReportSection(answer.question, answer.title, [answer.sentence, *answer.details])
    show = {"baseline": _against_baseline, "rq2": _along_the_curve, "rq5": _across_models, "domains": _of_domains}.get(
        lead.question, _of_a_pair
    )
    more = Folded("In more words", [answer.sentence, *answer.details]) if lead.question != "baseline" else None
    blocks = [*show(evidence, lead, metric), *([more] if more else answer.details)]
    return ReportSection(answer.question, answer.title, list(filter(None, blocks)))


def _brief(evidence: Evidence, comparison: Comparison, metric: str) -> PairFindings:
    return findings_on(evidence, comparison, metric).with_one_mean(evidence.decision.goal.weighting)


def _of_a_pair(evidence: Evidence, lead: Comparison, metric: str) -> _Blocks:
    found = _brief(evidence, lead, metric)
    size = f"{counted(evidence.headline(lead, metric)['macro']['n'], 'test meeting')}."
    grid = verdict_grid(evidence, lead, {m: _brief(evidence, lead, m) for m in evidence.analysis.metrics})
    return [found.sentence(brief=True), *flaws_of(evidence, lead.systems), gaps_picture(found, size), grid]


def _along_the_curve(evidence: Evidence, lead: Comparison, metric: str) -> _Blocks:
    curve = evidence.curve(lead, metric)
    if not curve.whole:
        return _of_a_pair(evidence, lead, metric)
    steps = [_brief(evidence, step, metric) for step in curve.steps]
    rows = [replace(mean, place=Text(step.b, " to ", step.a)).dot() for step in steps for mean in step.means]
    caption = f"{steps[0].metric.label}: what each step gains, with 95% intervals. Each row is judged by itself"
    picture = Dots(f"{caption} ({steps[0].means[0].place}).", rows) if rows else None
    return [*_of_a_pair(evidence, curve.whole[0], metric), picture]


def _across_models(evidence: Evidence, lead: Comparison, metric: str) -> _Blocks:
    comparisons = by_model(evidence, lead, metric)
    models = {model: _brief(evidence, comparison, metric) for model, comparison in comparisons.items()}
    rows = [dot for model, found in models.items() for dot in found.dots(f"{model}: {found.a} minus {found.b}")]
    return [
        across_models(models)[0],
        *flaws_of(evidence, [system for comparison in comparisons.values() for system in comparison.systems]),
        Dots(f"{evidence.board.metrics[metric].label}: each model's gaps, with 95% intervals.", rows),
    ]


def _of_domains(evidence: Evidence, lead: Comparison, metric: str) -> _Blocks:
    systems = [system for comparison in ablations_beside(evidence, lead, metric) for system in comparison.systems]
    sentence, _ = worth_in_words(evidence, lead, metric, brief=True)
    return [sentence, *flaws_of(evidence, systems), worth_picture(evidence, lead, metric)]


def _against_baseline(evidence: Evidence, _lead: Comparison, metric: str) -> _Blocks:
    result, leader = evidence.analysis.baseline[metric], evidence.decision.leader
    assert result is not None, "the answer is about a metric that has one"

    def overall(challenger: Challenger, metric: str, place: str = OVERALL) -> Finding:
        return Finding.of(vars(challenger.gap) | {"verdict": challenger.verdict}, evidence.board.metrics[metric], place)

    def must_stay(challenger: Challenger) -> bool:
        return overall(challenger, metric).outcome == BETTER or (leader is not None and challenger.name == leader.name)

    shown = at_most(MOST_ROWS, result.challengers, must_stay)
    rest = [challenger.name for challenger in result.challengers if challenger not in shown]
    caption = Text(
        f"{evidence.board.metrics[metric].label}: each system minus the baseline, ",
        evidence.label(result.baseline, metric),
        f", with 95% intervals. {weights_in_words(evidence.decision)} Verdicts allow for the number of systems.",
        Text(f" Not shown: {len(rest)} more, none clearly better: ", some_named(rest, 3), ".") if rest else None,
    )
    rows = [overall(c, metric, labelled(named(c.name), c.is_partial)).dot() for c in shown]

    first = result.challengers[0].name
    asked = (c for c in evidence.comparisons if c.question == "baseline" and evidence.headline(c, metric))
    pair = next(c for c in asked if evidence.headline(c, metric)["macro"]["arm_a"] == first)
    names = {*pair.a.recipe.systems.values(), pair.a.recipe.name()}  # The judge may have scored only one seed.
    by_metric = {
        m: replace(findings_on(evidence, pair, m), means=[overall(c, m) for c in found.challengers if c.name in names])
        for m, found in evidence.analysis.baseline.items()
        if found
    }
    flaws = flaws_of(evidence, pair.systems)
    return [result.sentence, *flaws, Dots(caption, rows), verdict_grid(evidence, pair, by_metric)]
