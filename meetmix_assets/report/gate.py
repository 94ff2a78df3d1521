"""The gate's answer in words, for the commands, the Python API and the asset check."""

from collections.abc import Iterator

from meetmix_assets.core.text import Text, command, joined, named, some_named
from meetmix_assets.core.wording import counted
from meetmix_assets.decision.cautions import not_scored
from meetmix_assets.decision.gate import Evaluation, Gate
from meetmix_assets.decision.ranking import WHAT_THE_JUDGE_FINDS
from meetmix_assets.decision.verdict import bound_in_words
from meetmix_assets.report.blocks import number, span_in_words
from meetmix_assets.report.findings.wording import Finding, in_words

_MOST_OTHERS = 5
_NOT_TOLD = {
    "judge": "cannot be told from the baseline by a judge that failed its probes",
    "scores": "shares too few scored meetings with the baseline to tell",
}


def gate_in_words(gate: Gate, version: str | None = None) -> list[Text]:
    """The first line has the verdict. `version` is the baseline's, if it is the version in service."""
    first, baseline = gate.first, named(gate.baseline) + (f" ({version})" if version else "")
    verdict = {
        "promote": Text("Promote ", named(first.system), " in place of ", baseline, ". It"),
        "keep": Text("Keep ", baseline, ". ", named(first.system)),
        "undecided": Text("Undecided, so ", baseline, " stays for now. ", named(first.system)),
    }[gate.verdict]
    others = [Text(named(other.system), " ", _why(gate, other), ".") for other in gate.evaluations[1:]]
    more = len(others) - _MOST_OTHERS
    return [
        Text(verdict, " ", _why(gate, first), "."),
        *_evidence(gate, first),
        *map(Text, _what_to_do(gate, first)),
        *others[:_MOST_OTHERS],
        *([Text(f"`--json` has {counted(more, 'more adapter')}.")] if more > 0 else []),
    ]


def _why(gate: Gate, found: Evaluation) -> str:
    about, label = joined(found.about, " and "), gate.goal.metric.label
    match found.reason:
        case "better" | "worse":
            return f"is clearly {found.reason} on {label}"
        case "within the margin":
            return f"is at worst within the margin of {gate.goal.margin:g} on {label}"
        case "cannot tell" if found.max_loss is None:
            return _NOT_TOLD.get(about, "has too few test meetings to tell")
        case "cannot tell":
            return f"may be better or worse on {label}"
        case "flawed meetings":
            return f"scores well enough, but the meetings fail the check {about}"
        case "not audited":
            return "scores well enough, but the meetings have not been audited as they now are"
        case "not judged":
            return "scores well enough, but the judge has not scored " + some_named(found.about)
        case "requirement unchecked":
            return f"has no usable score to check against {about}"
        case "partial":
            return "has scores on too few of the test meetings"
        case "not scored" if found.gap:
            return "scores well enough, but other scores that have a say are not current"
        case "not scored":
            return f"cannot be compared yet, for want of current scores on {label}"
        case "judged worse":
            return "is clearly " + " and ".join(WHAT_THE_JUDGE_FINDS[m] for m in found.about) + ", by the judge"
        case "misses a requirement":
            return f"misses {about}"
        case "failed a check":
            return f"failed the check {about}"
        case "undone":
            return f"took part in the promotion of {about}, which was undone"
        case "promoted before":
            return f"has been promoted already, as {about}"
        case "passed over":
            return f"was passed over when {about} was promoted, and is not shown to be better since"


def _evidence(gate: Gate, found: Evaluation) -> Iterator[Text]:
    gap, metric, tested = found.gap, gate.goal.metric, sum(gate.meetings.values())
    if gap is None or gap.difference is None:
        return
    size = f"{number(gap.difference, signed=True)}{span_in_words(gap.ci_low, gap.ci_high)}"
    said = f"Its {gate.goal.weighting} gap to the baseline is {size}, on {counted(gap.n, 'test meeting')}."
    if found.max_loss:
        allowing = f", allowing for {gate.candidates} candidates" if gate.candidates > 1 else ""
        said += f" With 95% confidence it is at most {bound_in_words(found.max_loss)} worse{allowing}."
    yield Text(said)
    if len(found.by_domain) > 1:
        findings = [Finding.of(vars(of_domain), metric) for of_domain in found.by_domain]
        yield Text("By domain: ", in_words("it", findings), ".")
    if gap.n < tested:
        yield Text(
            f"One of the two has no score on the other {tested - gap.n:,}, as when the baseline was trained on them. "
            "The column meeting_scores.caveat says why."
        )


def _what_to_do(gate: Gate, found: Evaluation) -> list[str]:
    match found.reason:
        case "not scored":
            return not_scored(found.lacking, "Scores are") or [
                Text(command("advise"), " says why a system has no such score.")
            ]
        case "cannot tell" if found.max_loss is not None:
            margin = "a wider margin" if gate.goal.margin else "a margin under [decision], for a loss that is harmless"
            return [f"More test meetings would settle it, or {margin}."]
        case "flawed meetings":
            return [Text(command("audit"), " lists the meetings.")]
        case "not audited":
            return [Text("Run ", command("run"), ".")]
        case "not judged":
            return [Text("Add what is missing to judge.systems, and run ", command("run"), ".")]
        case "undone" | "passed over":
            again = command(f"promote --system {found.system}")
            return [Text("No adapter is new. To consider this one again, run ", again, ".")]
    return []
