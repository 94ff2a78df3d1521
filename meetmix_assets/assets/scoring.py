"""Stores a system's score on each test meeting."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from meetmix_assets.assets.splits import MeetingKey, used_meetings
from meetmix_assets.assets.step import Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD

NO_MINUTES = "the system has no minutes for this meeting"


@dataclass(frozen=True)
class MeetingScore:
    meeting: MeetingKey
    metric: str
    score: float | None
    caveat: str | None = None


def write_scores(job: Job, draft: Draft, scores: Sequence[MeetingScore], system: str | None = None) -> None:
    """Store the scores of `system`, which is the job's key by default."""
    system = system or job.key
    if job.workspace.systems[system].external:
        scores = [*scores, *_of_missing_meetings(job, scores)]
    for scored in scores:
        least, most = (-math.inf, 0) if scored.metric == LIKELIHOOD else (-1, 1)
        is_bounded = scored.metric in BUILT_IN_METRICS
        if is_bounded and scored.score is not None and not least <= scored.score <= most:
            raise ValueError(f"{job.key} has a score that cannot be right: {scored}")
    draft.write(
        "meeting_scores",
        ({"system": system, "domain": s.meeting[0], "meeting_id": s.meeting[1], **asdict(s)} for s in scores),
    )


def _of_missing_meetings(job: Job, scores: Sequence[MeetingScore]) -> list[MeetingScore]:
    """Give a meeting without minutes a NULL score. Then a domain that is missing whole cannot drop out of macro."""
    scored, metrics = {s.meeting for s in scores}, dict.fromkeys(s.metric for s in scores)
    tested = [(d, name) for d in job.study.domains for name in used_meetings(job, d, "test")["meeting_id"]]
    return [MeetingScore(m, metric, None, NO_MINUTES) for m in tested if m not in scored for metric in metrics]


def with_caveat(scores: Sequence[MeetingScore], metric: str) -> list[str]:
    return ["/".join(scored.meeting) for scored in scores if scored.metric == metric and scored.caveat]
