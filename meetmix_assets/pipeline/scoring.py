"""Storing a system's scores: by meeting, and as means with intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from meetmix_assets.analysis.intervals import estimate_means
from meetmix_assets.pipeline.splits import MeetingKey
from meetmix_assets.pipeline.step import Job
from meetmix_assets.store.outputs import Draft, Fingerprint


@dataclass(frozen=True)
class MeetingScore:
    meeting: MeetingKey
    metric: str
    score: float | None
    caveat: str | None = None


def interval_fields(job: Job) -> Fingerprint:
    return {"metrics.resamples": job.study.metrics.resamples, "metrics.seed": job.study.metrics.seed}


def write_scores(job: Job, draft: Draft, asset: str, scores: Sequence[MeetingScore]) -> dict[str, Any]:
    """Returns the partition's metadata."""
    by_metric: dict[str, dict[str, dict[str, float | None]]] = defaultdict(lambda: defaultdict(dict))
    for scored in scores:
        if scored.score is not None and not -1 <= scored.score <= 1:
            raise ValueError(f"{job.key} has a score that cannot be right: {scored}")
        domain, meeting_id = scored.meeting
        by_metric[scored.metric][domain][meeting_id] = scored.score
    draft.write(
        "meeting_scores",
        ({"system": job.key, "domain": s.meeting[0], "meeting_id": s.meeting[1], **asdict(s)} for s in scores),
    )
    estimates = draft.write(
        "score_estimates",
        (
            {"asset": asset, "system": job.key, "metric": metric, **asdict(estimate)}
            for metric, by_domain in by_metric.items()
            for estimate in estimate_means(by_domain, job.study.metrics.resamples, job.study.metrics.seed)
        ),
    )
    macro = {f"macro {metric}": score for metric, score in estimates.filter(domain="macro")["metric", "score"].rows()}
    return {**macro, "scores": estimates.pivot("metric", index="domain", values="score").to_dicts()}


def with_caveat(scores: Sequence[MeetingScore], metric: str) -> list[str]:
    return ["/".join(scored.meeting) for scored in scores if scored.metric == metric and scored.caveat]
