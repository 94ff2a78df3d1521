"""One domain's train and dev transcripts, pruned line by line."""

from dataclasses import asdict

import polars as pl

from meetmix_assets.errors import MeetMixError
from meetmix_assets.hashing import rows_digest
from meetmix_assets.pipeline.splits import pruned_domains, used_meetings
from meetmix_assets.pipeline.step import Built, Job, Step, partitions
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.pruning.guard import decide
from meetmix_assets.pruning.lexicon import propose_filler
from meetmix_assets.pruning.lines import Lines
from meetmix_assets.store.outputs import Draft, Fingerprint

_SPLITS = ("train", "dev")


def _keys(workspace: Workspace) -> list[str]:
    """The default pruner is a 27B model, so it runs only where a mixture needs it or [pruning] asks for it."""
    needed = any(mixture.condition == "pruned" for mixture in workspace.mixtures.values())
    return pruned_domains(workspace.study) if needed or "pruning" in workspace.study.model_fields_set else []


def _fingerprint(job: Job) -> Fingerprint:
    return {
        "pruning.method": job.study.pruning.method,
        "tokenizer": job.tokenizer().identity,
        **job.reads("corpora", [job.key], *(f"{split} transcripts" for split in _SPLITS)),
    }


def _build(job: Job, draft: Draft) -> Built:
    from meetmix_assets.llm.encoding import ChatEncoder

    if job.study.pruning.method == "llm":
        raise MeetMixError('pruning.method: this MeetMix has no "llm" pruner. Set method = "lexicon".')
    meetings = used_meetings(job, job.key, *_SPLITS)
    names = meetings["meeting_id"].to_list()
    transcripts = [Lines.of(transcript) for transcript in meetings["transcript"]]
    decisions = [decide(lines, propose_filler(lines)) for lines in transcripts]
    pruned = [lines.joined([d.kept for d in own]) for lines, own in zip(transcripts, decisions, strict=True)]
    tokens = ChatEncoder.load(job.tokenizer()).count_tokens(pruned)

    line_rows = draft.write(
        "pruned_lines",
        (
            {"domain": job.key, "meeting_id": name, "line": number, "text": text.strip(), **asdict(decision)}
            for name, lines, own in zip(names, transcripts, decisions, strict=True)
            for number, (text, decision) in enumerate(zip(lines.texts, own, strict=True), start=1)
        ),
    )
    transcript_rows = draft.write(
        "pruned_transcripts",
        (
            {"domain": job.key, "meeting_id": name, "transcript": transcript, "tokens": length}
            for name, transcript, length in zip(names, pruned, tokens, strict=True)
        ),
    )
    return Built(
        digests={
            f"{split} transcripts": rows_digest(
                transcript_rows.filter(meetings["split"] == split)["meeting_id", "transcript"].iter_rows()
            )
            for split in _SPLITS
        },
        metadata={
            "transcripts": len(names),
            "lines": len(line_rows),
            "lines deleted": len(line_rows.filter(~pl.col("kept"))),
            "lines saved by the guard": len(line_rows.filter("overridden", "guarded")),
            "share of tokens removed": round(1 - sum(tokens) / max(1, sum(meetings["tokens"])), 4),
        },
    )


STEP = Step(
    asset="pruned_transcripts",
    version=1,
    keys=_keys,
    upstream=lambda _workspace, domain: partitions("corpora", [domain]),
    fingerprint=_fingerprint,
    build=_build,
    checks={},
)
