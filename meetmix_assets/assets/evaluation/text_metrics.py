"""Shared code for metrics that are a function of one meeting's minutes, references and transcript."""

from collections.abc import Callable
from functools import partial

from meetmix_assets.assets.scoring import MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey, scored_references, scored_transcripts
from meetmix_assets.assets.step import Built, Job, Step, described, every_system, partitions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition
from meetmix_assets.study.metrics import Metric

MetricFunction = Callable[[str, list[str], str], float]


def text_metric(metric: Metric, version: int) -> Callable[[MetricFunction], Step]:
    """Turn a function of one meeting's minutes, references and transcript into the step `<metric>_scores`.

    Increase `version` whenever the function would give different scores. CONTRIBUTING.md has an example.
    """

    def declare(function: MetricFunction) -> Step:
        return Step(
            f"{metric.name}_scores",
            *described(function),
            partial(_build, metric, function),
            version=version,
            keys=every_system,
            upstream=texts_upstream,
            fingerprint=lambda job: text_fields(job, job.key),
            metrics=lambda _study: [metric],
        )

    return declare


def texts_upstream(workspace: Workspace, system: str) -> list[Partition]:
    return [*partitions("corpora", workspace.study.domains), Partition("predictions", system)]


def text_fields(job: Job, system: str) -> Fingerprint:
    return {
        **job.reads("predictions", [system], "minutes"),
        **job.reads("corpora", job.study.domains, "test references", "test references in order", "test transcripts"),
    }


def texts_to_score(job: Job, system: str, needs_reference: bool = True) -> dict[MeetingKey, tuple[str, list[str], str]]:
    """Return each test meeting's minutes, references and whole transcript."""
    references, transcripts = scored_references(job), scored_transcripts(job)
    return {
        meeting: (minutes, references.get(meeting, []), transcripts[meeting])
        for meeting, minutes in minutes_in(job.input("predictions", system)).items()
        if meeting in references or not needs_reference
    }


def minutes_in(predictions: Output) -> dict[MeetingKey, str]:
    rows = predictions.read("predictions", "domain", "meeting_id", "text").rows()
    return {(domain, name): text for domain, name, text in rows}


def _build(metric: Metric, function: MetricFunction, job: Job, draft: Draft) -> Built:
    texts = texts_to_score(job, job.key)
    scores = [MeetingScore(meeting, metric.name, float(function(*arguments))) for meeting, arguments in texts.items()]
    write_scores(job, draft, scores, metrics=[metric.name])
    return Built()
