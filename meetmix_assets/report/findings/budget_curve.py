"""The answer to "what does a larger budget buy?", over the whole curve and not only its last step."""

from dataclasses import replace
from itertools import pairwise

from meetmix_assets.decision.gaps import EQUIVALENT, HIGHER, LOWER
from meetmix_assets.decision.questions import Arm, Comparison
from meetmix_assets.report.blocks import number
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import WHY_UNDECIDED, arm_labels, places
from meetmix_assets.study.budget import format_budget


def curve_steps(evidence: Evidence, lead: Comparison, metric: str) -> list[Comparison]:
    """Return the steps between the neighbouring scored budgets of the lead's recipe, smallest budget first."""
    shared, scores = replace(lead.a.recipe, budget_tokens=None), evidence.board.scores[metric]
    ladder = [
        r
        for r in evidence.recipes
        if r.budget_tokens and replace(r, budget_tokens=None) == shared and r.runs_in(scores)
    ]
    ladder.sort(key=lambda recipe: recipe.budget_tokens or 0)
    steps = [Comparison("rq2", Arm((larger,)), Arm((smaller,)), None) for smaller, larger in pairwise(ladder)]
    return [step for step in steps if evidence.verdicts(step, metric)]


def budget_curve(evidence: Evidence, lead: Comparison, metric: str) -> tuple[str, bool]:
    """Return a description of every step of the curve and of the whole of it, and whether the answer is open."""
    if not (steps := curve_steps(evidence, lead, metric)):
        return "", True
    whole = [Comparison("rq2", steps[-1].a, steps[0].b, None)] if len(steps) > 1 else []
    columns = [column for column in evidence.columns_for(metric) if column != "micro"]
    said, is_open = [], True
    for step in (*steps, *whole):
        if not (rows := evidence.verdicts(step, metric)):
            continue
        smaller, larger = (format_budget(arm.recipe.budget_tokens or 0) for arm in (step.b, step.a))
        start = f"{'From' if step in steps else 'Over the whole curve, from'} {smaller} to {larger} tokens"
        if clear := [
            f"{verb} in {where}"
            for v, verb in ((HIGHER, "rises"), (LOWER, "falls"), (EQUIVALENT, "stays within the margin"))
            if (where := places(rows, columns, v))
        ]:
            said.append(f"{start}, it {' and '.join(clear)}.")
            is_open = False
        else:
            last = rows[columns[-1]]
            said.append(
                f"{start}, {WHY_UNDECIDED[last['verdict']]} ({columns[-1]} {number(last['difference'], signed=True)})."
            )
    return f"{evidence.board.metrics[metric].label} ({arm_labels(lead)[2]}): {' '.join(said)}", is_open
