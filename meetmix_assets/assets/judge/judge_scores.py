"""One system's completeness, faithfulness and conciseness, with every fact and verdict behind them."""

from collections.abc import Container

from meetmix_assets.assets.data.stored_turns import stored_turns
from meetmix_assets.assets.judge import entailment_workloads
from meetmix_assets.assets.judge.judging import (
    JUDGE_PROBES,
    extraction_fields,
    judge_needs,
    judged_language_fields,
    judged_meetings,
    judging,
    probes_failed,
    reference_facts_of,
    sample_fields,
    unsampled_scores,
    verdict_fields,
)
from meetmix_assets.assets.scoring import MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey
from meetmix_assets.assets.step import Built, Check, Job, finding, partitions, step
from meetmix_assets.assets.workloads import Sizes, Workload, minutes_tokens, reading, scored_meetings
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.turns import Turns, turns_up_to
from meetmix_assets.evaluation.facts import Facts
from meetmix_assets.evaluation.judge import NO_WORDS, Case, Judge, Judgement
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BUILT_IN_METRICS, JUDGED_METRICS, Metric


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    domains = workspace.study.domains
    facts = partitions("reference_facts", domains)
    return [*partitions("corpora", domains), JUDGE_PROBES, *facts, Partition("predictions", key)]


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **extraction_fields(job),
        **verdict_fields(job),
        **sample_fields(job),
        **({} if job.study.judges_by_entailment else {"judge.facts_per_call": job.study.judge.facts_per_call}),
        **job.reads("predictions", [job.key], "minutes", "transcript cuts"),
        **job.reads("reference_facts", job.study.domains, "facts"),
        **job.reads("corpora", job.study.domains, "test transcripts", "test summaries"),
        **judged_language_fields(job, job.study.domains, "test languages", "test minutes' languages"),
    }


def _cases(job: Job, judge: Judge, meetings: Container[MeetingKey]) -> dict[MeetingKey, Case]:
    predictions = job.input("predictions", job.key).read("predictions")
    predictions = predictions.filter([meeting in meetings for meeting in predictions["domain", "meeting_id"].rows()])
    minutes_facts = judge.facts(predictions["text"].to_list())
    sources = {domain: _sources(job, domain) for domain in job.study.domains}
    cases = {}
    for row, facts in zip(predictions.iter_rows(named=True), minutes_facts, strict=True):
        turns, reference, reference_facts = sources[row["domain"]][row["meeting_id"]]
        # The judge gets the transcript as truncated for the summariser. What an external system saw is unknown, so its
        # minutes are judged against the whole transcript.
        seen = turns_up_to(turns, row["transcript_chars"])
        cases[row["domain"], row["meeting_id"]] = Case(seen, reference, reference_facts, row["text"], facts)
    return cases


def _sources(job: Job, domain: str) -> dict[str, tuple[Turns, str, Facts]]:
    """Return each test meeting's turns, reference and reference facts, by meeting id."""
    output = job.input("reference_facts", domain)
    facts = reference_facts_of(job, domain)
    problems = dict(output.read("reference_fact_failures")["meeting_id", "problem"].rows())
    meetings = judged_meetings(job, domain)
    turns = stored_turns(job.input("corpora", domain), meetings)
    return {
        name: (turns[name], summary, Facts(tuple(facts.get(name, ())), problems.get(name)))
        for name, summary in meetings["meeting_id", "summary"].rows()
    }


def _keys(workspace: Workspace) -> list[str]:
    return workspace.judged_systems


def _failed_calls(_job: Job, output: Output) -> int:
    """A reference without words has no facts, and no call could change that."""
    if not (failed := int(output.manifest.metadata["failed scores"])):
        return 0
    return failed - len(output.read("meeting_scores", "caveat").filter(caveat=NO_WORDS))


def _metrics(_study: Study) -> list[Metric]:
    return [BUILT_IN_METRICS[name] for name in JUDGED_METRICS]


def _workload(sizes: Sizes, key: str) -> Workload:
    """A chat judge reads the minutes and writes their facts. Its three calls then hold five more texts as long."""
    study, system = sizes.workspace.study, sizes.workspace.systems[key]
    if study.judges_by_entailment:
        return entailment_workloads.verdicts(sizes)
    meetings = scored_meetings(sizes, most=study.judge.max_meetings)
    window = None if system.external else study.generation_window(system.model)
    seen, minutes = reading(meetings["tokens"].clip(upper_bound=window)), float(minutes_tokens(sizes, meetings).sum())
    read = float(meetings["tokens"].sum()) if window and study.merges_long_meetings(system.model) else seen.read
    return Workload(read + 5.5 * minutes, 1.5 * minutes, seen.context)


@step(
    version=1,
    keys=_keys,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "no_failed_calls": Check("The judge gave usable facts and verdicts for every meeting.", "error"),
    },
    failed_calls=_failed_calls,
    needs=judge_needs,
    workload=_workload,
    runs_last=True,
    held_back=probes_failed,
    metrics=_metrics,
)
def judge_scores(job: Job, draft: Draft) -> Built:
    """Has the judge score completeness, faithfulness and conciseness, with a partition for each system. A row of
    `fact_verdicts` is its verdict on one fact. The scores are in `meeting_scores` and `scores`, beside the other
    metrics."""
    judgements: dict[tuple[MeetingKey, str], Judgement] = {}
    languages = {
        (domain, name): language
        for domain in job.study.domains
        for name, language in judged_meetings(job, domain)["meeting_id", "minutes_language"].rows()
    }
    with judging(job, draft) as judge_in:
        for language in sorted(set(languages.values())):
            judge = judge_in(language)
            cases = _cases(job, judge, {meeting for meeting, its in languages.items() if its == language})
            for dimension in JUDGED_METRICS:
                asked = {m: case for m, case in cases.items() if case.reference or dimension == "faithfulness"}
                judged = judge.judge(dimension, list(asked.values()))
                judgements |= {(meeting, dimension): found for meeting, found in zip(asked, judged, strict=True)}

    verdicts = draft.write(
        "fact_verdicts",
        (
            {
                "system": job.key,
                "domain": domain,
                "meeting_id": meeting_id,
                "dimension": dimension,
                "fact_id": number,
                "fact": fact,
                "verdict": verdict,
            }
            for ((domain, meeting_id), dimension), judgement in judgements.items()
            for number, (fact, verdict) in enumerate(judgement.verdicts, start=1)
        ),
    )
    scores = [
        MeetingScore(meeting, dimension, j.score, j.failure or ("the minutes are empty" if j.score is None else None))
        for (meeting, dimension), j in judgements.items()
    ]
    write_scores(job, draft, scores + unsampled_scores(job, JUDGED_METRICS), metrics=JUDGED_METRICS)
    failed = [f"{name} of {'/'.join(meeting)} ({j.failure})" for (meeting, name), j in judgements.items() if j.failure]
    return Built(
        findings={
            "no_failed_calls": finding(
                failed,
                "Every call gave a usable answer.",
                f"{{n}} of {len(scores):,} scores are missing, because a call to the judge failed: {{which}}.",
            )
        },
        metadata={
            "judge": job.study.judge_label,
            "verdicts": len(verdicts),
            "failed scores": len(failed),
        },
    )
