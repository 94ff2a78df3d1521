"""Shared code for the judge's steps: it opens the study's judge and lists the settings that affect its results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.scoring import MeetingScore
from meetmix_assets.assets.splits import language_fields, used_meetings
from meetmix_assets.assets.step import Job, Needs, needs_to_ask
from meetmix_assets.assets.workloads import Sizes, Workload, reading, scored_meetings
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.evaluation.entailment_judge import METHOD_VERSION, EntailmentJudge
from meetmix_assets.evaluation.entailment_models import Tuning, tuning_of
from meetmix_assets.evaluation.judge import ChatJudge, Judge
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import EntailmentEngine
from meetmix_assets.store.migrations import without_earlier_values
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS, NOT_SAMPLED

JUDGE_PROBES = Partition("judge_probes", WHOLE_STUDY)
VERDICTS_SHARE = 1 / 6
"""The tokens of the verdicts on a list of facts, over those of the list, which is about as long as its minutes."""
_MOST_PROPERTIES_ON_AZURE = 100
# A call needs these tokens on top of the window, for its instructions, a batch of facts and their verdicts.
_ROOM_FOR_JUDGING = 4096


def extraction_fields(job: Job) -> Fingerprint:
    judge = job.study.judge
    if job.study.judges_by_entailment:
        return {**engine_fields(job, judge.model), "entailment method": METHOD_VERSION}
    return {
        **engine_fields(job, judge.model),
        "judge.max_new_tokens": judge.max_new_tokens,
        **job.prompt_fields("facts"),
    }


def judged_language_fields(job: Job, domains: Sequence[str], *parts: str) -> Fingerprint:
    """Return the fields for the languages that this judge treats otherwise than English.

    A chat model is asked in the same way in every language that has spaces, so it keeps its stored verdicts there.
    """
    suffix = "" if job.study.judges_by_entailment else " without spaces"
    return language_fields(job, domains, *(part + suffix for part in parts))


def judged_meetings(job: Job, domain: str) -> pl.DataFrame:
    """Return the domain's test meetings that are judged. They are the same for every system."""
    meetings = used_meetings(job, domain, "test")
    in_order = shuffled(meetings["meeting_id"], "judge", job.study.sample.seed, domain)
    labelled = set(meetings.filter(pl.col("summary") != "")["meeting_id"])
    in_order.sort(key=lambda name: name not in labelled)  # Those with a reference can have every metric.
    return meetings.filter(pl.col("meeting_id").is_in(in_order[: job.study.judge.max_meetings]))


def sample_fields(job: Job) -> Fingerprint:
    most = job.study.judge.max_meetings
    return {"judge.max_meetings": most, "sample.seed": job.study.sample.seed} if most else {}


def unsampled_scores(job: Job, metrics: Sequence[str]) -> list[MeetingScore]:
    left_out = [
        (domain, name)
        for domain in job.study.domains
        for name in {*used_meetings(job, domain, "test")["meeting_id"]} - {*judged_meetings(job, domain)["meeting_id"]}
    ]
    return [MeetingScore(meeting, metric, None, NOT_SAMPLED) for meeting in sorted(left_out) for metric in metrics]


def reference_facts_of(job: Job, domain: str) -> dict[str, list[str]]:
    listed = job.input("reference_facts", domain).read("reference_facts").sort("fact_id")
    return dict(listed.group_by("meeting_id").agg("fact").rows())


def judge_tuning(job: Job) -> Tuning:
    return tuning_of(job.study.models[job.study.judge.model].id, job.study.judge.threshold)


def verdict_fields(job: Job) -> Fingerprint:
    if job.study.judges_by_entailment:
        tuning = judge_tuning(job)
        tuned = {
            "judge.threshold": tuning.threshold,
            "the judge's passage": tuning.passage_tokens,
            "the judge's threshold for one sentence": tuning.sentence_threshold,
            "the judge's threshold for minutes": tuning.minutes_threshold,
            "the judge's thresholds for labels": tuning.sentence_threshold and list(tuning.kinds),
        }
        return extraction_fields(job) | without_earlier_values(tuned)
    return {**engine_fields(job, job.study.judge.model), **job.prompt_fields(*JUDGED_METRICS)}


def question_fields(job: Job, *prompts: str) -> Fingerprint:
    """Return the fields of the judge's answers other than verdicts, which a chat judge gives to these prompts."""
    judge = job.study.judge
    if job.study.judges_by_entailment:
        return extraction_fields(job) | {"the judge's thresholds for kinds": list(judge_tuning(job).kinds)}
    return (
        engine_fields(job, judge.model) | job.prompt_fields(*prompts) | {"judge.facts_per_call": judge.facts_per_call}
    )


def judge_needs(workspace: Workspace, _key: str) -> Needs:
    return needs_to_ask(workspace.study, workspace.study.judge.model)


def reading_references(sizes: Sizes, *domains: str) -> Workload:
    """Return the workload of reading the judged meetings' references once. By default, those of every domain."""
    return reading(scored_meetings(sizes, domains, sizes.workspace.study.judge.max_meetings)["summary_tokens"])


def judged_domains(workspace: Workspace) -> list[str]:
    return workspace.study.domains if workspace.judged_systems else []


def usual_call_length(study: Study) -> int:
    return study.tokens.window + _ROOM_FOR_JUDGING


@contextmanager
def judging(job: Job, draft: Draft) -> Iterator[Callable[[str], Judge]]:
    """Open the study's judge for the duration of the `with` block. It yields the judge for a language."""
    with answering(job, draft, job.study.judge.model, usual_length=usual_call_length(job.study)) as engine:
        yield partial(judge_on, job, engine)


def judge_on(job: Job, engine: Answerer, language: str = ENGLISH) -> Judge:
    settings = job.study.judge
    if job.study.judges_by_entailment:
        count_tokens = EntailmentEngine(job.model(settings.model)).count_tokens
        return EntailmentJudge(engine, count_tokens, judge_tuning(job), language)
    model, per_call = job.study.models[settings.model], settings.facts_per_call
    if model.engine == "openai" and model.takes_openais_parameters:
        per_call = min(per_call, _MOST_PROPERTIES_ON_AZURE)
    return ChatJudge(engine, job.prompt, settings.max_new_tokens, per_call, language)


def in_language(result: Mapping[str, Any]) -> str:
    """Name the language of a row of `probe_results`, unless it is English."""
    return "" if result["language"] == ENGLISH else f" in the language {result['language']}"


def probes_failed(job: Job) -> str | None:
    """Say why the judge is not asked anything else, if it has failed its probes."""
    probes = job.inputs.current(JUDGE_PROBES)
    if probes is None or job.study.judge.even_if_unreliable:
        return None
    results = probes.read("probe_results").filter(reliable=False).to_dicts()
    failed = [row["task"] + in_language(row) for row in results if row["task"] in JUDGED_METRICS]
    if not failed:
        return None
    cure = "Choose a stronger judge.model, or one that knows the language"
    if 2 * sum(row["failed"] for row in results) > sum(row["n"] for row in results):
        cure = (
            "Most of its answers were refused, cut off, or not the JSON that was asked for. Choose a judge.model whose "
            "server enforces response_format, and give a model that thinks a reasoning_effort"
        )
    return (
        f"the judge failed its probes of {', '.join(failed)}, so no more calls are made. {cure}. To go on regardless, "
        "set even_if_unreliable = true under [judge]"
    )
