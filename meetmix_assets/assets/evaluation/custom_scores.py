"""One system's scores on one function under [metrics.custom]."""

from meetmix_assets.assets.data.sources import file_digest
from meetmix_assets.assets.evaluation.custom_keys import custom_upstream, keys_for, metric_in, system_in
from meetmix_assets.assets.evaluation.text_metrics import text_fields, texts_to_score
from meetmix_assets.assets.scoring import MeetingScore, with_caveat, write_scores
from meetmix_assets.assets.splits import language_fields, scored_languages
from meetmix_assets.assets.step import Built, Check, Job, finding, step
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import digest
from meetmix_assets.evaluation.custom_metric import (
    call_on_meetings,
    changed_files,
    installed_libraries,
    require_function,
)
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output

_RETURNED_NONE = "the metric's function returned None"


def _fingerprint(job: Job) -> Fingerprint:
    settings = job.study.metrics.custom[metric_in(job.key)]
    return {
        "function": digest([settings.function_name, file_digest(settings.file)]),
        "installed libraries": installed_libraries(),
        "files": digest([file_digest(file) for file in settings.files]),
        **({} if settings.needs_reference else {"needs_reference": False}),
        **language_fields(job, job.study.domains, "test minutes' languages"),
        **text_fields(job, system_in(job.key)),
    }


def _read_files_that_changed(job: Job, output: Output) -> str | None:
    settings = job.study.metrics.custom[metric_in(job.key)]
    changed = changed_files(settings.file.parent, output.manifest.metadata["files read"])
    return f"{some_of(changed, 3)} changed" if changed else None


def _preflight(job: Job) -> None:
    problems = []
    for settings in job.study.metrics.functions.values():
        try:
            require_function(settings.file, settings.function_name)
        except MeetMixError as error:
            problems.append(str(error))
    if problems:
        raise MeetMixError("\n  ".join(dict.fromkeys(problems)))


def _findings(metric: str, unscored: list[str], meetings: int) -> dict[str, Finding]:
    """No score at all does not fail the partition, because that may be right for one system, as for empty minutes."""
    none_at_all = unscored if len(unscored) == meetings else []
    return {
        "has_scores": finding(
            none_at_all,
            "The function returned a number for some meeting.",
            f"The function of {metric} returned None for all {{n}} meetings, so this system has no {metric} score. "
            "Check that it ends in a return statement.",
        ),
        "all_meetings_scored": finding(
            [] if none_at_all else unscored,
            "There are no scores, which has_scores reports."
            if none_at_all
            else "The function returned a number for every meeting.",
            f"The function of {metric} returned None for {{n}} of {meetings:,} meetings, which are in no mean: "
            "{which}.",
        ),
    }


@step(
    version=1,
    keys=lambda workspace: keys_for(workspace, workspace.study.metrics.functions),
    system_of=system_in,
    upstream=custom_upstream,
    fingerprint=_fingerprint,
    metrics=lambda study: [study.metrics.custom_metrics[name] for name in study.metrics.functions],
    checks={
        "has_scores": Check("The metric's function returned a number for at least one meeting.", "error"),
        "all_meetings_scored": Check("The metric's function returned None for no meeting, unless has_scores fails."),
    },
    preflight=_preflight,
    rejects=_read_files_that_changed,
)
def custom_scores(job: Job, draft: Draft) -> Built:
    """A partition is one function under [metrics.custom] for one system. A row of `meeting_scores` is what the
    function returned for one test meeting, with NULL for None.
    """
    metric, system = metric_in(job.key), system_in(job.key)
    settings, languages = job.study.metrics.custom[metric], scored_languages(job)
    texts = texts_to_score(job, system, settings.needs_reference)
    meetings = {
        f"{domain}/{name}": (
            *arguments,
            {"domain": domain, "meeting_id": name, "id": name, "language": languages[domain, name]},
        )
        for (domain, name), arguments in texts.items()
    }
    values, files_read = call_on_meetings(settings.file, settings.function_name, meetings, draft.scratch)
    scores = [
        MeetingScore(meeting, metric, value, _RETURNED_NONE if value is None else None)
        for meeting, value in zip(texts, values, strict=True)
    ]
    write_scores(job, draft, scores, system, [metric])
    findings = _findings(metric, with_caveat(scores, metric), len(scores))
    return Built(findings=findings, metadata={"files read": files_read})
