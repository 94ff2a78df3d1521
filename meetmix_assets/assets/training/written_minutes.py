"""Minutes that a model writes for one domain's train and dev meetings that have none. They are never references."""

from typing import Any

from meetmix_assets.assets.engines import answering, writer_fields
from meetmix_assets.assets.minutes import merging_length, summariser_of, write_minutes
from meetmix_assets.assets.splits import is_trained_on, taught_domains, used_meetings
from meetmix_assets.assets.step import Built, Check, Job, finding, its_corpus, needs_to_ask, step
from meetmix_assets.assets.workloads import Sizes, Workload, writing_minutes
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.core.language import has_words
from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.store.outputs import Draft, Fingerprint, Output
from meetmix_assets.store.table import DOMAIN, INT, MEETING, TEXT, table
from meetmix_assets.study import Study

_SPLITS = ("train", "dev")


def _teacher(study: Study, domain: str) -> str:
    return str(study.corpora[domain].minutes_from)


def _fingerprint(job: Job) -> Fingerprint:
    model = _teacher(job.study, job.key)
    return {
        **writer_fields(job, model),
        "generation.max_new_tokens": job.study.generation.max_new_tokens,
        "generation.window": job.study.generation_window(model),
        "summary prompt": job.summary_prompt_of(model).digest,
        **job.prompt_fields("merge"),
        **job.reads("corpora", [job.key], *(f"{split} transcripts without minutes" for split in _SPLITS)),
    }


def _problem(minutes: dict[str, Any]) -> str | None:
    if not has_words(minutes["text"]):
        return "refused" if minutes["finish_reason"] == "refusal" else "empty"
    if minutes["finish_reason"] == "length" or minutes["cut_parts"]:
        return "cut off"
    if minutes["empty_parts"]:
        return "a part is missing"
    return "looping" if is_looping(minutes["text"]) else None


def _failed_calls(job: Job, output: Output) -> int:
    """Once anything is trained on these minutes, more of them would outdate it."""
    return 0 if is_trained_on(job.workspace) else int(output.manifest.metadata["unanswered"])


def _workload(sizes: Sizes, domain: str) -> Workload:
    study, meetings = sizes.workspace.study, sizes.meetings(domain, *_SPLITS).filter("unlabelled")
    return writing_minutes(sizes, meetings, study.generation_window(_teacher(study, domain)), merges=True)


_TABLES = {
    "written_minutes": table(
        "The minutes that a model wrote for one train or dev meeting that has none",
        key="domain meeting_id",
        quotes="text",
        domain=DOMAIN,
        meeting_id=MEETING,
        model=(TEXT, "The model that wrote them, by its id"),
        text=(TEXT, "The model-written minutes"),
        tokens=(INT, "Their length, by that model's count"),
        parts=(INT, "How many parts the transcript was summarised in"),
        problem=(TEXT, "Why they are not trained on: empty, refused, cut off, a part is missing or looping; or NULL"),
    )
}


@step(
    version=1,
    keys=lambda workspace: taught_domains(workspace.study),
    upstream=its_corpus,
    fingerprint=_fingerprint,
    checks={"minutes_usable": Check("No model-written minutes are empty, cut off or looping.")},
    failed_calls=_failed_calls,
    needs=lambda workspace, domain: needs_to_ask(workspace.study, _teacher(workspace.study, domain)),
    workload=_workload,
    preflight=lambda job: summariser_of(job, _teacher(job.study, job.key), merge=True).require_room_to_merge(),
    tables=_TABLES,
)
def written_minutes(job: Job, draft: Draft) -> Built:
    """Has a model write minutes for the train and dev meetings that have none, with a partition for each domain that
    sets `minutes_from`. The model reads the whole transcript, in parts if need be. A row of `written_minutes` is its
    minutes of one meeting."""
    model, meetings = _teacher(job.study, job.key), used_meetings(job, job.key, *_SPLITS).filter(summary="")
    with answering(job, draft, model, usual_length=merging_length(job, model, merge=True)) as engine:
        written = write_minutes(job, engine, meetings["transcript"].to_list(), merge=True, model=model)
    about = {"domain": job.key, "model": job.study.models[model].id}
    rows = draft.write(
        "written_minutes",
        (
            about | minutes | {"meeting_id": name, "problem": _problem(minutes)}
            for name, minutes in zip(meetings["meeting_id"], written, strict=True)
        ),
    )
    is_usable, unusable = rows["problem"].is_null(), rows.drop_nulls("problem")
    return Built(
        digests={
            f"{split} minutes": rows_digest(
                rows.filter(is_usable & (meetings["split"] == split))["meeting_id", "text"].rows()
            )
            for split in _SPLITS
        },
        findings={
            "minutes_usable": finding(
                [f"{name} ({problem})" for name, problem in unusable["meeting_id", "problem"].rows()],
                "All the model-written minutes can be trained on.",
                f"{{n}} of {len(rows):,} model-written minutes are not trained on: {{which}}. For those that were cut "
                "off, raise generation.max_new_tokens, or the model's window.",
            )
        },
        metadata={
            "meetings": len(rows),
            "usable": int(is_usable.sum()),
            "unanswered": len(rows.filter(problem="empty")) + sum(bool(m["unanswered_parts"]) for m in written),
        },
    )
