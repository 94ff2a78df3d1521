"""The atomic facts of one domain's test references, shared by every judged system."""

import polars as pl

from meetmix_assets.assets.judge.judging import (
    JUDGE_PROBES,
    extraction_fields,
    judge_needs,
    judged_domains,
    judged_language_fields,
    judged_meetings,
    judging,
    probes_failed,
    reading_references,
    sample_fields,
)
from meetmix_assets.assets.step import Built, Check, Job, Needs, finding, step
from meetmix_assets.assets.workloads import Sizes, Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.core.language import in_each_language
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition


def _needs(workspace: Workspace, key: str) -> Needs:
    """Return the step's needs. An entailment judge treats each statement as a fact, so it loads no model here."""
    return Needs() if workspace.study.judges_by_entailment else judge_needs(workspace, key)


def _workload(sizes: Sizes, domain: str) -> Workload:
    minutes = reading_references(sizes, domain)
    return Workload(minutes.read, minutes.read, 2 * minutes.context)


def _fingerprint(job: Job) -> Fingerprint:
    languages = judged_language_fields(job, [job.key], "test minutes' languages")
    return extraction_fields(job) | job.reads("corpora", [job.key], "test summaries") | languages | sample_fields(job)


def _failed_calls(_job: Job, output: Output) -> int:
    return int(output.manifest.metadata["failed meetings"])


def _upstream(_workspace: Workspace, domain: str) -> list[Partition]:
    return [Partition("corpora", domain), JUDGE_PROBES]


@step(
    version=1,
    keys=judged_domains,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "no_failed_calls": Check("The judge gave a usable list of facts for every reference.", "error"),
    },
    failed_calls=_failed_calls,
    needs=_needs,
    workload=_workload,
    runs_last=True,
    held_back=probes_failed,
)
def reference_facts(job: Job, draft: Draft) -> Built:
    """Has the judge break each test meeting's reference into facts, with a partition for each domain. A row of
    `reference_facts` is one fact."""
    meetings = judged_meetings(job, job.key).filter(pl.col("summary") != "")
    with judging(job, draft) as judge_in:
        summaries, languages = meetings["summary"].to_list(), meetings["minutes_language"].to_list()
        extracted = in_each_language(summaries, languages, lambda language, texts: judge_in(language).facts(texts))
    by_meeting = dict(zip(meetings["meeting_id"], extracted, strict=True))
    facts = draft.write(
        "reference_facts",
        (
            {"domain": job.key, "meeting_id": name, "fact_id": number, "fact": fact}
            for name, meeting_facts in by_meeting.items()
            for number, fact in enumerate(meeting_facts.items, start=1)
        ),
    )
    failures = draft.write(
        "reference_fact_failures",
        (
            {"domain": job.key, "meeting_id": name, "problem": meeting_facts.problem}
            for name, meeting_facts in by_meeting.items()
            if meeting_facts.problem
        ),
    )
    return Built(
        digests={"facts": rows_digest([*facts.rows(), *failures.rows()])},
        findings={
            "no_failed_calls": finding(
                [f"{name} ({problem})" for name, problem in failures["meeting_id", "problem"].rows()],
                "Every reference has its facts.",
                f"The judge gave no usable facts for {{n}} of {len(meetings):,} references, so their completeness is "
                "missing: {which}.",
            )
        },
        metadata={"meetings": len(meetings), "facts": len(facts), "failed meetings": len(failures)},
    )
