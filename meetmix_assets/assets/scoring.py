"""Stores a system's score on each test meeting."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from meetmix_assets.assets.splits import MeetingKey, used_meetings
from meetmix_assets.assets.step import Job
from meetmix_assets.store.outputs import Draft
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD, NO_REFERENCE
from meetmix_assets.study.settings import Study

NO_MINUTES = "the system has no minutes for this meeting"
LEARNT_FROM = "the system was trained on this meeting"


@dataclass(frozen=True)
class MeetingScore:
    meeting: MeetingKey
    metric: str
    score: float | None
    caveat: str | None = None


def write_scores(
    job: Job, draft: Draft, scores: Sequence[MeetingScore], system: str | None = None, metrics: Iterable[str] = ()
) -> None:
    """Store the scores of `system`, which is the job's key by default. Name the `metrics` that may have no score."""
    system = system or job.key
    scores = [*scores, *_of_missing_meetings(job, system, scores, metrics)]
    for scored in scores:
        least, most = (-math.inf, 0) if scored.metric == LIKELIHOOD else (-1, 1)
        is_bounded = scored.metric in BUILT_IN_METRICS
        if is_bounded and scored.score is not None and not least <= scored.score <= most:
            raise ValueError(f"{job.key} has a score that cannot be right: {scored}")
    draft.write(
        "meeting_scores",
        ({"system": system, "domain": s.meeting[0], "meeting_id": s.meeting[1], **asdict(s)} for s in scores),
    )


def _of_missing_meetings(
    job: Job, system: str, scores: Sequence[MeetingScore], metrics: Iterable[str]
) -> Iterator[MeetingScore]:
    """Give every other test meeting a NULL score. Then a domain that is missing whole cannot drop out of macro."""
    scored, names = {(s.meeting, s.metric) for s in scores}, dict.fromkeys([*metrics, *(s.metric for s in scores)])
    lack = LEARNT_FROM if job.workspace.systems[system].frozen else NO_MINUTES
    for domain in job.study.domains:
        for name, summary in used_meetings(job, domain, "test")["meeting_id", "summary"].rows():
            for metric in (metric for metric in names if ((domain, name), metric) not in scored):
                lacks_its_reference = not summary and _needs_reference(job.study, metric)
                yield MeetingScore((domain, name), metric, None, NO_REFERENCE if lacks_its_reference else lack)


def _needs_reference(study: Study, metric: str) -> bool:
    custom = study.metrics.custom.get(metric)
    return custom.needs_reference if custom else metric != "faithfulness"


def with_caveat(scores: Sequence[MeetingScore], metric: str) -> list[str]:
    return ["/".join(scored.meeting) for scored in scores if scored.metric == metric and scored.caveat]
