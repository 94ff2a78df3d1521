"""The answer to "does anything beat what we use now?", for a study that names a baseline."""

from meetmix_assets.analysis.significance import ALPHA, holm
from meetmix_assets.core.errors import some_of
from meetmix_assets.reporting.blocks import number
from meetmix_assets.reporting.evidence import Evidence, Row


def against_baseline(evidence: Evidence, metric: str) -> tuple[str, bool]:
    """Return the answer on one metric, and whether it is still open. It is empty if no such contrast is scored."""
    asked = (comparison for comparison in evidence.comparisons if comparison.question == "baseline")
    headlines = [rows for comparison in asked if (rows := evidence.headline(comparison, metric))]
    if not headlines:
        return "", True
    better, worse = evidence.better_and_worse(metric)
    # Of many systems that are no better than the baseline, one would often seem to beat it by chance.
    adjusted = holm([1.0 if (p := rows["macro"]["p_value"]) is None else p for rows in headlines])
    clear = [rows for rows, p_value in zip(headlines, adjusted, strict=True) if p_value <= ALPHA]
    winners = [rows for rows in clear if rows["macro"]["verdict"] == better]
    winners.sort(key=lambda rows: -abs(rows["macro"]["difference"]))
    losers = sum(rows["macro"]["verdict"] == worse for rows in clear)

    start = f"On macro {evidence.board.metrics[metric].label}"
    baseline = f"the baseline {headlines[0]['macro']['arm_b']}"
    if winners:
        named = some_of([_winner(evidence, rows, worse) for rows in winners], most=3, separator="; ")
        sentence = f"{start}, {baseline} is beaten by {named}."
    else:
        sentence = f"{start}, no system clearly beats {baseline}."
    undecided = len(headlines) - len(winners) - losers
    counts = [f"{losers} clearly worse"] * bool(losers) + [f"{undecided} undecided"] * bool(undecided)
    if counts:
        sentence += f" Of {len(headlines)} compared: {', '.join(counts)}."
    return sentence, not winners and undecided > 0


def _winner(evidence: Evidence, rows: dict[str, Row], worse: str) -> str:
    macro = rows["macro"]
    losses = [domain for domain in evidence.sizes if rows[domain]["verdict"] == worse]
    but = f", but it is worse in {', '.join(losses)}" if losses else ""
    return f"{macro['arm_a']} (by {number(abs(macro['difference']))}{but})"
