"""Advice on which system to deploy, from a study's scores or from the paper's."""

from collections.abc import Sequence
from dataclasses import replace

from meetmix_assets.analysis.advice import CANNOT_TELL, Advice, advise
from meetmix_assets.analysis.deployment import Deployment, metric_named
from meetmix_assets.analysis.published import TEST_SIZES, published_advice, published_scores
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.api.report import no_scores_error
from meetmix_assets.assets.answers.comparing import scoreboard
from meetmix_assets.assets.validation.probing import judge_cautions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import some_of
from meetmix_assets.evaluation.entailment_judge import ENTAILMENT_CAUTION
from meetmix_assets.evaluation.judge import DIMENSIONS
from meetmix_assets.runner.detectability import settling
from meetmix_assets.runner.plan import Planner
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import LIKELIHOOD


def advice_from_paper(metric: str, weights: Sequence[str], floors: Sequence[str]) -> Advice:
    known = published_scores()["metric"].unique(maintain_order=True)
    return published_advice(metric_named(metric, known), Deployment.parse(weights, floors, TEST_SIZES))


def advice_from_study(workspace: Workspace, metric: str, weights: Sequence[str], floors: Sequence[str]) -> Advice:
    planner = Planner(workspace)
    board = scoreboard(planner.job(Partition("contrasts", WHOLE_STUDY)))
    if not board.scores:
        raise no_scores_error(workspace, ", or ask for the paper's advice with --published")
    metric = metric_named(metric, board.scores, board.metrics)
    deployment = Deployment.parse(weights, floors, board.panel.meetings_by_domain, metric)
    advice = advise(board, recipes_of(workspace.systems.values()), metric, deployment)
    planned = workspace.likelihood_systems if metric == LIKELIHOOD else list(workspace.systems)
    unscored = [system for system in planned if system not in board.scores[metric]]
    how = "judged" if metric in DIMENSIONS else "scored, or outdated"
    notes = [f"Left out, as not {how}: {some_of(unscored)}." if unscored else "", workspace.study.notice]
    if without := [system for system in workspace.systems if system not in planned]:
        notes.insert(0, f"Models behind an API and minutes made elsewhere have no likelihood: {some_of(without)}.")
    if metric in DIMENSIONS and workspace.study.judges_by_entailment:
        notes.insert(0, ENTAILMENT_CAUTION)
    if metric.startswith("rouge") and _rouge_misses_words(workspace, planner):
        notes.insert(
            0, "ROUGE reads only a-z and 0-9, and some minutes are in another script: meeting_scores.caveat says which."
        )
    unreliable, unprobed = judge_cautions(workspace, planner)
    if metric in unreliable:
        reason = f"These {metric} scores are UNRELIABLE: {unreliable[metric]}. Choose another judge or --metric."
        advice = replace(advice, verdict=CANNOT_TELL, limited_by="judge", reason=reason, unreliable=True)
    notes += [unprobed or ""] * (metric in DIMENSIONS)
    to_settle = settling(workspace, planner, board, advice) if advice.is_undecided else None
    return replace(advice, notes=[*advice.notes, *filter(None, notes)], to_settle=to_settle)


def _rouge_misses_words(workspace: Workspace, planner: Planner) -> bool:
    outputs = filter(None, (planner.current(Partition("metric_scores", key)) for key in workspace.systems))
    return any(not output.manifest.findings["rouge_sees_words"].passed for output in outputs)
