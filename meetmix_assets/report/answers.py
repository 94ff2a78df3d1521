"""Each question's answer in words, from its stored contrasts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.decision.cautions import not_scored, untrusted
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, HIGHER, LOWER, NEEDS_SEEDS, UNDECIDED
from meetmix_assets.decision.questions import CURVE, Comparison
from meetmix_assets.report.blocks import number
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.baseline import baseline_answer
from meetmix_assets.report.findings.budget_curve import curve_answer
from meetmix_assets.report.findings.verdicts import (
    Rows,
    arm_labels,
    between_arms,
    cures,
    disagreements,
    lead_comparison,
    seeds_label,
)
from meetmix_assets.report.findings.wording import BETTER, WORSE, outcome_of


@dataclass(frozen=True)
class ResearchQuestion:
    title: str
    needs: str
    """What a grid must hold for the study to ask this."""


QUESTIONS = {
    "baseline": ResearchQuestion("Does anything beat the baseline?", "a baseline"),
    "rq1": ResearchQuestion("Is a balanced mixture better than a natural one?", "both schemes at the same budget"),
    "rq2": ResearchQuestion("What do more training tokens buy?", "one scheme at two budgets"),
    "rq3": ResearchQuestion("Does pruning the training transcripts cost quality?", "one recipe pruned and unpruned"),
    "rq4": ResearchQuestion("Is it better to balance by tokens or by meetings?", "the scheme example beside balanced"),
    "rq5": ResearchQuestion("Does the effect of balancing hold for another model?", "both schemes for two models"),
    "schemes": ResearchQuestion("How do the other mixtures do?", "a scheme under [schemes]"),
    "models": ResearchQuestion("Does the model or its recipe matter?", "two models on the same mixture"),
    "zero-shot": ResearchQuestion("Does fine-tuning beat zero-shot?", "the scheme zero-shot for a trained model"),
}


@dataclass(frozen=True)
class ResearchAnswer:
    question: str
    title: str
    sentence: str
    details: list[str]
    is_open: bool
    lead: Comparison | None = None
    """The comparison that the answer is based on."""
    metric: str | None = None


def answers(evidence: Evidence) -> list[ResearchAnswer]:
    """Answer the questions that the study's grid asks."""
    asked = {comparison.question for comparison in evidence.comparisons}
    return [_answer(evidence, name) for name in QUESTIONS if name in asked]


def _answer(evidence: Evidence, name: str) -> ResearchAnswer:
    title, comparisons = QUESTIONS[name].title, [c for c in evidence.comparisons if c.question == name]
    systems = {system for comparison in comparisons for system in comparison.systems}
    lacking = [missing for missing in evidence.board.lacking if evidence.usual_metric in missing.metrics]
    unscored = not_scored(missing for missing in lacking if missing.system in systems)
    lead = lead_comparison(evidence, comparisons, evidence.usual_metric)
    if lead is None or (name == "rq5" and len(_models(evidence, comparisons, lead, evidence.usual_metric)) < 2):
        return ResearchAnswer(name, title, " ".join(["Cannot tell yet.", *unscored]), [], True)
    stated = {m: found for m in evidence.analysis.metrics if (found := _on_metric(evidence, comparisons, lead, m))[0]}
    if not stated:
        return ResearchAnswer(name, title, " ".join(["Cannot tell.", *untrusted(evidence.board)]), unscored, True)

    metric, *others = stated
    sentence, is_open = stated[metric]
    if is_open and (clear := [evidence.board.metrics[other].title for other in others if not stated[other][1]]):
        sentence += f" There is a clear result on {', '.join(clear)}."
    details = []
    if name == "rq5":
        for model, comparison in _models(evidence, comparisons, lead, metric).items():
            details += [
                f"{model}: {line}"
                for line in (between_arms(evidence, comparison, metric)[0], *_about(evidence, comparison, metric))
            ]
    elif name != "baseline":
        steps = evidence.curve(lead, metric).steps if name == "rq2" else [lead]
        for step in steps:
            a, b, _ = arm_labels(step)
            prefix = f"From {b} to {a}: " if len(steps) > 1 else ""
            sentence = " ".join([sentence, *disagreements(evidence, step)])
            details += [prefix + line for line in _about(evidence, step, metric)]
        details += _tally(evidence, comparisons, metric)
    return ResearchAnswer(name, title, sentence, [*details, *unscored], is_open, lead, metric)


def _on_metric(
    evidence: Evidence, comparisons: Sequence[Comparison], lead: Comparison, metric: str
) -> tuple[str, bool]:
    """Return the question's answer on one metric, which is empty if it has none, and whether it is open."""
    if lead.question == "baseline":
        return baseline_answer(evidence, metric)
    if lead.question == "rq2":
        return curve_answer(evidence, lead, metric)
    if lead.question == "rq5":
        models = _models(evidence, comparisons, lead, metric)
        return _across_models(evidence, models, metric) if len(models) > 1 else ("", True)
    # Often only some systems are judged, so the judge may have to speak on another comparison. Its sentence names it.
    shown = lead if evidence.headline(lead, metric) else lead_comparison(evidence, comparisons, metric)
    return between_arms(evidence, shown, metric) if shown else ("", True)


def _about(evidence: Evidence, comparison: Comparison, metric: str) -> list[str]:
    if not (rows := evidence.headline(comparison, metric)):
        return []
    said = cures(rows, evidence.domains_for(metric))
    return said + _beside_zero_shot(evidence, comparison, rows, metric)


def _tally(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> list[str]:
    verdicts = Counter(rows["macro"]["verdict"] for c in comparisons if (rows := evidence.headline(c, metric)))
    if verdicts.total() < 2 or "macro" not in evidence.columns_for(metric):
        return []
    same = f", equivalent in {verdicts[EQUIVALENT]}" if verdicts[EQUIVALENT] else ""
    return [
        f"Over all {verdicts.total()} such comparisons, macro {evidence.board.metrics[metric].title} is higher in "
        f"{verdicts[HIGHER]}, lower in {verdicts[LOWER]}{same} and undecided in {sum(verdicts[v] for v in UNDECIDED)}."
    ]


def _models(
    evidence: Evidence, comparisons: Sequence[Comparison], lead: Comparison, metric: str
) -> dict[str, Comparison]:
    alike = [c for c in comparisons if c.a.recipe.condition == lead.a.recipe.condition and evidence.headline(c, metric)]
    return {c.a.recipe.model + (" (external)" if c.a.recipe.is_external else ""): c for c in alike}


def _across_models(evidence: Evidence, comparisons: dict[str, Comparison], metric: str) -> tuple[str, bool]:
    models = {model: evidence.headline(comparison, metric) for model, comparison in comparisons.items()}
    leaders = {BETTER: "balanced leads", WORSE: "natural leads", EQUIVALENT: "the two are equivalent"}
    found: dict[str, list[str]] = {words: [] for words in (*leaders.values(), "they disagree", CANNOT_TELL)}
    for domain in (columns := evidence.columns_for(metric)):
        verdicts = {outcome_of(rows[domain]["verdict"], evidence.board.metrics[metric]) for rows in models.values()}
        agreed = leaders.get(min(verdicts)) if len(verdicts) == 1 else None
        found[agreed or ("they disagree" if verdicts >= {BETTER, WORSE} else CANNOT_TELL)].append(domain)
    named = " and ".join(f"{model} ({seeds_label(rows['macro'])})" for model, rows in models.items())
    label = evidence.board.metrics[metric].label
    if any(rows["macro"]["verdict"] == NEEDS_SEEDS for rows in models.values()):
        return f"Cannot tell yet: on {label}, a verdict for {named} needs more seeds.", True
    if len(found[CANNOT_TELL]) == len(columns):
        return f"Cannot tell yet: on {label}, no domain has a clear gap shared by {named}.", True
    clauses = "; ".join(f"{what} in {', '.join(domains)}" for what, domains in found.items() if domains)
    return f"On {label}, for {named}: {clauses}.", False


def _beside_zero_shot(evidence: Evidence, comparison: Comparison, rows: Rows, metric: str) -> list[str]:
    if comparison.question in ("zero-shot", "models", "rq2", CURVE) or "macro" not in evidence.columns_for(metric):
        return []
    (a, b, _), macro, model = arm_labels(comparison), rows["macro"], comparison.a.recipe.model
    if macro["difference"] is None:
        return []
    if macro["zero_shot"] is None:
        return [f"Zero-shot {model} is not scored, so it is not known whether training helped."]
    sign = evidence.board.metrics[metric].sign
    ahead = [
        d
        for d in evidence.sizes
        if all(sign * (rows[d]["zero_shot"] - rows[d][arm]) > 0 for arm in ("score_a", "score_b"))
    ]
    return [
        f"Macro {evidence.board.metrics[metric].title} of {model}: {a} {number(macro['score_a'])}, {b} "
        f"{number(macro['score_b'])}, zero-shot {number(macro['zero_shot'])}."
        + (f" Zero-shot is ahead of both in {', '.join(ahead)}." if ahead else "")
    ]
