"""Sentences on one comparison: how its arms differ, where the metrics disagree, and what would settle it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import NEEDS_SEEDS, TOO_FEW_SCORES, UNDECIDED
from meetmix_assets.decision.questions import Arm, Comparison
from meetmix_assets.report.blocks import number, span_in_words
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.wording import BETTER, WORSE, Finding, decided, findings_in, in_words
from meetmix_assets.study.budget import format_budget

Rows = dict[str, Row]


def lead_comparison(evidence: Evidence, comparisons: Sequence[Comparison], metric: str) -> Comparison | None:
    """Return the scored comparison that a question's answer is based on.

    The choice depends on the grid and never on the result. It prefers the model with the most systems, then pruned
    transcripts, then the largest budget.
    """
    systems = Counter(system.model for system in evidence.systems.values())

    def precedence(comparison: Comparison) -> tuple[int, bool, int, int, bool, bool]:
        a, b = comparison.a.recipe, comparison.b.recipe
        budgets = a.budget_tokens or 0, b.budget_tokens or 0
        # Two zero-shot models come last.
        return (
            systems[a.model] * a.is_trained,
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


def _axes(arm: Arm) -> list[str]:
    recipe = arm.recipe
    budgets = "+".join(format_budget(member.budget_tokens) for member in arm.recipes if member.budget_tokens)
    external = recipe.only_system or ("external" if recipe.is_external else "")
    return [recipe.model, recipe.scheme, budgets, recipe.condition or "", external]


def seeds_label(row: Row) -> str:
    if row["seeds"] < row["seeds_planned"]:
        return f"{row['seeds']} of {row['seeds_planned']} seeds"
    return "one seed" if row["seeds"] == 1 else f"{row['seeds']} seeds"


def findings_on(evidence: Evidence, comparison: Comparison, metric: str) -> list[Finding]:
    rows = evidence.headline(comparison, metric)
    return findings_in(rows, evidence.columns_for(metric), evidence.board.metrics[metric]) if rows else []


def between_arms(evidence: Evidence, comparison: Comparison, metric: str) -> tuple[str, bool]:
    """Return the comparison's result on one metric, and whether it is still open."""
    macro, (a, b, shared) = evidence.headline(comparison, metric)["macro"], arm_labels(comparison)
    findings = findings_on(evidence, comparison, metric)
    setting = f"{evidence.board.metrics[metric].label} ({shared}, {seeds_label(macro)})"
    if decided(findings):
        return f"On {setting}, compared with {b}, {in_words(a, findings)}.", False
    said = f"Cannot tell yet between {a} and {b} on {setting}: {in_words(a, findings)}."
    if "macro" in evidence.columns_for(metric) and macro["difference"] is not None:
        gap = f"{number(macro['difference'], signed=True)}{span_in_words(macro['ci_low'], macro['ci_high'])}"
        scope = ", which describes the systems at hand and not their recipes" if macro["verdict"] == NEEDS_SEEDS else ""
        said += f" The macro gap is {gap}{scope}."
    return said, True


def disagreements(evidence: Evidence, comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each domain in which one metric clearly prefers one arm, and another metric the other."""
    (a, b, _), titles = arm_labels(comparison), defaultdict(list)
    for metric in evidence.analysis.metrics:
        for place, outcome, _gap in findings_on(evidence, comparison, metric):
            titles[place, outcome].append(evidence.board.metrics[metric].title)
    for place in evidence.columns:
        for_a, for_b = (", ".join(titles[place, outcome]) for outcome in (BETTER, WORSE))
        if for_a and for_b:
            yield f"The metrics disagree in {place}: {a} is better by {for_a}, and {b} by {for_b}."


def cures(rows: Rows, domains: Sequence[str]) -> list[str]:
    """Return a sentence on what would settle the domains that are undecided, if there are any."""
    remedies: dict[str, list[str]] = {}
    for domain in (domain for domain in domains if rows[domain]["verdict"] in UNDECIDED):
        verdict, limit = rows[domain]["verdict"], rows[domain]["limited_by"]
        if limit == "meetings" and rows[domain]["p_value"] is None:
            remedy = (
                "more test meetings in {} (six is the least, from three series, and more seeds cannot make up for them)"
            )
        elif verdict == TOO_FEW_SCORES:
            remedy = "scores for the empty minutes or failed calls in {}"
        else:
            remedy = "more seeds for {}" if limit == "seeds" else "more test meetings for {}"
        remedies.setdefault(remedy, []).append(domain)
    said = "; ".join(remedy.format(", ".join(where)) for remedy, where in remedies.items())
    return [f"What would help most: {said}."] if said else []
