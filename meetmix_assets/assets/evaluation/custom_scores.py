"""One system's scores on one metric under [metrics.custom]. A partition's key is `<metric>.<system>`."""

from meetmix_assets.assets.data.sources import file_digest
from meetmix_assets.assets.evaluation.text_metrics import text_fields, texts_to_score, texts_upstream
from meetmix_assets.assets.scoring import MeetingScore, write_scores
from meetmix_assets.assets.step import Built, Job, Step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.evaluation.custom_metric import call_on_meetings
from meetmix_assets.evaluation.function_source import function_digest
from meetmix_assets.store.outputs import Draft, Fingerprint


def _metric_of(key: str) -> str:
    return key.partition(".")[0]


def _system_of(key: str) -> str:
    return key.partition(".")[2]


def _keys(workspace: Workspace) -> list[str]:
    return [f"{metric}.{system}" for system in workspace.systems for metric in workspace.study.metrics.custom]


def _fingerprint(job: Job) -> Fingerprint:
    settings = job.study.metrics.custom[_metric_of(job.key)]
    return {
        "function": function_digest(settings.file, settings.function_name),
        "files": digest([file_digest(file) for file in settings.files]),
        **text_fields(job, _system_of(job.key)),
    }


def _build(job: Job, draft: Draft) -> Built:
    metric, system = _metric_of(job.key), _system_of(job.key)
    settings, texts = job.study.metrics.custom[metric], texts_to_score(job, system)
    meetings = {"/".join(meeting): arguments for meeting, arguments in texts.items()}
    values = call_on_meetings(settings.file, settings.function_name, meetings, draft.scratch)
    scores = [MeetingScore(meeting, metric, value) for meeting, value in zip(texts, values, strict=True)]
    write_scores(job, draft, scores, system)
    return Built()


STEP = Step(
    asset="custom_scores",
    description=(
        "A partition is one metric under [metrics.custom] for one system. A row of `meeting_scores` is what the "
        "metric's function returned for one test meeting."
    ),
    group="evaluation",
    version=1,
    keys=_keys,
    system_of=_system_of,
    upstream=lambda workspace, key: texts_upstream(workspace, _system_of(key)),
    fingerprint=_fingerprint,
    build=_build,
    checks={},
    metrics=lambda study: list(study.metrics.custom_metrics.values()),
)
