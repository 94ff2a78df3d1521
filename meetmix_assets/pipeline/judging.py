"""What the two steps of the judge share."""

from collections.abc import Sequence

from meetmix_assets.evaluation.facts import Facts, extract_facts
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.pipeline.engines import engine_fields
from meetmix_assets.pipeline.step import Job
from meetmix_assets.store.outputs import Fingerprint


def extraction_fields(job: Job) -> Fingerprint:
    judge = job.study.judge
    return {
        **engine_fields(job, judge.model),
        "judge.max_new_tokens": judge.max_new_tokens,
        **job.prompt_fields("facts"),
    }


def facts_of(job: Job, engine: Answerer, texts: Sequence[str]) -> list[Facts]:
    return extract_facts(engine, job.prompt("facts"), texts, job.study.judge.max_new_tokens)
