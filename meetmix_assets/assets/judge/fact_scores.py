"""One system's decisions, actions and figures, and the facts that its minutes contradict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import polars as pl

from meetmix_assets.assets.judge import entailment_workloads
from meetmix_assets.assets.judge.judging import (
    VERDICTS_SHARE,
    judge_needs,
    judged_meetings,
    judging,
    probes_failed,
    question_fields,
    reading_references,
    reference_facts_of,
    unsampled_scores,
)
from meetmix_assets.assets.scoring import NO_MINUTES, MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey, language_fields
from meetmix_assets.assets.step import Built, Check, Job, finding, partitions, step
from meetmix_assets.assets.workloads import Sizes, Workload
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.language import in_each_language
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.evaluation.kinds import CONTRADICTED, FIGURE, LEFT_OUT, RECORDED, Kind, numbers_in
from meetmix_assets.evaluation.passages import Passages
from meetmix_assets.evaluation.statements import Statement
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BUILT_IN_METRICS, KIND_METRICS, NO_SUCH_FACT, Metric

_CALL_FAILED = "a call to the judge failed"
_FAILED_MEETINGS = "failed meetings"
_MOST_CHARACTERS_IN_A_PASSAGE = 1000


@dataclass(frozen=True)
class _Fact:
    text: str
    kind: Kind | None
    is_recorded: bool | None


@dataclass(frozen=True)
class _Meeting:
    key: MeetingKey
    language: str
    minutes: str | None
    facts: list[_Fact]


def _keys(workspace: Workspace) -> list[str]:
    return workspace.judged_systems


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    assets, domains = ("corpora", "reference_facts", "fact_kinds"), workspace.study.domains
    of_domains = (partition for asset in assets for partition in partitions(asset, domains))
    return [*of_domains, Partition("predictions", key), Partition("judge_scores", key)]


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **question_fields(job, "contradiction"),
        **job.reads_whole([Partition("judge_scores", job.key)]),
        **job.reads("fact_kinds", job.study.domains, "kinds"),
        **job.reads("predictions", [job.key], "minutes"),
        **job.reads("corpora", job.study.domains, "test summaries"),
        **language_fields(job, job.study.domains, "test minutes' languages"),
    }


def _metrics(_study: Study) -> list[Metric]:
    return [BUILT_IN_METRICS[name] for name in KIND_METRICS]


def _failed_calls(_job: Job, output: Output) -> int:
    return int(output.manifest.metadata[_FAILED_MEETINGS])


def _meetings(job: Job) -> Iterator[_Meeting]:
    predictions = job.input("predictions", job.key).read("predictions", "domain", "meeting_id", "text")
    minutes = {(domain, name): text for domain, name, text in predictions.rows()}
    judged = job.input("judge_scores", job.key).read("fact_verdicts").filter(dimension="completeness")
    verdicts = {row[:3]: row[3] for row in judged["domain", "meeting_id", "fact_id", "verdict"].rows()}
    for domain in job.study.domains:
        texts = reference_facts_of(job, domain)
        known = job.input("fact_kinds", domain).read("fact_kinds", "meeting_id", "fact_id", "kind", "has_figure")
        kinds = {row[:2]: Kind(*row[2:]) for row in known.drop_nulls().rows()}
        meetings = judged_meetings(job, domain).filter(pl.col("summary") != "")
        for name, language in meetings["meeting_id", "minutes_language"].rows():
            numbered = enumerate(texts.get(name, []), start=1)
            facts = [_Fact(text, kinds.get((name, n)), verdicts.get((domain, name, n))) for n, text in numbered]
            yield _Meeting((domain, name), language, minutes.get((domain, name)), facts)


def _scores(meeting: _Meeting) -> Iterator[MeetingScore]:
    for metric in KIND_METRICS:
        verdicts = [fact.is_recorded for fact in meeting.facts if fact.kind and fact.kind.counts_for(metric)]
        if not all(fact.kind for fact in meeting.facts):
            lack = _CALL_FAILED
        elif not verdicts:
            lack = NO_SUCH_FACT if meeting.facts else "the reference has no usable facts"
        else:
            lack = NO_MINUTES if meeting.minutes is None else _CALL_FAILED if None in verdicts else ""
        yield MeetingScore(meeting.key, metric, None if lack else fmean(map(bool, verdicts)), lack or None)


def _contradictions(judge_in: Callable[[str], Judge], meetings: Sequence[_Meeting]) -> list[dict[str, bool | None]]:
    """Ask about the facts that each meeting's minutes do not record. Empty minutes contradict nothing."""
    checks = [
        (minutes, [fact.text for fact in meeting.facts if fact.is_recorded is False and minutes.strip()])
        for meeting in meetings
        for minutes in [meeting.minutes or ""]
    ]
    found = in_each_language(
        checks, [m.language for m in meetings], lambda its, some: judge_in(its).contradictions(some)
    )
    return [dict(zip(facts, answers, strict=True)) for (_, facts), answers in zip(checks, found, strict=True)]


def _outcomes(meeting: _Meeting, contradictions: dict[str, bool | None]) -> Iterator[dict[str, Any]]:
    minutes = Passages.of_minutes(
        meeting.minutes or "", lambda texts: list(map(len, texts)), _MOST_CHARACTERS_IN_A_PASSAGE, meeting.language
    )
    for number, fact in enumerate(meeting.facts, start=1):
        if_absent = {True: CONTRADICTED, False: LEFT_OUT, None: None}[contradictions.get(fact.text, False)]
        outcome = {True: RECORDED, False: if_absent, None: None}[fact.is_recorded]
        passage = minutes.best_for(fact.text, 0) if outcome in (RECORDED, CONTRADICTED) else None
        row = {"domain": meeting.key[0], "meeting_id": meeting.key[1], "fact_id": number, "fact": fact.text}
        row |= {"outcome": outcome, "passage": passage}
        yield row | {"kind": fact.kind and fact.kind.name, "figure": ""}
        if fact.kind and fact.kind.has_figure:
            numbers = numbers_in(Statement.of(fact.text).text, meeting.language)
            yield row | {"kind": FIGURE, "figure": "; ".join(numbers) or "in words"}


def _workload(sizes: Sizes, _key: str) -> Workload:
    """A chat judge's call has the minutes, and at worst all the reference's facts."""
    if sizes.workspace.study.judges_by_entailment:
        return entailment_workloads.contradictions(sizes)
    minutes = reading_references(sizes)
    return Workload(2 * minutes.read, VERDICTS_SHARE * minutes.read, 2 * minutes.context)


@step(
    version=3,
    keys=_keys,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={"no_failed_calls": Check("The judge said of every missing fact whether the minutes contradict it.")},
    failed_calls=_failed_calls,
    needs=judge_needs,
    workload=_workload,
    runs_last=True,
    held_back=probes_failed,
    metrics=_metrics,
)
def fact_scores(job: Job, draft: Draft) -> Built:
    """Scores how well minutes record the references' decisions, actions and figures, with a partition for each system.
    A row of `fact_outcomes` says whether the minutes record one fact, contradict it or leave it out."""
    meetings = list(_meetings(job))
    written = [meeting for meeting in meetings if meeting.minutes is not None]
    with judging(job, draft) as judge_in:
        answered = list(zip(written, _contradictions(judge_in, written), strict=True))
    outcomes = draft.write("fact_outcomes", ({"system": job.key} | row for one in answered for row in _outcomes(*one)))
    scores = [score for meeting in meetings for score in _scores(meeting)]
    write_scores(job, draft, scores + unsampled_scores(job, KIND_METRICS), metrics=KIND_METRICS)
    failed = ["/".join(meeting.key) for meeting, contradictions in answered if None in contradictions.values()]
    return Built(
        findings={
            "no_failed_calls": finding(
                failed,
                "Every call gave a usable answer.",
                "A call to the judge failed for {n} meetings, so their contradictions may not all be listed: {which}.",
            )
        },
        metadata={
            "contradicted facts": len(outcomes.filter(outcome=CONTRADICTED, figure="")),
            _FAILED_MEETINGS: len(failed),
        },
    )
