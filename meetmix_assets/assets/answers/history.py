"""The table `decision_history`, and what of the gate's answer goes into it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from meetmix_assets.assets.splits import MeetingKey
from meetmix_assets.assets.step import Job
from meetmix_assets.assets.training.trained_on import meetings_behind
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.decision.gate import VERDICTS, Gate
from meetmix_assets.store.history import Answer, HistoryEntry, read_history
from meetmix_assets.store.outputs import Row
from meetmix_assets.store.service import ServiceFolder
from meetmix_assets.store.table import BOOL, CI_HIGH, FLOAT, INT, TEXT, table

DECISION_HISTORY = table(
    "One comparison of an adapter with the baseline by the gate. A repeated answer adds no row, and no "
    "row is ever removed",
    key="",
    decided_at=(TEXT, "When, in UTC and in the form of ISO 8601"),
    verdict=(TEXT, "promote, keep or undecided"),
    reason=(TEXT, f"One of: {', '.join(VERDICTS)}"),
    system=(TEXT, "The adapter that the verdict is about"),
    model=(TEXT, "Its base model, by its name in the study file"),
    baseline=(TEXT, "What it was compared with"),
    baseline_version=(TEXT, "The version that was in service, if any"),
    metric=(TEXT, "The deciding metric"),
    lower_is_better=(BOOL, "Whether a negative difference favours the adapter"),
    margin=(FLOAT, "decision.margin at the time: how much worse than the baseline the adapter was allowed to be"),
    candidates=(INT, "The number of candidate adapters, for which max_loss is widened"),
    meetings=(INT, "The test meetings on which both had a score"),
    test_set=(TEXT, "A digest of the test meetings' ids. Scores of different test sets cannot be compared"),
    train_meetings=(INT, "The meetings that the adapter was trained on"),
    score=(FLOAT, "The adapter's mean on the shared meetings, at the decision's weights"),
    baseline_score=(FLOAT, "The baseline's mean on the same meetings"),
    difference=(FLOAT, "score minus baseline_score"),
    ci_low=(FLOAT, "The lower end of its 95% interval"),
    ci_high=CI_HIGH,
    max_loss=(FLOAT, "With 95% confidence, the adapter was at most this much worse than the baseline"),
    gaps=(TEXT, "Every candidate's gap, overall and in each domain, as JSON with the columns of contrasts"),
    promoted=(TEXT, "The version that the adapter became; NULL if it was not promoted"),
    promoted_at=(TEXT, "When it was promoted"),
    undone_at=(TEXT, "When the promotion was undone; NULL if it was not"),
)


def history_of(workspace: Workspace) -> list[HistoryEntry]:
    service = workspace.study.service
    if service and not (workspace.last_check or workspace.service_problem):
        return ServiceFolder(service.path).history(workspace.folder)
    return read_history(workspace.folder)


def history_rows(workspace: Workspace) -> list[Row]:
    return [entry.row for entry in history_of(workspace)]


def answer_of(job: Job, gate: Gate, weights: Mapping[str, str], tested: Sequence[MeetingKey]) -> Answer | None:
    """Return None if the adapter that the verdict is about was not compared. `weights` has each adapter's digest."""
    first, gap, goal = gate.first, gate.first.gap, gate.goal
    if gap is None:
        return None
    compared = [(found, found.gap) for found in gate.evaluations if found.gap]
    return Answer(
        verdict=gate.verdict,
        reason=first.reason,
        system=first.system,
        model=job.workspace.systems[first.system].model,
        baseline=gate.baseline,
        baseline_version=job.workspace.in_service,
        metric=goal.metric.name,
        lower_is_better=goal.metric.lower_is_better,
        margin=goal.margin,
        candidates=gate.candidates,
        meetings=gap.n,
        test_set=short(digest(tested)),
        train_meetings=len(meetings_behind(job.workspace.outputs, job.input("adapters", first.system))),
        score=gap.score_a,
        baseline_score=gap.score_b,
        difference=gap.difference,
        ci_low=gap.ci_low,
        ci_high=gap.ci_high,
        max_loss=first.max_loss,
        gaps=[{"system": f.system, **asdict(gap)} for f, overall in compared for gap in (overall, *f.by_domain)],
        weights={found.system: weights[found.system] for found, _ in compared},
    )
