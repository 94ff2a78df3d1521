"""The answer to "what does a larger budget buy?", over the whole curve and not only its last step."""

from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.blocks import number
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import arm_labels, findings_on
from meetmix_assets.report.findings.wording import WHY_UNDECIDED, decided, in_words
from meetmix_assets.study.budget import format_budget


def curve_answer(evidence: Evidence, lead: Comparison, metric: str) -> tuple[str, bool]:
    """Return a description of every step of the curve and of the whole of it, and whether the answer is open."""
    curve, said, is_open = evidence.curve(lead, metric), [], True
    for step in (*curve.steps, *curve.whole):
        findings = [finding for finding in findings_on(evidence, step, metric) if finding.place != "micro"]
        smaller, larger = (format_budget(arm.recipe.budget_tokens or 0) for arm in (step.b, step.a))
        start = f"{'From' if step in curve.steps else 'Over the whole curve, from'} {smaller} to {larger} tokens"
        if clear := decided(findings):
            said.append(f"{start}, {in_words('the larger budget', clear)}.")
            is_open = False
        else:
            place, outcome, difference = findings[-1]
            said.append(f"{start}, {WHY_UNDECIDED[outcome]} ({place} {number(difference, signed=True)}).")
    label = evidence.board.metrics[metric].label
    return f"{label} ({arm_labels(lead)[2]}): {' '.join(said)}" if said else "", is_open
