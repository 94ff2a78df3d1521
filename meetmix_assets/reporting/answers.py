"""Each question's answer in words, computed from its contrasts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from meetmix_assets.analysis.contrasts import CANNOT_TELL, HIGHER, LOWER, UNDECIDED, contrasts_of
from meetmix_assets.analysis.questions import Arm, Comparison
from meetmix_assets.core.errors import some_of
from meetmix_assets.reporting.baseline import against_baseline
from meetmix_assets.reporting.blocks import number
from meetmix_assets.reporting.evidence import Evidence, Row
from meetmix_assets.study.budget import format_budget

Rows = dict[str, Row]


@dataclass(frozen=True)
class ResearchQuestion:
    title: str
    needs: str


QUESTIONS = {
    "baseline": ResearchQuestion("Does anything beat the baseline?", ""),
    "rq1": ResearchQuestion("RQ1. Balanced or natural?", "the schemes balanced and natural at the same budget"),
    "rq2": ResearchQuestion("RQ2. What does a larger budget buy?", "one scheme at two budgets"),
    "rq3": ResearchQuestion("RQ3. Does pruning cost quality?", "one recipe both pruned and unpruned"),
    "rq4": ResearchQuestion("RQ4. Balance by tokens or by meetings?", "the scheme example beside balanced"),
    "rq5": ResearchQuestion(
        "RQ5. Does it hold for another model?", "balanced and natural for two models at the same budget"
    ),
    "schemes": ResearchQuestion("How do the other schemes do?", ""),
    "models": ResearchQuestion("Does the model or its recipe matter?", ""),
    "zero-shot": ResearchQuestion(
        "Does fine-tuning beat zero-shot?", "the scheme zero-shot for a model that is trained"
    ),
}


@dataclass(frozen=True)
class ResearchAnswer:
    question: str
    title: str
    sentence: str
    details: list[str]
    is_open: bool


def answers(evidence: Evidence) -> list[ResearchAnswer]:
    asked = {comparison.question for comparison in evidence.comparisons}
    return [_answer(evidence, name) for name, question in QUESTIONS.items() if question.needs or name in asked]


def lead_comparison(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> Comparison | None:
    """Return the scored comparison that a question's answer is based on.

    The choice depends on the grid and never on the result. It prefers the model with the most systems, then pruned
    transcripts, then the largest budget.
    """
    trained = Counter(system.model for system in evidence.systems.values())

    def precedence(comparison: Comparison) -> tuple[int, bool, int, int, bool, bool]:
        a, b = comparison.a.recipe, comparison.b.recipe
        budgets = a.budget_tokens or 0, b.budget_tokens or 0
        # The question `models` is about the recipes that train, so two zero-shot models come last.
        return (
            trained[a.model] * a.is_trained,
            a.condition == "pruned",
            *budgets,
            a.scheme == "balanced",
            b.scheme == "balanced",
        )

    return max((c for c in comparisons if evidence.headline(c, metric)), key=precedence, default=None)


def arm_labels(comparison: Comparison) -> tuple[str, str, str]:
    """Return a label for what is particular to arm a, one for arm b, and one for the settings that they share."""
    if comparison.has_free_arms:
        return comparison.a.name(comparison.a.runs), comparison.b.name(comparison.b.runs), ""
    axes = list(zip(_axes(comparison.a), _axes(comparison.b), strict=True))
    label_a, label_b = (" ".join(pair[arm] for pair in axes if pair[arm] and pair[0] != pair[1]) for arm in (0, 1))
    return label_a, label_b, ", ".join(a for a, b in axes if a and a == b)


def seeds_label(row: Row) -> str:
    if row["seeds"] < row["seeds_planned"]:
        return f"{row['seeds']} of {row['seeds_planned']} seeds"
    return "one seed" if row["seeds"] == 1 else f"{row['seeds']} seeds"


def _axes(arm: Arm) -> list[str]:
    recipe = arm.recipe
    budgets = "+".join(format_budget(member.budget_tokens) for member in arm.recipes if member.budget_tokens)
    external = recipe.only_system or "external" * recipe.is_external
    return [recipe.model, recipe.scheme, budgets, recipe.condition or "", external]


def _answer(evidence: Evidence, name: str) -> ResearchAnswer:
    question, metric = QUESTIONS[name], "rougeLsum"
    comparisons = [comparison for comparison in evidence.comparisons if comparison.question == name]
    if not comparisons:
        return ResearchAnswer(
            name, question.title, f"Cannot tell yet: it needs a grid with {question.needs}.", [], True
        )
    scored = evidence.board.scores.get(metric, {})
    unscored = list(dict.fromkeys(system for c in comparisons for system in c.systems if system not in scored))
    lead = lead_comparison(evidence, comparisons, metric)
    if lead is None or (name == "rq5" and len(_models(evidence, comparisons, lead, metric)) < 2):
        sentence = f"Cannot tell yet: it needs the scores of {some_of(unscored, 4)}, which `meetmix run` builds."
        return ResearchAnswer(name, question.title, sentence, [], True)

    if name == "baseline":
        sentence, is_open = against_baseline(evidence, metric)
        details = [against_baseline(evidence, other)[0] for other in evidence.main_metrics[1:]]
        details += [f"Not scored yet, and so not in this answer: {some_of(unscored, 4)}."] * bool(unscored)
        return ResearchAnswer(name, question.title, sentence, list(filter(None, details)), is_open)

    def state(on: str) -> tuple[str, bool]:
        if name == "rq5":
            return _across_models(evidence, _models(evidence, comparisons, lead, on), on)
        return _between_arms(evidence, lead, on)

    (sentence, is_open), rows = state(metric), evidence.headline(lead, metric)
    details = [*_seed_by_seed(evidence, lead, rows), *_what_would_settle(evidence, rows, is_open)]
    details += _beside_zero_shot(evidence, lead, rows)
    details += [
        state(other)[0]
        for other in evidence.main_metrics[1:]
        if evidence.headline(lead, other) and (name != "rq5" or len(_models(evidence, comparisons, lead, other)) > 1)
    ]
    if len(tallied := [headline["macro"] for c in comparisons if (headline := evidence.headline(c, metric))]) > 1:
        verdicts = Counter(row["verdict"] for row in tallied)
        details.append(
            f"Over all {len(tallied)} such comparisons, macro ROUGE-Lsum is higher in {verdicts[HIGHER]}, lower in "
            f"{verdicts[LOWER]} and undecided in {sum(verdicts[verdict] for verdict in UNDECIDED)}."
        )
    if unscored:
        details.append(f"Not scored yet, and so not in this answer: {some_of(unscored, 4)}.")
    return ResearchAnswer(name, question.title, sentence, details, is_open)


def _between_arms(evidence: Evidence, comparison: Comparison, metric: str) -> tuple[str, bool]:
    rows, (a, b, shared) = evidence.headline(comparison, metric), arm_labels(comparison)
    macro, setting = rows["macro"], f"{evidence.board.metrics[metric].label} ({shared}, {seeds_label(rows['macro'])})"
    interval = "" if macro["ci_low"] is None else f" ({number(macro['ci_low'])} to {number(macro['ci_high'])})"
    gap = f"{number(macro['difference'], signed=True)}{interval}"

    def where(verdict: str) -> str:
        found = [name for name in evidence.columns if rows[name]["verdict"] == verdict]
        if verdict in (HIGHER, LOWER):
            found = [f"{name} ({number(rows[name]['difference'], signed=True)})" for name in found]
        return ", ".join(found)

    clear = [f"{verdict} in {where(verdict)}" for verdict in (HIGHER, LOWER) if where(verdict)]
    if not clear:
        return f"Cannot tell yet: on {setting}, no gap between {a} and {b} stands out from noise; macro is {gap}.", True
    unclear = [f" {verdict.capitalize()} in {where(verdict)}." for verdict in UNDECIDED if where(verdict)]
    return f"On {setting}, compared with {b}, {a} scores {' and '.join(clear)}.{''.join(unclear)}", False


def _models(evidence: Evidence, comparisons: Sequence[Comparison], lead: Comparison, metric: str) -> dict[str, Rows]:
    alike = [c for c in comparisons if c.a.recipe.condition == lead.a.recipe.condition]
    named = {c.a.recipe.model + " (external)" * c.a.recipe.is_external: evidence.headline(c, metric) for c in alike}
    return {model: rows for model, rows in named.items() if rows}


def _across_models(evidence: Evidence, models: dict[str, Rows], metric: str) -> tuple[str, bool]:
    found: dict[str, list[str]] = {"balanced leads": [], "natural leads": [], "they disagree": [], CANNOT_TELL: []}
    leaders = dict(zip(evidence.better_and_worse(metric), ("balanced leads", "natural leads"), strict=True))
    for domain in evidence.columns:
        verdicts = {rows[domain]["verdict"] for rows in models.values()}
        agreed = leaders.get(min(verdicts)) if len(verdicts) == 1 else None
        found[agreed or ("they disagree" if verdicts >= {HIGHER, LOWER} else CANNOT_TELL)].append(domain)
    named = " and ".join(f"{model} ({seeds_label(rows['macro'])})" for model, rows in models.items())
    if len(found[CANNOT_TELL]) == len(evidence.columns):
        return (
            f"Cannot tell yet: on {evidence.board.metrics[metric].label}, no domain has a clear gap shared by {named}.",
            True,
        )
    clauses = "; ".join(f"{what} in {', '.join(domains)}" for what, domains in found.items() if domains)
    return f"On {evidence.board.metrics[metric].label}, for {named} alike, {clauses}.", False


def _seed_by_seed(evidence: Evidence, comparison: Comparison, rows: Rows) -> list[str]:
    """Name the undecided domains in which every single seed gives the same clear verdict.

    Two or three seeds prove little about a recipe, but it is worth knowing where they all agree.
    """
    singles = contrasts_of(comparison, evidence.board.scores["rougeLsum"])[:-1]
    contrasts = evidence.contrasts.filter(question=comparison.question, metric="rougeLsum")
    verdicts = [dict(contrasts.filter(arm_a=s.names[0], arm_b=s.names[1])["domain", "verdict"].rows()) for s in singles]
    undecided = [domain for domain in evidence.columns if rows[domain]["verdict"] == CANNOT_TELL]
    agreed = [
        f"{verdict} in {', '.join(domains)}"
        for verdict in (HIGHER, LOWER)
        if (domains := [d for d in undecided if len(singles) > 1 and all(seed[d] == verdict for seed in verdicts)])
    ]
    said = f"Each of {len(singles)} seeds alone is {' and '.join(agreed)}, but so few seeds cannot rule out luck."
    return [said] if agreed else []


def _what_would_settle(evidence: Evidence, rows: Rows, is_open: bool) -> list[str]:
    undecided = [domain for domain in evidence.sizes if rows[domain]["verdict"] in UNDECIDED]
    cures = [
        f"more {what} for {', '.join(domains)}"
        for limit, what in (("seeds", "seeds"), ("meetings", "test meetings"), ("scores", "minutes with a score"))
        if (domains := [domain for domain in undecided if rows[domain]["limited_by"] == limit])
    ]
    said = [f"What would settle {'it' if is_open else 'the rest'}: {'; '.join(cures)}."] if cures else []
    if rows["macro"]["seeds"] == 1 and not is_open:
        said.append("With one seed this is true of these runs; only more seeds can show that it holds for the recipes.")
    return said


def _beside_zero_shot(evidence: Evidence, comparison: Comparison, rows: Rows) -> list[str]:
    if comparison.question == "zero-shot":
        return []
    if rows["macro"]["zero_shot"] is None:
        return [f"Zero-shot {comparison.a.recipe.model} is not scored, so it is not known whether training helped."]
    ahead = [d for d in evidence.sizes if rows[d]["zero_shot"] > max(rows[d]["score_a"], rows[d]["score_b"])]
    (a, b, _), macro = arm_labels(comparison), rows["macro"]
    return [
        f"Macro ROUGE-Lsum of {comparison.a.recipe.model}: {a} {number(macro['score_a'])}, {b} "
        f"{number(macro['score_b'])}, zero-shot {number(macro['zero_shot'])}."
        + (f" Zero-shot is above both in {', '.join(ahead)}." if ahead else "")
    ]
