"""The kind of each fact of one domain's test references, shared by every judged system."""

from meetmix_assets.assets.judge import entailment_workloads
from meetmix_assets.assets.judge.judging import (
    JUDGE_PROBES,
    VERDICTS_SHARE,
    judge_needs,
    judged_domains,
    judged_language_fields,
    judged_meetings,
    judging,
    probes_failed,
    question_fields,
    reading_references,
    reference_facts_of,
)
from meetmix_assets.assets.step import Built, Check, Job, finding, step
from meetmix_assets.assets.workloads import Sizes, Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import rows_digest
from meetmix_assets.core.language import in_each_language
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition


def _upstream(_workspace: Workspace, domain: str) -> list[Partition]:
    return [Partition("corpora", domain), JUDGE_PROBES, Partition("reference_facts", domain)]


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **question_fields(job, "kinds", "figures"),
        **job.reads("reference_facts", [job.key], "facts"),
        **job.reads("corpora", [job.key], "test summaries"),
        **judged_language_fields(job, [job.key], "test minutes' languages"),
    }


def _failed_calls(_job: Job, output: Output) -> int:
    return output.read("fact_kinds", "kind")["kind"].null_count()


def _workload(sizes: Sizes, domain: str) -> Workload:
    """One of a chat judge's calls has the minutes and their facts, and the other only the facts."""
    if sizes.workspace.study.judges_by_entailment:
        return entailment_workloads.kinds(sizes, domain)
    minutes = reading_references(sizes, domain)
    return Workload(3 * minutes.read, VERDICTS_SHARE * 2 * minutes.read, 2 * minutes.context)


@step(
    version=1,
    keys=judged_domains,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={"no_failed_calls": Check("The judge gave a kind to every fact of the references.", "error")},
    failed_calls=_failed_calls,
    needs=judge_needs,
    workload=_workload,
    runs_last=True,
    held_back=probes_failed,
)
def fact_kinds(job: Job, draft: Draft) -> Built:
    """Has the judge classify the references' facts, with a partition for each domain. A row of `fact_kinds` says
    whether one fact is a decision or an action, and whether it has a figure."""
    facts = reference_facts_of(job, job.key)
    meetings = judged_meetings(job, job.key)
    checks = [(summary, facts.get(name, [])) for name, summary in meetings["meeting_id", "summary"].rows()]
    with judging(job, draft) as judge_in:
        languages = meetings["minutes_language"].to_list()
        found = in_each_language(checks, languages, lambda language, its: judge_in(language).kinds(its))
    kinds = draft.write(
        "fact_kinds",
        (
            {"domain": job.key, "meeting_id": name, "fact_id": number}
            | {"kind": kind and kind.name, "has_figure": kind and kind.has_figure}
            for name, of_meeting in zip(meetings["meeting_id"], found, strict=True)
            for number, kind in enumerate(of_meeting, start=1)
        ),
    )
    return Built(
        digests={"kinds": rows_digest(kinds.rows())},
        findings={
            "no_failed_calls": finding(
                [name for name, of_meeting in zip(meetings["meeting_id"], found, strict=True) if None in of_meeting],
                "Every fact has its kind.",
                "A call to the judge failed for {n} references, so their decisions, actions and figures have no score: "
                "{which}.",
            )
        },
        metadata={f"{kind} facts": count for kind, count in kinds["kind"].drop_nulls().value_counts().rows()},
    )
