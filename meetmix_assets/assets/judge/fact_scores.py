"""One system's decisions, actions and figures, from the verdicts that the judge has already given."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

import polars as pl

from meetmix_assets.assets.judge.judging import judged_meetings, reference_facts_of, unsampled_scores
from meetmix_assets.assets.scoring import NO_MINUTES, MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey, language_fields
from meetmix_assets.assets.step import Built, Check, Job, finding, partitions, step
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.evaluation.kinds.cues import CUES
from meetmix_assets.evaluation.kinds.outcomes import CONTRADICTED, METRIC_OF_KIND, RECORDED, Record
from meetmix_assets.evaluation.kinds.sorting import kinds_of
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BUILT_IN_METRICS, KIND_METRICS, NO_SUCH_FACT, Metric

Row = dict[str, Any]

_MEETING_COLUMNS = ("meeting_id", "summary", "minutes_language")


def _keys(workspace: Workspace) -> list[str]:
    return workspace.judged_systems


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    domains = workspace.study.domains
    of_the_system = [Partition("predictions", key), Partition("judge_scores", key)]
    return [*partitions("corpora", domains), *partitions("reference_facts", domains), *of_the_system]


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **job.reads_whole([Partition("judge_scores", job.key)]),
        **job.reads("predictions", [job.key], "minutes"),
        **job.reads("corpora", job.study.domains, "test summaries"),
        **language_fields(job, job.study.domains, "test minutes' languages"),
    }


def _metrics(_study: Study) -> list[Metric]:
    return [BUILT_IN_METRICS[name] for name in KIND_METRICS]


def _scores(meeting: MeetingKey, rows: Sequence[Row], lack: str | None) -> Iterator[MeetingScore]:
    for kind, metric in METRIC_OF_KIND.items():
        outcomes = [row["outcome"] for row in rows if row["kind"] == kind]
        if not outcomes:
            yield MeetingScore(meeting, metric, None, NO_SUCH_FACT if rows else "the reference has no usable facts")
        elif lack or None in outcomes:
            yield MeetingScore(meeting, metric, None, lack or "a call to the judge failed")
        else:
            yield MeetingScore(meeting, metric, fmean(outcome == RECORDED for outcome in outcomes))


@step(
    version=2,
    keys=_keys,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={"kinds_known": Check("The words for decisions and actions are known in every reference's language.")},
    runs_last=True,
    metrics=_metrics,
)
def fact_scores(job: Job, draft: Draft) -> Built:
    """A partition is a system's scores on the reference's decisions, actions and figures. A row of `fact_outcomes` says
    whether the minutes record one fact, contradict it or leave it out. No model is called.
    """
    predictions = job.input("predictions", job.key).read("predictions", "domain", "meeting_id", "text")
    minutes = {(domain, name): text for domain, name, text in predictions.rows()}
    judged = job.input("judge_scores", job.key).read("fact_verdicts").filter(dimension="completeness")
    verdicts = {row[:3]: row[3] for row in judged["domain", "meeting_id", "fact_id", "verdict"].rows()}
    stored: list[Row] = []
    scores: list[MeetingScore] = []
    unknown = set()
    for domain in job.study.domains:
        facts_of = reference_facts_of(job, domain)
        for name, reference, language in (
            judged_meetings(job, domain).filter(pl.col("summary") != "")[_MEETING_COLUMNS].rows()
        ):
            facts, record = facts_of.get(name, []), Record(minutes.get((domain, name), ""), language)
            rows = [
                {"system": job.key, "domain": domain, "meeting_id": name, "fact_id": number, "fact": fact}
                | asdict(outcome)
                for number, (fact, kind) in enumerate(zip(facts, kinds_of(facts, reference, language), strict=True), 1)
                for outcome in record.outcomes(fact, kind, verdicts.get((domain, name, number)))
            ]
            has_minutes = (domain, name) in minutes
            scores += _scores((domain, name), rows, None if has_minutes else NO_MINUTES)
            stored += rows if has_minutes else []
            unknown |= {language} - CUES.keys()
    outcomes = draft.write("fact_outcomes", stored)
    write_scores(job, draft, scores + unsampled_scores(job, KIND_METRICS), metrics=KIND_METRICS)
    return Built(
        findings={
            "kinds_known": finding(
                sorted(unknown),
                "Decisions and actions can be told in every language of the study.",
                "MeetMix has no words for decisions and actions in: {which}. Those meetings count only for figures.",
            )
        },
        metadata={"contradicted facts": len(outcomes.filter(outcome=CONTRADICTED, figure=""))},
    )
