"""What each domain is worth: the stored gaps between a scheme and the same scheme without that domain."""

from collections.abc import Iterator
from dataclasses import replace

from meetmix_assets.core.text import Text, joined
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.report.blocks import Dots
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.report.findings.verdicts import arm_labels, findings_on, seeds_label
from meetmix_assets.report.findings.wording import PairFindings, in_words

_MOST_DOMAINS_IN_FULL = 6


def ablations_beside(evidence: Evidence, lead: Comparison, metric: str) -> dict[Comparison, PairFindings]:
    """Return the findings of the scored ablations that have the model, the budget and the transcripts of `lead`."""
    setting, weighting = replace(lead.a.recipe, scheme=""), evidence.decision.goal.weighting
    alike = (c for c in evidence.comparisons if c.left_out and replace(c.a.recipe, scheme="") == setting)
    found = {comparison: findings_on(evidence, comparison, metric).with_one_mean(weighting) for comparison in alike}
    return {comparison: its for comparison, its in found.items() if its.findings}


def worth_in_words(evidence: Evidence, lead: Comparison, metric: str, brief: bool = False) -> tuple[str, bool]:
    """Return the answer, which is empty if there are no scores, and whether it is open."""
    ablations, said = ablations_beside(evidence, lead, metric), []
    for comparison, found in ablations.items():
        shown = [*found.means, *(finding for finding in found.domains if finding.is_decided or not found.means)]
        gain = in_words("the model", shown, brief)
        said.append(
            Text(f"Training on {_left_out(comparison)} as well (", found.a, " against ", found.b, "): ", gain, ".")
        )
    start = f"On {evidence.board.metrics[metric].label} ({arm_labels(lead)[2]}):"
    return joined([start, *said]) if said else "", all(found.is_open for found in ablations.values())


def worth_picture(evidence: Evidence, lead: Comparison, metric: str) -> Dots:
    is_in_full, rows = len(evidence.sizes) <= _MOST_DOMAINS_IN_FULL, []
    for comparison, found in ablations_beside(evidence, lead, metric).items():
        seeds = seeds_label(comparison, evidence.headline(comparison, metric)["macro"])
        heading = Text(f"What {_left_out(comparison)} adds: ", found.a, " minus ", found.b, f", {seeds}")
        domains = [finding for finding in found.domains if is_in_full or finding.place in comparison.left_out]
        rows += replace(found, domains=domains).dots(heading)
    budget = (
        "Both have the same budget, so a domain is measured against more tokens of the other domains."
        if lead.a.recipe.budget_tokens
        else "At the budget all, the scheme without the domain also trains on fewer tokens."
    )
    return Dots(
        f"{evidence.board.metrics[metric].label} of a scheme that trains on a domain, minus the same scheme without "
        f"it, with 95% intervals. A row is a domain of test meetings, or their mean. {budget} Verdicts allow for the "
        "number of test domains, but not for the number of schemes.",
        rows,
    )


def unanswered_ablations(evidence: Evidence) -> Iterator[str]:
    """Yield a sentence for each scheme that leaves domains out, but has no counterpart to show what they are worth."""
    study = evidence.study
    paired = {arm.recipe.scheme for c in evidence.comparisons if c.left_out for arm in (c.a, c.b)}
    for scheme in dict.fromkeys(system.scheme for system in evidence.systems.values() if system.mixture):
        left_out = [domain for domain in study.training_domains if domain not in study.training_domains_of(scheme)]
        if left_out and scheme not in paired:
            yield (
                f"The scheme {scheme} does not train on {', '.join(left_out)}. To learn what that costs, add the same "
                "scheme on all domains to its grid. Its gaps to other schemes also include their other differences."
            )


def _left_out(comparison: Comparison) -> str:
    return " + ".join(comparison.left_out)
