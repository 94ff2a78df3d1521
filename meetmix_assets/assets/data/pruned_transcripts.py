"""One domain's train and dev transcripts, pruned line by line."""

from collections import Counter
from dataclasses import asdict

import polars as pl

from meetmix_assets.assets.data.stored_turns import stored_turns
from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.lengths import load_tokenizer
from meetmix_assets.assets.splits import domains_to_prune, is_trained_on, language_fields, used_meetings
from meetmix_assets.assets.step import Built, Check, Job, Needs, finding, its_corpus, needs_to_ask, settings_of, step
from meetmix_assets.assets.workloads import Sizes, Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.core.lines import Lines
from meetmix_assets.meetings.pruning.guard import can_guard, decide
from meetmix_assets.meetings.pruning.lexicon import propose_filler
from meetmix_assets.meetings.pruning.llm_pruner import ChunkVerdict, accepted_deletions, judge_chunks
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Output

# A call to the pruner has about this many tokens, and its answer lists a few line numbers.
_CALL_TOKENS, _ANSWER_SHARE = 2000, 0.02
_SPLITS = ("train", "dev")


def _needs(workspace: Workspace, _key: str) -> Needs:
    pruning = workspace.study.pruning
    return needs_to_ask(workspace.study, pruning.model) if pruning.method == "llm" else Needs()


def _workload(sizes: Sizes, domain: str) -> Workload:
    read = float(sizes.meetings(domain, *_SPLITS)["tokens"].sum())
    return Workload(read, read * _ANSWER_SHARE, _CALL_TOKENS)


def pruner_fields(job: Job) -> Fingerprint:
    pruning = job.study.pruning
    pruner: Fingerprint = {"pruning.method": pruning.method}
    if pruning.method == "llm":
        pruner |= settings_of("pruning", pruning, leave_out=["model"])
        pruner |= engine_fields(job, pruning.model) | job.prompt_fields("pruning")
    return pruner


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **pruner_fields(job),
        "tokenizer": job.tokenizer().identity,
        **job.reads("corpora", [job.key], *(f"{split} transcripts" for split in _SPLITS)),
        **language_fields(job, [job.key], *(f"{split} languages" for split in _SPLITS)),
    }


def _failed_calls(job: Job, output: Output) -> int:
    """Return the number of failed chunks to retry.

    It is 0 once an adapter has trained on these transcripts, because new transcripts would outdate that adapter.
    """
    return 0 if is_trained_on(job.workspace, "pruned") else int(output.manifest.metadata.get("chunks failed", 0))


def _token_counts(job: Job, meetings: pl.DataFrame, pruned: list[str]) -> list[int]:
    """Return each pruned transcript's token count. A transcript that lost no line keeps its stored count."""
    known = dict(meetings["transcript", "tokens"].iter_rows())
    changed = [transcript for transcript in pruned if transcript not in known]
    known.update(zip(changed, load_tokenizer(job).count_tokens(changed), strict=True))
    return [known[transcript] for transcript in pruned]


def propose(job: Job, draft: Draft, transcripts: list[Lines]) -> tuple[list[set[int]], list[list[ChunkVerdict]]]:
    """Return, for each transcript, the lines proposed for deletion and the model's verdict on each chunk, if any."""
    pruning = job.study.pruning
    if pruning.method == "lexicon":
        return list(map(propose_filler, transcripts)), [[] for _ in transcripts]
    with answering(job, draft, pruning.model) as engine:
        chunks = judge_chunks(
            engine, job.prompt("pruning"), transcripts, pruning.chunk_lines, pruning.max_deleted_share
        )
    return list(map(accepted_deletions, chunks)), chunks


@step(
    version=2,
    keys=domains_to_prune,
    upstream=its_corpus,
    fingerprint=_fingerprint,
    checks={
        "pruner_answers_used": Check(
            "Every answer of the pruning model was usable, and deleted no more than pruning.max_deleted_share."
        ),
        "languages_pruned": Check(
            "Every transcript is in English, which is the only language that can be pruned safely."
        ),
    },
    failed_calls=_failed_calls,
    needs=_needs,
    workload=_workload,
    preflight=load_tokenizer,
)
def pruned_transcripts(job: Job, draft: Draft) -> Built:
    """Deletes filler from the train and dev transcripts, with a partition for each domain. Test transcripts are never
    pruned. A row of `pruned_lines` says whether one line was kept."""
    meetings = used_meetings(job, job.key, *_SPLITS)
    names = meetings["meeting_id"].to_list()
    turns = stored_turns(job.input("corpora", job.key), meetings)
    transcripts = list(map(Lines.of, turns.values(), meetings["language"]))
    is_guarded = list(map(can_guard, meetings["language"]))
    # The pruner is shown no line of a meeting that the guard cannot protect.
    shown = [lines if guarded else Lines([], "\n") for lines, guarded in zip(transcripts, is_guarded, strict=True)]
    proposals, chunks = propose(job, draft, shown)
    decisions = [decide(lines, proposed) for lines, proposed in zip(transcripts, proposals, strict=True)]
    pruned = [
        lines.joined([d.kept for d in line_decisions])
        for lines, line_decisions in zip(transcripts, decisions, strict=True)
    ]
    tokens = _token_counts(job, meetings, pruned)

    line_rows = draft.write(
        "pruned_lines",
        (
            {"domain": job.key, "meeting_id": name, "line": number, "text": text.strip(), **vars(decision)}
            for name, lines, line_decisions in zip(names, transcripts, decisions, strict=True)
            for number, (text, decision) in enumerate(zip(lines.texts, line_decisions, strict=True), start=1)
        ),
    )
    transcript_rows = draft.write(
        "pruned_transcripts",
        (
            {"domain": job.key, "meeting_id": name, "transcript": text, "tokens": length, "left_whole": not guarded}
            for name, text, length, guarded in zip(names, pruned, tokens, is_guarded, strict=True)
        ),
    )
    chunk_rows = (
        {"domain": job.key, "meeting_id": name, **asdict(chunk)}
        | {"lines_listed": None if chunk.listed is None else len(chunk.listed)}
        for name, meeting_chunks in zip(names, chunks, strict=True)
        for chunk in meeting_chunks
    )
    outcomes = Counter(draft.write("pruning_chunks", chunk_rows)["outcome"])
    unused = outcomes["distrusted"] + outcomes["failed"]
    return Built(
        findings={
            "languages_pruned": finding(
                transcript_rows.filter("left_whole")["meeting_id"].to_list(),
                "Every transcript is in English.",
                f"{{n}} of {len(names):,} transcripts are left whole, because only English can be pruned safely: "
                f"{{which}}.",
            ),
            "pruner_answers_used": Finding(
                not unused,
                f"Of {outcomes.total():,} chunks, {outcomes['distrusted']:,} had an answer that deleted too much to be "
                f"trusted and {outcomes['failed']:,} had no usable answer. Those chunks are kept whole."
                if unused
                else "No answer was distrusted or failed.",
            ),
        },
        digests={
            f"{split} transcripts": rows_digest(
                transcript_rows.filter(meetings["split"] == split)["meeting_id", "transcript"].iter_rows()
            )
            for split in _SPLITS
        },
        metadata={
            "transcripts": len(names),
            **{f"chunks {outcome}": count for outcome, count in outcomes.items()},
            "lines": len(line_rows),
            "lines deleted": len(line_rows.filter(~pl.col("kept"))),
            "lines saved by the guard": len(line_rows.filter("overridden", "guarded")),
            "share of tokens removed": round(1 - sum(tokens) / max(1, sum(meetings["tokens"])), 4),
        },
    )
