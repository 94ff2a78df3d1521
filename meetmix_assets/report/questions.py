"""The page's section for the study's questions. Each gets one sentence, one picture and a grid of verdicts."""

from collections.abc import Sequence

from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.answers import ResearchAnswer
from meetmix_assets.report.blocks import Block, Dots, Folded, ReportSection
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.baseline import baseline_answer
from meetmix_assets.report.findings.verdicts import arm_labels, findings_on
from meetmix_assets.report.findings.wording import WHY_UNDECIDED, decided, in_words
from meetmix_assets.report.pictures import gap_dot, gaps_by_domain, verdict_grid

_MOST_ROWS = 12


def question_section(evidence: Evidence, answer: ResearchAnswer) -> ReportSection:
    lead, metric = answer.lead, answer.metric
    if lead is None or metric is None or not evidence.headline(lead, metric):
        return ReportSection(answer.question, answer.title, [answer.sentence, *answer.details])
    asked = [c for c in evidence.comparisons if c.question == answer.question and evidence.headline(c, metric)]
    if answer.question in ("baseline", "rq5"):
        said = answer.sentence if answer.question == "rq5" else baseline_answer(evidence, metric, brief=True)[0]
        picture = _overall_gaps(evidence, asked, metric)
    elif answer.question == "rq2" and len((curve := evidence.curve(lead, metric)).steps) > 1:
        lead = [*curve.steps, *curve.whole][-1]
        said, picture = _brief(evidence, lead, metric), _overall_gaps(evidence, curve.steps, metric)
    else:
        said, picture = _brief(evidence, lead, metric), gaps_by_domain(evidence, lead, metric)
    blocks: list[Block | None] = [said, picture, verdict_grid(evidence, lead, answer.question)]
    more = Folded("In more words", [answer.sentence, *answer.details])
    return ReportSection(answer.question, answer.title, [*filter(None, blocks), more])


def _brief(evidence: Evidence, comparison: Comparison, metric: str) -> str:
    a, b, shared = arm_labels(comparison)
    findings = [finding for finding in findings_on(evidence, comparison, metric) if finding.place != "micro"]
    setting = f" ({shared})" if shared else ""
    if clear := decided(findings):
        return f"Compared with {b}, {in_words(a, clear, brief=True)}{setting}."
    why = next(why for outcome, why in WHY_UNDECIDED.items() if any(f.outcome == outcome for f in findings))
    return f"Cannot tell yet between {a} and {b}{setting}: {why}."


def _overall_gaps(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> Dots:
    rows = []
    for comparison in comparisons[:_MOST_ROWS]:
        a, b, _ = arm_labels(comparison)
        label = {"rq5": comparison.a.recipe.model, "baseline": a}.get(comparison.question, f"{b} to {a}")
        rows.append(gap_dot(evidence, metric, label, evidence.headline(comparison, metric)["macro"]))
    what = {"rq5": "balanced minus natural", "baseline": "each system minus the baseline"}
    more = f" The first {_MOST_ROWS} of {len(comparisons)} are shown." if len(comparisons) > _MOST_ROWS else ""
    return Dots(
        f"Macro {evidence.board.metrics[metric].label}: {what.get(comparisons[0].question, 'what each step gains')}, "
        f"with 95% intervals. Each row is judged by itself.{more}",
        rows,
    )
