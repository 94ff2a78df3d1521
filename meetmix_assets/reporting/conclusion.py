"""The study's answer in a few plain sentences, for the end of `meetmix run`."""

from collections.abc import Iterator

from meetmix_assets.analysis.advice import CLEAR, advise
from meetmix_assets.analysis.contrasts import HIGHER, LOWER
from meetmix_assets.analysis.deployment import Deployment
from meetmix_assets.analysis.questions import Comparison
from meetmix_assets.reporting.answers import arm_labels, lead_comparison, seeds_label
from meetmix_assets.reporting.baseline import against_baseline
from meetmix_assets.reporting.blocks import number
from meetmix_assets.reporting.evidence import Evidence
from meetmix_assets.study.metrics import LIKELIHOOD

_METRIC = "rougeLsum"


def conclusion(evidence: Evidence) -> list[str]:
    """Return sentences on what beats the baseline, whether training helps, how the mixtures differ and what to use.

    The other research questions are answered in the report.
    """
    if _METRIC not in evidence.board.scores:
        return []
    lines = [against_baseline(evidence, _METRIC)[0], *_against_zero_shot(evidence), *_between_mixtures(evidence)]
    return [*filter(None, lines), *_recommendation(evidence)]


def _asked(evidence: Evidence, question: str) -> list[Comparison]:
    return [comparison for comparison in evidence.comparisons if comparison.question == question]


def _against_zero_shot(evidence: Evidence) -> Iterator[str]:
    headlines = (evidence.headline(comparison, _METRIC) for comparison in _asked(evidence, "zero-shot"))
    if not (verdicts := [rows["macro"]["verdict"] for rows in headlines if rows]):
        return
    higher, lower, total = verdicts.count(HIGHER), verdicts.count(LOWER), len(verdicts)
    if higher == total:
        yield "Fine-tuning helps: every trained mixture beats the untrained model (zero-shot) on macro ROUGE-Lsum."
    elif not higher and not lower:
        yield "Cannot tell whether fine-tuning helps: no trained mixture clearly differs from zero-shot on ROUGE-Lsum."
    else:
        yield (
            f"On macro ROUGE-Lsum, of {total} trained mixtures {higher} beat the untrained model (zero-shot) and "
            f"{lower} lose to it." + " The rest do not clearly differ from it." * (higher + lower < total)
        )


def _between_mixtures(evidence: Evidence) -> Iterator[str]:
    lead = lead_comparison(evidence, _asked(evidence, "rq1") or _asked(evidence, "schemes"), _METRIC)
    if lead is None:
        return
    (a, b, shared), macro = arm_labels(lead), evidence.headline(lead, _METRIC)["macro"]
    yield f"The {a} mixture against the {b} one ({shared}, {seeds_label(macro)}):"
    for metric in (_METRIC, LIKELIHOOD, *evidence.board.added_metrics):
        if not (rows := evidence.headline(lead, metric)):
            continue
        clauses = [
            f"{winner} is better in {', '.join(domains)}"
            for verdict, winner in zip(evidence.better_and_worse(metric), (a, b), strict=True)
            if (
                domains := [
                    f"{domain} (by {number(abs(rows[domain]['difference']))})"
                    for domain in evidence.sizes
                    if rows[domain]["verdict"] == verdict
                ]
            )
        ]
        if undecided := [domain for domain in evidence.sizes if rows[domain]["verdict"] not in (HIGHER, LOWER)]:
            clauses.append(f"cannot tell in {', '.join(undecided)}")
        yield f"  {evidence.board.metrics[metric].label}: {'; '.join(clauses)}."


def _recommendation(evidence: Evidence) -> Iterator[str]:
    """Yield the recommendation that `meetmix advise` gives with no options, so that the two cannot disagree."""
    board = evidence.board
    advice = advise(board, evidence.recipes, _METRIC, Deployment.parse((), (), board.panel.meetings_by_domain))
    if len(advice.ranking) < 2 or (leader := advice.leader) is None:
        return
    if advice.verdict == CLEAR:
        yield f"If all domains matter equally, use {leader.name}: it is clearly best on ROUGE-Lsum."
    else:
        yield f"If all domains matter equally, {leader.name} leads on ROUGE-Lsum, but that may be noise."
    if advice.verdict == CLEAR and len(leader.systems) == 1 and leader.condition:
        yield "That is based on one seed. Add seeds to rule out luck, and weigh the domains with `meetmix advise`."
