"""Shared code for the judge's steps: it opens the study's judge and lists the settings that affect its results."""

from collections.abc import Iterator
from contextlib import contextmanager

from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.step import Job
from meetmix_assets.evaluation.entailment_judge import METHOD_VERSION, EntailmentJudge
from meetmix_assets.evaluation.judge import ChatJudge, Judge
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import EntailmentEngine
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.metrics import JUDGED_METRICS


def extraction_fields(job: Job) -> Fingerprint:
    judge = job.study.judge
    if job.study.judges_by_entailment:
        return {**engine_fields(job, judge.model), "entailment method": METHOD_VERSION}
    return {
        **engine_fields(job, judge.model),
        "judge.max_new_tokens": judge.max_new_tokens,
        **job.prompt_fields("facts"),
    }


def verdict_fields(job: Job) -> Fingerprint:
    if job.study.judges_by_entailment:
        return {**extraction_fields(job), "judge.threshold": job.study.judge.threshold}
    return {**engine_fields(job, job.study.judge.model), **job.prompt_fields(*JUDGED_METRICS)}


@contextmanager
def judging(job: Job, draft: Draft) -> Iterator[Judge]:
    """Open the study's judge for the duration of the `with` block."""
    with answering(job, draft, job.study.judge.model) as engine:
        yield judge_on(job, engine)


def judge_on(job: Job, engine: Answerer) -> Judge:
    settings = job.study.judge
    if job.study.judges_by_entailment:
        return EntailmentJudge(engine, EntailmentEngine(job.model(settings.model)).count_tokens, settings.threshold)
    return ChatJudge(engine, job.prompt, settings.max_new_tokens, settings.facts_per_call)
