"""One comparison: its arms' labels, its findings, where the metrics disagree, and what would settle it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from meetmix_assets.core.text import Text, joined, named
from meetmix_assets.decision.contrasts import Row
from meetmix_assets.decision.gaps import TOO_FEW_SCORES, UNDECIDED
from meetmix_assets.decision.questions import Arm, Comparison
from meetmix_assets.decision.statistics.panel import AVERAGES
from meetmix_assets.report.choice import labelled
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.wording import BETTER, WORSE, Finding, PairFindings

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
        return named(comparison.a.name(comparison.a.runs)), named(comparison.b.name(comparison.b.runs)), ""
    axes = list(zip(_axes(comparison.a), _axes(comparison.b), strict=True))
    label_a, label_b = (joined(pair[arm] for pair in axes if pair[0] != pair[1]) for arm in (0, 1))
    return label_a, label_b, ", ".join(a for a, b in axes if a and a == b)


def marked_arm_labels(evidence: Evidence, comparison: Comparison, metric: str) -> tuple[str, str, str]:
    """Return the same labels, which also say if an arm is partial."""
    *labels, shared = arm_labels(comparison)
    a, b = (
        labelled(label, evidence.is_partial(metric, arm.name(arm.runs), *(s for r in arm.runs for s in arm.systems(r))))
        for label, arm in zip(labels, (comparison.a, comparison.b), strict=True)
    )
    return a, b, shared


def _axes(arm: Arm) -> list[str]:
    recipe = arm.recipe
    budgets = "+".join(member.budget for member in arm.recipes if member.budget)
    external = named(recipe.only_system) if recipe.only_system else "external" if recipe.is_external else ""
    return [recipe.model, recipe.scheme, budgets, recipe.condition or "", external]


def seeds_label(comparison: Comparison, row: Row) -> str:
    """There is no label if neither arm was trained, since only training has seeds."""
    if not (comparison.a.recipe.is_trained or comparison.b.recipe.is_trained):
        return ""
    if row["seeds"] < row["seeds_planned"]:
        return f"{row['seeds']} of {row['seeds_planned']} seeds"
    return "one seed" if row["seeds"] == 1 else f"{row['seeds']} seeds"


def findings_on(evidence: Evidence, comparison: Comparison, metric: str) -> PairFindings:
    """There are no findings if an arm has no scores."""
    rows, (a, b, shared) = evidence.headline(comparison, metric), marked_arm_labels(evidence, comparison, metric)
    on = evidence.board.metrics[metric]
    found = [Finding.of(rows[place], on) for place in evidence.columns_for(metric) if rows]
    domains, means = ([f for f in found if (f.place in AVERAGES) == is_mean] for is_mean in (False, True))
    return PairFindings(
        a, b, on, joined([shared, seeds_label(comparison, rows["macro"]) if rows else ""], ", "), domains, means
    )


def disagreements(evidence: Evidence, comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each domain in which one metric clearly prefers one arm, and another metric the other."""
    (a, b, _), titles = arm_labels(comparison), defaultdict(list)
    for metric in evidence.analysis.metrics:
        for finding in findings_on(evidence, comparison, metric).findings:
            titles[finding.place, finding.outcome].append(evidence.board.metrics[metric].title)
    for place in evidence.columns:
        for_a, for_b = (", ".join(titles[place, outcome]) for outcome in (BETTER, WORSE))
        if for_a and for_b:
            yield Text(f"The metrics disagree in {place}: ", a, f" is better by {for_a}, and ", b, f" by {for_b}.")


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
