"""Asking the gate of a study as it now stands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from meetmix_assets.assets.answers.gate import GATE, GateAnswer, ask_gate
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.decision.gate import Evaluation, Reason, Verdict
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.storage import copy_the_history


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """Whether an adapter should replace the baseline."""

    verdict: Verdict
    """`promote`, `keep` or `undecided`."""
    reason: Reason
    """The rule that decided, such as `better`, `within the margin` or `failed a check`."""
    system: str
    """The adapter that the verdict is about."""
    baseline: str
    baseline_version: str | None
    """The version that was in service when the gate was asked."""
    metric: str
    margin: float | None
    max_loss: float | None
    """With 95% confidence, the adapter is at most this much worse than the baseline, allowing for the candidates."""
    candidates: list[Evaluation]
    """Each recipe's adapter with its `verdict`, `reason` and `gap`, starting with `system`."""
    lines: list[str]
    """The answer in sentences."""
    promoted: Path | None = None
    """The folder of the version that was put into service."""

    @property
    def summary(self) -> str:
        return "\n".join(self.lines)

    @classmethod
    def of(cls, workspace: Workspace, answer: GateAnswer, promoted: Path | None = None) -> Self:
        gate, first = answer.gate, answer.gate.first
        return cls(
            verdict=gate.verdict,
            reason=first.reason,
            system=first.system,
            baseline=gate.baseline,
            baseline_version=workspace.in_service,
            metric=gate.goal.metric.name,
            margin=gate.goal.margin,
            max_loss=first.max_loss,
            candidates=list(gate.evaluations),
            lines=[*answer.lines, *([f"{promoted} is now in service."] if promoted else [])],
            promoted=promoted,
        )


def gate_answer(workspace: Workspace, system: str | None) -> GateAnswer:
    workspace.require_study_file("ask the gate")
    workspace.require_its_service("ask the gate")
    return ask_gate(Planner(workspace).job(GATE), system)


def gate_study(workspace: Workspace, system: str | None = None) -> GateResult:
    answer = gate_answer(workspace, system)
    if answer.entry:
        copy_the_history(workspace)
    return GateResult.of(workspace, answer)
