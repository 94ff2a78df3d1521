"""The page's section for the study's questions. Each gets one sentence, one picture and a grid of verdicts."""

from collections.abc import Sequence

from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, NEEDS_SEEDS, UNDECIDED
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.answers import ResearchAnswer
from meetmix_assets.report.blocks import Block, Dots, Folded, ReportSection
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.budget_curve import curve_steps
from meetmix_assets.report.findings.verdicts import WHY_UNDECIDED, arm_labels
from meetmix_assets.report.pictures import gap_dot, gaps_by_domain, verdict_grid

_MOST_ROWS = 12


def question_section(evidence: Evidence, answer: ResearchAnswer) -> ReportSection:
    lead, metric = answer.lead, answer.metric
    if lead is None or metric is None or not evidence.verdicts(lead, metric):
        return ReportSection(answer.question, answer.title, [answer.sentence, *answer.details])
    asked = [c for c in evidence.comparisons if c.question == answer.question and evidence.verdicts(c, metric)]
    blocks: list[Block | None]
    if answer.question in ("baseline", "rq5"):
        blocks = [
            answer.sentence.partition(" Of ")[0],
            _overall_gaps(evidence, asked, metric),
            verdict_grid(evidence, lead),
        ]
    elif answer.question == "rq2" and len(steps := curve_steps(evidence, lead, metric)) > 1:
        whole = Comparison("rq2", steps[-1].a, steps[0].b, None)
        shown = whole if evidence.verdicts(whole, metric) else steps[-1]
        blocks = [
            _brief(evidence, shown, metric),
            _overall_gaps(evidence, steps, metric),
            verdict_grid(evidence, shown),
        ]
    else:
        blocks = [_brief(evidence, lead, metric), gaps_by_domain(evidence, lead, metric), verdict_grid(evidence, lead)]
    more = Folded("In more words", [answer.sentence, *answer.details])
    return ReportSection(answer.question, answer.title, [*filter(None, blocks), more])


def _brief(evidence: Evidence, comparison: Comparison, metric: str) -> str:
    rows, (a, b, shared) = evidence.verdicts(comparison, metric), arm_labels(comparison)
    columns = [column for column in evidence.columns_for(metric) if column != "micro"]
    better, worse = evidence.better_and_worse(metric)
    clauses = []
    for verdict, word in ((better, "better"), (worse, "worse"), (EQUIVALENT, "equivalent")):
        found = [column for column in columns if rows[column]["verdict"] == verdict]
        places = ["overall"] if "macro" in found else []
        if domains := [column for column in found if column != "macro"]:
            places.append(f"in {', '.join(domains)}")
        if places:
            clauses.append(f"{word} {' and '.join(places)}")
    setting = f" ({shared})" if shared else ""
    if clauses:
        return f"Compared with {b}, {a} is {', but '.join(clauses)}{setting}."
    verdicts = {rows[column]["verdict"] for column in columns}
    why = next(verdict for verdict in (NEEDS_SEEDS, CANNOT_TELL, *UNDECIDED) if verdict in verdicts)
    return f"Cannot tell yet between {a} and {b}{setting}: {WHY_UNDECIDED[why]}."


def _overall_gaps(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> Dots:
    rows = []
    for comparison in comparisons[:_MOST_ROWS]:
        a, b, _ = arm_labels(comparison)
        label = {"rq5": comparison.a.recipe.model, "baseline": a}.get(comparison.question, f"{b} to {a}")
        rows.append(gap_dot(evidence, metric, label, evidence.verdicts(comparison, metric)["macro"]))
    what = {"rq5": "balanced minus natural", "baseline": "each system minus the baseline"}
    more = f" The first {_MOST_ROWS} of {len(comparisons)} are shown." if len(comparisons) > _MOST_ROWS else ""
    return Dots(
        f"Macro {evidence.board.metrics[metric].label}: {what.get(comparisons[0].question, 'what each step gains')}, "
        f"with 95% intervals. Each row is judged by itself.{more}",
        rows,
    )
