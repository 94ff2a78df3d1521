"""What automatic seeds have settled, what is open, and what more would cost."""

from collections.abc import Callable, Iterator, Sequence

from meetmix_assets.core.wording import counted, duration
from meetmix_assets.decision.gaps import UNDECIDED
from meetmix_assets.decision.stopping import QuestionStatus, SeedChoice, best_prospect
from meetmix_assets.report.findings.verdicts import arm_labels
from meetmix_assets.study.stopping import Stopping

HoursAgain = Callable[[Sequence[str]], float]
"""What it would take to train and score as many systems as these once more."""

_HEADINGS = {"settled": "Settled", "open": "Open", "hopeless": "Given up", "unscored": "Not scored"}


def stopping_lines(choice: SeedChoice, limits: Stopping, spent: float, hours_again: HoursAgain) -> Iterator[str]:
    cap = f" of the cap of {limits.gpu_hours:g}" if limits.gpu_hours else ""
    yield f"Automatic seeds have stopped. The study has spent {duration(spent)}{cap}."
    for state, heading in _HEADINGS.items():
        for status in (status for status in choice.questions if status.state == state):
            a, b, shared = arm_labels(status.comparison)
            about = ", ".join(filter(None, [shared, counted(status.seeds, "seed") if status.seeds else ""]))
            verdicts = "; ".join(f"{gap.domain} {gap.verdict}" for gap in status.gaps)
            said = f"{heading}: {a} against {b} ({about})" + (f": {verdicts}." if verdicts else ".")
            yield f"  {said} {_what_next(choice, status, limits, hours_again)}".rstrip()


def _what_next(choice: SeedChoice, status: QuestionStatus, limits: Stopping, hours_again: HoursAgain) -> str:
    if status.state == "settled":
        loss = status.max_loss
        return "" if loss is None else f"Choosing the leader loses at most {loss:.3f}, which is within the margin."
    if status.state == "unscored":
        return "Its first seeds failed, or did not fit the cap."
    if status.state == "open":
        prospect = best_prospect(status, choice.allowance)
        return (
            f"{counted(len(prospect.systems), 'more adapter')} would take about "
            f"{duration(choice.allowance.hours_of(prospect.systems))}, with a {prospect.chance:.0%} chance of a "
            "verdict. Raise stopping.gpu_hours."
        )
    lacks = {gap.limited_by for gap in status.gaps if gap.verdict in UNDECIDED}
    if lacks & {"judge", "scores"}:
        return "It needs usable scores, and not seeds."
    if "seeds" not in lacks:
        return "It needs more test meetings, and not seeds."
    arms = [arm for arm in (status.comparison.a, status.comparison.b) if arm.recipe.is_trained]
    hours = hours_again([system for arm in arms for system in arm.systems(arm.runs[0])])
    return f"It is not likely to be settled within {limits.max_seeds} seeds. One more takes about {duration(hours)}."
