"""One system's minutes of every test meeting."""

from collections.abc import Callable
from typing import Any

from meetmix_assets.assets.data.sources import file_digest
from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.evaluation.minutes import is_served, write_minutes
from meetmix_assets.assets.lengths import window_fields
from meetmix_assets.assets.splits import MeetingKey, scored_transcripts
from meetmix_assets.assets.step import Built, Job, Needs, Step, finding, needs_to_ask, partitions, settings_of
from meetmix_assets.assets.training.adapters import adapter_of
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.corpora.external import read_external_minutes
from meetmix_assets.evaluation.looping import is_looping
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output, Partition

Row = dict[str, Any]


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    adapter = [key] if workspace.systems[key].mixture else []
    return partitions("corpora", workspace.study.domains) + partitions("adapters", adapter)


def _needs(workspace: Workspace, key: str) -> Needs:
    system = workspace.systems[key]
    return Needs() if system.external else needs_to_ask(workspace.study, system.model)


def _fingerprint(job: Job) -> Fingerprint:
    if name := job.system.external:
        return {
            "minutes file": file_digest(job.study.external[name].path),
            "tokenizer": job.tokenizer().identity,
            **job.reads("corpora", job.study.domains, "test ids"),
        }
    return {
        **engine_fields(job, job.system.model),
        **({"tokenizer": job.tokenizer().identity} if is_served(job) else {}),
        **settings_of("generation", job.study.generation, leave_out=["batch_size", "batch_tokens"]),
        **window_fields(job),
        **job.reads("adapters", [job.key] if job.system.mixture else [], "weights"),
        **job.reads("corpora", job.study.domains, "test transcripts"),
    }


def _build(job: Job, draft: Draft) -> Built:
    transcripts = scored_transcripts(job)
    if not transcripts:
        raise MeetMixError("No corpus of the study has test meetings, so there is nothing to summarise.")
    name = job.system.external
    minutes = _external(job, name, list(transcripts)) if name else _generated(job, draft, list(transcripts.values()))
    rows = [
        {"system": job.key, "domain": domain, "meeting_id": meeting_id, **columns}
        for (domain, meeting_id), columns in zip(transcripts, minutes, strict=True)
    ]
    draft.write("predictions", rows)

    def check(is_wrong: Callable[[Row], bool], what: str) -> Finding:
        offenders = [f"{row['domain']}/{row['meeting_id']}" for row in rows if is_wrong(row)]
        return finding(offenders, f"No minutes {what}.", f"{{n}} of {len(rows):,} minutes {what}: {{which}}.")

    return Built(
        digests={
            "minutes": rows_digest((row["domain"], row["meeting_id"], row["text"]) for row in rows),
            "transcript cuts": rows_digest(row["transcript_chars"] for row in rows),
        },
        findings={
            "no_empty_minutes": check(lambda row: not row["text"], "are empty"),
            "no_refusals": check(lambda row: row["finish_reason"] == "refusal", "were refused, and score 0"),
            "no_looping_minutes": check(lambda row: is_looping(row["text"]), "repeat themselves"),
            "no_capped_minutes": check(
                lambda row: row["finish_reason"] == "length", "were cut at generation.max_new_tokens"
            ),
        },
        metadata={
            "meetings": len(rows),
            "mean tokens": round(sum(row["tokens"] for row in rows) / len(rows), 1),
            "transcripts truncated": sum(bool(row["truncated"]) for row in rows),
            "precision": rows[0]["precision"],
        },
    )


def _failed_calls(_job: Job, output: Output) -> int:
    """Count the minutes that are empty for no stated reason. A refusal counts as a result and not as a failure."""
    if output.manifest.findings["no_empty_minutes"].passed:
        return 0
    return len(output.read("predictions", "text", "finish_reason").filter(text="", finish_reason="stop"))


def _generated(job: Job, draft: Draft, transcripts: list[str]) -> list[Row]:
    adapter = adapter_of(job)
    with answering(job, draft, job.system.model, adapter, nf4=job.study.generation.precision == "nf4") as engine:
        return write_minutes(job, engine, transcripts)


def _external(job: Job, name: str, meetings: list[MeetingKey]) -> list[Row]:
    from meetmix_assets.llm.encoding import ChatEncoder

    minutes = read_external_minutes(job.study.external[name].path, meetings)
    texts = [minutes[meeting] for meeting in meetings]
    unknown = dict.fromkeys(("prompt_tokens", "truncated", "transcript_chars", "engine", "precision"))
    return [
        {"text": text, "tokens": tokens, "finish_reason": "external", **unknown}
        for text, tokens in zip(texts, ChatEncoder.load(job.tokenizer()).count_tokens(texts), strict=True)
    ]


STEP = Step(
    asset="predictions",
    description=(
        "A partition is a system: an adapter, a zero-shot model or an external file. A row of `predictions` is its "
        "minutes of one test meeting."
    ),
    group="evaluation",
    kinds=("duckdb", "huggingface", "pytorch"),
    version=1,
    keys=lambda workspace: list(workspace.systems),
    upstream=_upstream,
    fingerprint=_fingerprint,
    build=_build,
    severities={"no_empty_minutes": "error"},
    checks={
        "no_empty_minutes": "Every test meeting has minutes.",
        "no_refusals": "Neither the model nor a content filter refused a meeting.",
        "no_looping_minutes": "No minutes consist mostly of repeated four-word sequences.",
        "no_capped_minutes": "No minutes were cut at generation.max_new_tokens.",
    },
    failed_calls=_failed_calls,
    needs=_needs,
)
