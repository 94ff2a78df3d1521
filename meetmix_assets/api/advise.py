"""Advice on which system to deploy, from a study's scores or from the paper's."""

from dataclasses import dataclass

from meetmix_assets.api.report import no_scores_error
from meetmix_assets.assets.answers.comparing import scoreboard
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.decision.decide import decide_study
from meetmix_assets.decision.goal import Options
from meetmix_assets.decision.published import published_decision
from meetmix_assets.decision.result import Decision
from meetmix_assets.decision.statistics.detectable import Settling
from meetmix_assets.engine.forecast.detectability import settling, what_would_sharpen
from meetmix_assets.engine.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import LIKELIHOOD


@dataclass(frozen=True, kw_only=True)
class Advice(Decision):
    """A decision, with what it would take to settle it."""

    to_settle: Settling | None = None
    """If the verdict is open, the seeds or test meetings that would settle it, and their cost."""
    to_sharpen: str | None = None
    """The same as a sentence. Failing that, a sentence on which domain most needs more reference minutes."""
    notes: list[str]
    """The cautions and the study's notice."""


def advice_from_paper(options: Options) -> Advice:
    decision = published_decision(options)
    return Advice(**vars(decision), notes=decision.cautions)


def advice_from_study(workspace: Workspace, options: Options) -> Advice:
    board = scoreboard(Planner(workspace).job(Partition("contrasts", WHOLE_STUDY)))
    if not board.scores:
        raise no_scores_error(workspace, ", or ask for the paper's advice with --published")
    decision = decide_study(workspace.study, board, options)
    if options.metric and decision.metric not in board.scores:
        how = " It needs `likelihood = true` under [metrics], and a run." if decision.metric == LIKELIHOOD else ""
        raise MeetMixError(
            f"--metric: no system has a current {decision.metric} score.{how} Choose from: {', '.join(board.scores)}."
        )
    to_settle = settling(workspace, board, decision)
    return Advice(
        **vars(decision),
        notes=list(filter(None, [*decision.cautions, workspace.study.notice])),
        to_settle=to_settle,
        to_sharpen=what_would_sharpen(board, decision, to_settle),
    )
