"""Shared code for metrics that are a function of one meeting's minutes, references and transcript."""

from collections.abc import Callable
from functools import partial

from meetmix_assets.assets.scoring import MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey, scored_references, scored_transcripts
from meetmix_assets.assets.step import Built, Job, Step, partitions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.study.metrics import Metric

MetricFunction = Callable[[str, list[str], str], float]


def text_metric_step(metric: Metric, function: MetricFunction, version: int, description: str) -> Step:
    """Make the step `<metric>_scores`, which calls `function(minutes, references, transcript)` on each test meeting.

    Increase `version` whenever the function would give different scores. CONTRIBUTING.md has an example.
    """
    return Step(
        asset=f"{metric.name}_scores",
        description=description,
        version=version,
        keys=lambda workspace: list(workspace.systems),
        upstream=texts_upstream,
        fingerprint=lambda job: text_fields(job, job.key),
        build=partial(_build, metric, function),
        checks={},
        metrics=lambda _study: [metric],
    )


def texts_upstream(workspace: Workspace, system: str) -> list[Partition]:
    return [*partitions("corpora", workspace.study.domains), Partition("predictions", system)]


def text_fields(job: Job, system: str) -> Fingerprint:
    return {
        **job.reads("predictions", [system], "minutes"),
        **job.reads("corpora", job.study.domains, "test references", "test transcripts"),
    }


def texts_to_score(job: Job, system: str) -> dict[MeetingKey, tuple[str, list[str], str]]:
    """Return each test meeting's minutes, references and whole transcript."""
    references, transcripts = scored_references(job), scored_transcripts(job)
    predictions = job.input("predictions", system).read("predictions", "domain", "meeting_id", "text")
    return {
        (domain, name): (minutes, references[domain, name], transcripts[domain, name])
        for domain, name, minutes in predictions.rows()
    }


def _build(metric: Metric, function: MetricFunction, job: Job, draft: Draft) -> Built:
    texts = texts_to_score(job, job.key)
    scores = [MeetingScore(meeting, metric.name, float(function(*arguments))) for meeting, arguments in texts.items()]
    write_scores(job, draft, scores)
    return Built()
