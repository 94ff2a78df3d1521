"""Each question's answer in words, from its stored contrasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from meetmix_assets.core.text import Text, joined
from meetmix_assets.decision.cautions import not_scored, untrusted
from meetmix_assets.decision.gaps import CANNOT_TELL, EQUIVALENT, NEEDS_SEEDS
from meetmix_assets.decision.questions import CURVE, Comparison
from meetmix_assets.report.blocks import number
from meetmix_assets.report.domain_worth import ablations_beside, worth_in_words
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import Rows, arm_labels, cures, disagreements, findings_on, lead_comparison
from meetmix_assets.report.findings.wording import BETTER, WORSE, PairFindings, in_places, in_words, tally_in_words

QUESTIONS = {
    "baseline": "Does anything beat the baseline?",
    "rq1": "Is a balanced mixture better than a natural one?",
    "rq2": "What do more training tokens buy?",
    "rq3": "Does pruning the training transcripts cost quality?",
    "rq4": "Is it better to balance by tokens or by meetings?",
    "rq5": "Does the effect of balancing hold for another model?",
    "schemes": "How do the other mixtures do?",
    "domains": "What is each domain worth?",
    "models": "Does the model or its recipe matter?",
    "zero-shot": "Does fine-tuning beat zero-shot?",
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
    title, comparisons = QUESTIONS[name], [c for c in evidence.comparisons if c.question == name]
    systems = {system for comparison in comparisons for system in comparison.systems}
    lacking = [missing for missing in evidence.board.lacking if evidence.usual_metric in missing.metrics]
    unscored = not_scored(missing for missing in lacking if missing.system in systems)
    lead = lead_comparison(evidence, comparisons, evidence.usual_metric)
    if lead is None or (name == "rq5" and len(by_model(evidence, lead, evidence.usual_metric)) < 2):
        return ResearchAnswer(name, title, joined(["Cannot tell yet.", *unscored]), [], True)
    stated = {m: found for m in evidence.analysis.metrics if (found := _on_metric(evidence, comparisons, lead, m))[0]}
    if not stated:
        return ResearchAnswer(name, title, joined(["Cannot tell.", *untrusted(evidence.board)]), unscored, True)

    metric, *others = stated
    sentence, is_open = stated[metric]
    if is_open and (clear := [evidence.board.metrics[other].title for other in others if not stated[other][1]]):
        sentence = Text(sentence, f" There is a clear result on {', '.join(clear)}.")
    details: list[str] = []
    if name == "rq5":
        for model, comparison in by_model(evidence, lead, metric).items():
            lines = [findings_on(evidence, comparison, metric).sentence(), *_about(evidence, comparison, metric)]
            details += [Text(f"{model}: ", line) for line in lines]
    elif name == "domains":
        for comparison, worth in ablations_beside(evidence, lead, metric).items():
            lines = [worth.sentence(), *disagreements(evidence, comparison), *_about(evidence, comparison, metric)]
            details.append(joined(lines))
    elif name != "baseline":
        steps = evidence.curve(lead, metric).steps if name == "rq2" else [lead]
        for step in steps:
            a, b, _ = arm_labels(step)
            prefix = f"From {b} to {a}: " if len(steps) > 1 else ""
            sentence = joined([sentence, *disagreements(evidence, step)])
            details += [Text(prefix, line) for line in _about(evidence, step, metric)]
        details += _tally(evidence, comparisons, metric)
    return ResearchAnswer(name, title, sentence, [*details, *unscored], is_open, lead, metric)


def _on_metric(
    evidence: Evidence, comparisons: Sequence[Comparison], lead: Comparison, metric: str
) -> tuple[str, bool]:
    """Return the question's answer on one metric, which is empty if it has none, and whether it is open."""
    if lead.question == "baseline":
        result = evidence.analysis.baseline.get(metric)
        return (result.sentence, result.is_open) if result else ("", True)
    if lead.question == "rq2":
        return _along_the_curve(evidence, lead, metric)
    if lead.question == "domains":
        return worth_in_words(evidence, lead, metric)
    if lead.question == "rq5":
        models = {model: findings_on(evidence, c, metric) for model, c in by_model(evidence, lead, metric).items()}
        return across_models(models) if len(models) > 1 else ("", True)
    # Often only some systems are judged, so the judge may have to speak on another comparison. Its sentence names it.
    shown = lead if evidence.headline(lead, metric) else lead_comparison(evidence, comparisons, metric)
    return ((found := findings_on(evidence, shown, metric)).sentence(), found.is_open) if shown else ("", True)


def _along_the_curve(evidence: Evidence, lead: Comparison, metric: str) -> tuple[str, bool]:
    curve, weighting = evidence.curve(lead, metric), evidence.decision.goal.weighting
    steps = [findings_on(evidence, step, metric).with_one_mean(weighting) for step in (*curve.steps, *curve.whole)]
    said = [
        f"{'From' if n < len(curve.steps) else 'Over the whole curve, from'} {step.b} to {step.a} tokens, "
        f"{in_words('the larger budget', [f for f in step.findings if f.is_decided] or step.findings[-1:])}."
        for n, step in enumerate(steps)
    ]
    start = f"{evidence.board.metrics[metric].label} ({arm_labels(lead)[2]}):"
    return joined([start, *said]) if said else "", all(step.is_open for step in steps)


def _about(evidence: Evidence, comparison: Comparison, metric: str) -> list[str]:
    if not (rows := evidence.headline(comparison, metric)):
        return []
    said = cures(rows, evidence.domains_for(metric))
    return said + _beside_zero_shot(evidence, comparison, rows, metric)


def _tally(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> list[str]:
    macro = [mean for comparison in comparisons for mean in findings_on(evidence, comparison, metric).means[:1]]
    if len(macro) < 2:
        return []
    title = evidence.board.metrics[metric].title
    return [f"Over all {len(macro)} such comparisons, the first arm's macro {title} is {tally_in_words(macro)}."]


def by_model(evidence: Evidence, lead: Comparison, metric: str) -> dict[str, Comparison]:
    """Return the scored comparisons of rq5 that have the transcripts of `lead`."""
    return {
        c.a.recipe.model + (" (external)" if c.a.recipe.is_external else ""): c
        for c in evidence.comparisons
        if c.question == "rq5" and c.a.recipe.condition == lead.a.recipe.condition and evidence.headline(c, metric)
    }


def across_models(models: Mapping[str, PairFindings]) -> tuple[str, bool]:
    """Say where the models' findings agree, and whether the answer is open."""
    leaders = {BETTER: "balanced leads", WORSE: "natural leads", EQUIVALENT: "the gap is within the margin"}
    found: dict[str, list[str]] = {words: [] for words in (*leaders.values(), "they disagree", CANNOT_TELL)}
    for findings in zip(*(model.findings for model in models.values()), strict=True):
        outcomes = {finding.outcome for finding in findings}
        agreed = leaders.get(min(outcomes)) if len(outcomes) == 1 else None
        found[agreed or ("they disagree" if outcomes >= {BETTER, WORSE} else CANNOT_TELL)].append(findings[0].place)
    label, names = next(iter(models.values())).metric.label, " and ".join(models)
    if any(finding.outcome == NEEDS_SEEDS for model in models.values() for finding in model.findings):
        return f"Cannot tell yet: on {label}, a verdict for {names} needs more seeds.", True
    if not any(places for what, places in found.items() if what != CANNOT_TELL):
        return f"Cannot tell yet: on {label}, no domain has a clear gap shared by {names}.", True
    clauses = "; ".join(f"{what} {in_places(places)}" for what, places in found.items() if places)
    return f"On {label}, for {names}: {clauses}.", False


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
        Text(
            *(f"Macro {evidence.board.metrics[metric].title} of {model}: ", a, f" {number(macro['score_a'])}, ", b),
            f" {number(macro['score_b'])}, zero-shot {number(macro['zero_shot'])}.",
            f" Zero-shot is ahead of both in {', '.join(ahead)}." if ahead else None,
        )
    ]
