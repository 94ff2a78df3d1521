"""Putting one comparison's verdicts into words: where an arm is better, where it is undecided, and the cure."""

from collections import Counter
from collections.abc import Iterator, Sequence

from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import (
    CANNOT_TELL,
    EQUIVALENT,
    HIGHER,
    LOWER,
    NEEDS_SEEDS,
    TOO_FEW,
    TOO_FEW_SCORES,
    UNDECIDED,
)
from meetmix_assets.decision.questions import Arm, Comparison
from meetmix_assets.report.blocks import number, span_in_words
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.study.budget import format_budget

Rows = dict[str, Row]

WHY_UNDECIDED = {
    CANNOT_TELL: "the gap is within noise",
    NEEDS_SEEDS: "a verdict on the recipes needs more seeds",
    TOO_FEW: "there are too few test meetings to tell",
    TOO_FEW_SCORES: "too few meetings have a score to tell",
}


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


def places(rows: Rows, columns: Sequence[str], verdict: str) -> str:
    """List the columns that have the verdict, each with its gap if the verdict is clear."""
    found = [name for name in columns if rows[name]["verdict"] == verdict]
    if verdict in (HIGHER, LOWER):
        found = [f"{name} ({number(rows[name]['difference'], signed=True)})" for name in found]
    return ", ".join(found)


def undecided_places(rows: Rows, columns: Sequence[str]) -> list[str]:
    """Return a sentence for each reason that a verdict is open. Too few meetings is not the same as a small gap."""
    return [f"In {where}, {why}." for v, why in WHY_UNDECIDED.items() if (where := places(rows, columns, v))]


def equivalent_places(rows: Rows, columns: Sequence[str]) -> list[str]:
    where = places(rows, columns, EQUIVALENT)
    return [f"In {where}, they are equivalent: the gap is shown to be within the margin."] if where else []


def between_arms(evidence: Evidence, comparison: Comparison, metric: str) -> tuple[str, bool]:
    """Return the comparison's result on one metric, and whether it is still open."""
    rows, (a, b, shared) = evidence.headline(comparison, metric), arm_labels(comparison)
    macro, columns = rows["macro"], evidence.columns_for(metric)
    setting = f"{evidence.board.metrics[metric].label} ({shared}, {seeds_label(macro)})"
    same, undecided = equivalent_places(rows, columns), undecided_places(rows, columns)
    if clear := [f"{verdict} in {where}" for verdict in (HIGHER, LOWER) if (where := places(rows, columns, verdict))]:
        return " ".join(
            [f"On {setting}, compared with {b}, {a} scores {' and '.join(clear)}.", *same, *undecided]
        ), False
    if same:
        return " ".join([f"On {setting}, neither {a} nor {b} is clearly better.", *same, *undecided]), False
    said = [f"Cannot tell yet between {a} and {b} on {setting}.", *undecided]
    if "macro" in columns and macro["difference"] is not None:
        gap = f"{number(macro['difference'], signed=True)}{span_in_words(macro['ci_low'], macro['ci_high'])}"
        scope = ", which describes the systems at hand and not their recipes" if macro["verdict"] == NEEDS_SEEDS else ""
        said.append(f"The macro gap is {gap}{scope}.")
    return " ".join(said), True


def disagreements(evidence: Evidence, comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each domain in which one metric clearly prefers one arm, and another metric the other."""
    a, b, _ = arm_labels(comparison)
    for column in evidence.columns:
        prefer: list[list[str]] = [[], []]
        for metric in evidence.answer_metrics:
            row = evidence.headline(comparison, metric).get(column) if column in evidence.columns_for(metric) else None
            for arm, verdict in enumerate(evidence.better_and_worse(metric)):
                if row and row["verdict"] == verdict:
                    prefer[arm].append(evidence.board.metrics[metric].title)
        if all(prefer):
            for_a, for_b = map(", ".join, prefer)
            yield f"The metrics disagree in {column}: {a} is better by {for_a}, and {b} by {for_b}."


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
