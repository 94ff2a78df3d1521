"""Shared code for the judge's steps: it opens the study's judge and lists the settings that affect its results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.step import Job
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.entailment_judge import METHOD_VERSION, EntailmentJudge
from meetmix_assets.evaluation.judge import ChatJudge, Judge
from meetmix_assets.evaluation.passages import has_headings_or_bare_numbers
from meetmix_assets.llm.engine import Answerer
from meetmix_assets.llm.entailment_engine import EntailmentEngine
from meetmix_assets.store.migrations import FIXED_DROPPED_LINES
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS

JUDGE_PROBES = Partition("judge_probes", WHOLE_STUDY)
_MOST_PROPERTIES_ON_AZURE = 100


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
    model, per_call = job.study.models[settings.model], settings.facts_per_call
    if model.engine == "openai" and model.takes_openais_parameters:
        per_call = min(per_call, _MOST_PROPERTIES_ON_AZURE)
    return ChatJudge(engine, job.prompt, settings.max_new_tokens, per_call)


def skipped_lines(job: Job, output: Output, texts: Callable[[], Iterable[str]]) -> str | None:
    """Say why an output is wrong, if an earlier entailment judge skipped some of the texts that it took facts from."""
    if not job.study.judges_by_entailment or output.manifest.fixes >= FIXED_DROPPED_LINES:
        return None
    with suppress(MeetMixError):  # The texts are not current. They are looked at once they are.
        if any(map(has_headings_or_bare_numbers, texts())):
            return "an earlier release's judge skipped the headings and bare numbers in these minutes"
    return None


def probes_failed(job: Job) -> str | None:
    """Say why the judge is not asked anything else, if it has failed its probes."""
    probes = job.inputs.current(JUDGE_PROBES)
    if probes is None or job.study.judge.even_if_unreliable:
        return None
    failed = [name.removesuffix("_probes") for name, found in probes.manifest.findings.items() if not found.passed]
    if not failed:
        return None
    return (
        f"the judge failed its probes of {', '.join(failed)}, so no more calls are made. Choose a stronger "
        "judge.model or, to go on regardless, set even_if_unreliable = true under [judge]"
    )
