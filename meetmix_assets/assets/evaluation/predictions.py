"""One system's minutes of every test meeting."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from meetmix_assets.assets.data.corpora import corpora
from meetmix_assets.assets.data.redaction import discreetly, external_minutes
from meetmix_assets.assets.data.sources import file_digest, folder_digest
from meetmix_assets.assets.engines import answering, writer_fields
from meetmix_assets.assets.lengths import load_tokenizer, window_fields
from meetmix_assets.assets.minutes import (
    generation_window_fields,
    merging_fields,
    merging_length,
    summariser_of,
    write_minutes,
)
from meetmix_assets.assets.splits import MeetingKey, scored_transcripts
from meetmix_assets.assets.step import (
    Built,
    Check,
    Job,
    Needs,
    every_system,
    finding,
    needs_to_ask,
    partitions,
    settings_of,
    step,
)
from meetmix_assets.assets.training.adapters import adapter_of
from meetmix_assets.assets.training.frozen import frozen_fields, meetings_learnt_from, require_loadable
from meetmix_assets.assets.workloads import Sizes, Workload, scored_meetings, writing_minutes
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.hashing import digest, rows_digest
from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.llm.vllm_process import skipped_layers
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition, Row
from meetmix_assets.store.tables import TABLES

_RESPELT = "Check their ids: a spreadsheet may have changed those that look like dates or numbers."


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    adapter = [key] if workspace.systems[key].mixture else []
    return partitions("corpora", workspace.study.domains) + partitions("adapters", adapter)


def _needs(workspace: Workspace, key: str) -> Needs:
    system = workspace.systems[key]
    if system.external:
        return Needs()
    return needs_to_ask(workspace.study, system.model, has_adapter=bool(system.mixture or system.frozen))


def _workload(sizes: Sizes, key: str) -> Workload:
    study, system = sizes.workspace.study, sizes.workspace.systems[key]
    if system.external:
        return Workload(0)
    window, merges = study.generation_window(system.model), study.merges_long_meetings(system.model)
    return writing_minutes(sizes, scored_meetings(sizes), window, merges)


def _preflight(job: Job) -> None:
    if job.system.external:
        return
    model = job.system.model
    summariser_of(job, model).require_room_to_merge()
    if job.study.models[model].engine != "vllm":
        require_loadable(job)
    elif job.system.frozen:
        from meetmix_assets.llm.vllm_adapters import require_servable

        require_servable(job.model(model), adapter_of(job))
    elif job.system.mixture and (skipped := skipped_layers(job.study.training_of(model).target_modules)):
        raise MeetMixError(
            f'vLLM would leave out the LoRA on {skipped}. Set engine = "transformers" under [models."{model}"], which '
            "keeps its adapters, or change training.target_modules."
        )


def _stand_in_fields(job: Job) -> Fingerprint:
    """Which name gets which stand-in depends on the corpus's files, and not only on the text that is stored."""
    jobs = (replace(job, asset="corpora", key=domain) for domain in job.study.domains if job.study.privacy.redact)
    return {f"names in corpora/{its.key}": digest(corpora.fingerprint(its)) for its in jobs}


def _fingerprint(job: Job) -> Fingerprint:
    if name := job.system.external:
        stated = job.study.external[name]
        digest_of = partial(folder_digest if stated.path.is_dir() else file_digest, stated.path)
        return {
            "minutes file": discreetly(job.workspace, f"external.{name}", digest_of),
            **_stand_in_fields(job),
            **{f"external.{name}.{key}": value for key, value in stated if key in ("columns", "encoding") and value},
            "tokenizer": job.tokenizer().identity,
            **job.reads("corpora", job.study.domains, "test ids"),
        }
    return {
        **writer_fields(job, job.system.model),
        **settings_of("generation", job.study.generation, ["batch_size", "batch_tokens", "window", "long_meetings"]),
        **window_fields(job),
        **generation_window_fields(job),
        **merging_fields(job),
        **frozen_fields(job),
        **job.reads("adapters", [job.key] if job.system.mixture else [], "weights"),
        **job.reads("corpora", job.study.domains, "test transcripts"),
    }


def _missing(missing: list[str], present: int, unmatched: list[str]) -> Finding:
    if not missing:
        return Finding(True, "No test meeting is missing.")
    return Finding(
        False,
        f"There are no minutes for {len(missing):,} of the {len(missing) + present:,} test meetings: "
        f"{some_of(missing)}. They have no scores, and comparisons with this system use the other {present:,}."
        + (f" These match no test meeting: {some_of(unmatched, 3)}. {_RESPELT}" if unmatched else ""),
    )


def _failed_calls(_job: Job, output: Output) -> int:
    """Count the empty minutes of meetings and of their parts. A refused meeting is a result and not a failure."""
    parts = int(output.manifest.metadata["unanswered parts"])
    if output.manifest.findings["no_empty_minutes"].passed:
        return parts
    return parts + len(output.read("predictions", "text", "finish_reason").filter(text="", finish_reason="stop"))


def _generated(job: Job, draft: Draft, transcripts: list[str]) -> list[Row]:
    model, nf4 = job.system.model, job.study.generation.precision == "nf4"
    length = merging_length(job, model, job.study.merges_long_meetings(model))
    with answering(job, draft, model, adapter_of(job), nf4, length) as engine:
        return write_minutes(job, engine, transcripts)


def _device(job: Job) -> dict[str, str]:
    if job.system.external or (model := job.study.models[job.system.model]).engine == "openai":
        return {}
    import torch

    # Asking torch more about a GPU would take memory on it from vLLM's next start.
    return {"device": "gpu" if model.gpus and torch.cuda.device_count() else "cpu"}


def _external(job: Job, name: str, meetings: list[MeetingKey]) -> tuple[dict[MeetingKey, Row], list[str]]:
    """Return the rows of the meetings that have minutes, and the files and rows that match no test meeting."""
    found = external_minutes(job.workspace, name, meetings)
    texts = {meeting: found.texts[meeting] for meeting in meetings if meeting in found.texts}
    lengths = load_tokenizer(job).count_tokens(list(texts.values()))
    unknown = dict.fromkeys(TABLES["predictions"].columns.keys() - {"system", "domain", "meeting_id"})
    return {
        meeting: unknown | {"text": text, "tokens": tokens, "finish_reason": "external"}
        for (meeting, text), tokens in zip(texts.items(), lengths, strict=True)
    }, found.unmatched


@step(
    version=1,
    keys=every_system,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "no_missing_meetings": Check("Minutes made elsewhere cover every test meeting."),
        "test_meetings_unseen": Check("A frozen system was trained on no test meeting."),
        "no_empty_minutes": Check("No minutes are empty.", "error"),
        "no_refusals": Check("Neither the model nor a content filter refused a meeting."),
        "no_looping_minutes": Check("No minutes consist mostly of repeated four-word sequences."),
        "no_capped_minutes": Check("No minutes were cut at generation.max_new_tokens."),
        "no_empty_parts": Check(
            "Where a long meeting was summarised in parts, the model wrote minutes for every part."
        ),
        "no_cut_parts": Check(
            "Where a long meeting was summarised in parts, no part's minutes were cut at their token limit."
        ),
    },
    failed_calls=_failed_calls,
    needs=_needs,
    workload=_workload,
    is_timed_in_rehearsal=True,
    preflight=_preflight,
)
def predictions(job: Job, draft: Draft) -> Built:
    """Writes the minutes of the test meetings, with a partition for each system: an adapter, a zero-shot model or a
    frozen model. For an external system, it reads the minutes that were made elsewhere. A row of `predictions` is the
    minutes of one meeting."""
    learnt_from = meetings_learnt_from(job)
    transcripts = {m: text for m, text in scored_transcripts(job).items() if m not in learnt_from.meetings}
    if not transcripts:
        why = (
            f"{job.key} was trained on every test meeting"
            if learnt_from.meetings
            else "No corpus of the study has test meetings"
        )
        raise MeetMixError(f"{why}, so there is nothing to summarise.")
    if name := job.system.external:
        minutes, unmatched = _external(job, name, list(transcripts))
    else:
        minutes, unmatched = dict(zip(transcripts, _generated(job, draft, [*transcripts.values()]), strict=True)), []
    rows = [
        {"system": job.key, "domain": domain, "meeting_id": meeting_id, **columns}
        for (domain, meeting_id), columns in minutes.items()
    ]
    draft.write("predictions", rows)

    def check(is_wrong: Callable[[Row], object], what: str) -> Finding:
        offenders = [f"{row['domain']}/{row['meeting_id']}" for row in rows if is_wrong(row)]
        return finding(offenders, f"No minutes {what}.", f"{{n}} of {len(rows):,} minutes {what}: {{which}}.")

    return Built(
        digests={
            "minutes": rows_digest((row["domain"], row["meeting_id"], row["text"]) for row in rows),
            "transcript cuts": rows_digest(row["transcript_chars"] for row in rows),
        },
        findings={
            "no_missing_meetings": _missing(
                ["/".join(m) for m in transcripts if m not in minutes], len(rows), unmatched
            ),
            "test_meetings_unseen": learnt_from.finding,
            "no_empty_minutes": check(lambda row: not row["text"], "are empty"),
            "no_refusals": check(lambda row: row["finish_reason"] == "refusal", "were refused, and score 0"),
            "no_looping_minutes": check(lambda row: is_looping(row["text"]), "repeat themselves"),
            "no_capped_minutes": check(
                lambda row: row["finish_reason"] == "length", "were cut at generation.max_new_tokens"
            ),
            "no_empty_parts": check(
                lambda row: row["empty_parts"], "lack a part of their meeting, for which the model wrote nothing"
            ),
            "no_cut_parts": check(
                lambda row: row["cut_parts"], "were merged from minutes that were cut at their limit"
            ),
        },
        metadata={
            "meetings": len(rows),
            "mean tokens": round(sum(row["tokens"] for row in rows) / len(rows), 1),
            "transcripts truncated": sum(bool(row["truncated"]) for row in rows),
            "meetings in several parts": sum((row["parts"] or 0) > 1 for row in rows),
            "empty parts": sum(row["empty_parts"] or 0 for row in rows),
            "unanswered parts": sum(row["unanswered_parts"] or 0 for row in rows),
            "precision": rows[0]["precision"],
            **_device(job),
        },
    )
