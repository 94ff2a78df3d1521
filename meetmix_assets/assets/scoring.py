"""Stores a system's scores, both per meeting and as means with confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from meetmix_assets.analysis.intervals import estimate
from meetmix_assets.analysis.panel import Panel, Quantity
from meetmix_assets.assets.splits import MeetingKey, used_meetings
from meetmix_assets.assets.step import Job, settings_of
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD

NO_MINUTES = "the system has no minutes for this meeting"
_INTERVAL_KEYS = ("resamples", "resample_by", "seed")


@dataclass(frozen=True)
class MeetingScore:
    meeting: MeetingKey
    metric: str
    score: float | None
    caveat: str | None = None


def interval_fields(job: Job) -> Fingerprint:
    metrics = job.study.metrics
    others = [key for key in type(metrics).model_fields if key not in _INTERVAL_KEYS]
    fields = settings_of("metrics", metrics, leave_out=others, later=["resample_by"])
    return fields | job.reads("corpora", job.study.domains if metrics.resample_by == "group" else [], "test groups")


def significance_fields(job: Job) -> Fingerprint:
    """Return the fingerprint field for the significance test.

    The paired test adds no field, because the outputs that were stored before this setting existed all used it.
    """
    test = job.study.metrics.significance_test
    return {} if test == "paired" else {"metrics.significance_test": test}


def resampling_groups(job: Job) -> dict[MeetingKey, str] | None:
    if job.study.metrics.resample_by == "meeting":
        return None
    return {
        (domain, meeting_id): group
        for domain in job.study.domains
        for meeting_id, group in used_meetings(job, domain, "test")["meeting_id", "group_id"].drop_nulls().rows()
    }


def write_scores(
    job: Job, draft: Draft, asset: str, scores: Sequence[MeetingScore], system: str | None = None
) -> dict[str, Any]:
    """Store the scores of `system`, which is the job's key by default. Return the partition's metadata."""
    system = system or job.key
    if job.workspace.systems[system].external:
        scores = [*scores, *_of_missing_meetings(job, scores)]
    by_metric: dict[str, dict[MeetingKey, float | None]] = defaultdict(dict)
    for scored in scores:
        least, most = (-math.inf, 0) if scored.metric == LIKELIHOOD else (-1, 1)
        is_bounded = scored.metric in BUILT_IN_METRICS
        if is_bounded and scored.score is not None and not least <= scored.score <= most:
            raise ValueError(f"{job.key} has a score that cannot be right: {scored}")
        by_metric[scored.metric][scored.meeting] = scored.score
    draft.write(
        "meeting_scores",
        ({"system": system, "domain": s.meeting[0], "meeting_id": s.meeting[1], **asdict(s)} for s in scores),
    )
    panel = Panel.of((scored.meeting for scored in scores), resampling_groups(job))
    quantities = [Quantity((panel.vector(meeting_scores)[None],)) for meeting_scores in by_metric.values()]
    found = estimate(panel, quantities, job.study.metrics.resamples, job.study.metrics.seed)
    estimates = draft.write(
        "score_estimates",
        (
            {"asset": asset, "system": system, "metric": metric, **asdict(mean)}
            for metric, means in zip(by_metric, found, strict=True)
            for mean in means
        ),
    )
    macro = {f"macro {metric}": score for metric, score in estimates.filter(domain="macro")["metric", "score"].rows()}
    return {**macro, "scores": estimates.pivot("metric", index="domain", values="score").to_dicts()}


def _of_missing_meetings(job: Job, scores: Sequence[MeetingScore]) -> list[MeetingScore]:
    """Give a meeting without minutes a NULL score. Then a domain that is missing whole cannot drop out of macro."""
    scored, metrics = {s.meeting for s in scores}, dict.fromkeys(s.metric for s in scores)
    tested = [(d, name) for d in job.study.domains for name in used_meetings(job, d, "test")["meeting_id"]]
    return [MeetingScore(m, metric, None, NO_MINUTES) for m in tested if m not in scored for metric in metrics]


def with_caveat(scores: Sequence[MeetingScore], metric: str) -> list[str]:
    return ["/".join(scored.meeting) for scored in scores if scored.metric == metric and scored.caveat]
