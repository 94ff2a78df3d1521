"""One system's scores on one rubric under [metrics.custom]."""

from contextlib import suppress

import polars as pl

from meetmix_assets.assets.engines import answering, engine_fields
from meetmix_assets.assets.evaluation.custom_keys import custom_upstream, keys_for, metric_in, system_in
from meetmix_assets.assets.evaluation.text_metrics import text_fields, texts_to_score
from meetmix_assets.assets.judge.judging import sample_fields, unsampled_scores, usual_call_length
from meetmix_assets.assets.scoring import MeetingScore, write_scores
from meetmix_assets.assets.splits import MeetingKey, scored_references
from meetmix_assets.assets.step import Built, Check, Job, finding, needs_to_ask, step
from meetmix_assets.assets.workloads import Sizes, Workload, minutes_tokens, reading, scored_meetings
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.language import has_words
from meetmix_assets.evaluation.rubric import INSTRUCTION, Rating, rate
from meetmix_assets.llm.prompt import Prompt, load_prompt
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.store.table import DOMAIN, MEETING, TEXT, table
from meetmix_assets.study.metrics import Rubric, rubric_prompt_name

_EMPTY = "the minutes are empty, so they get the worst score on the scale"
_FAILED_CALLS = "failed calls"
_CHARACTERS_PER_TOKEN = 4
_USUAL_ANSWER_TOKENS = 120

_REASONING = table(
    "Why a rubric's model gave its score to one system's minutes of one meeting. The score is in meeting_scores",
    key="system domain meeting_id metric",
    quotes="reasoning",
    system=(TEXT, "The system's partition key"),
    domain=DOMAIN,
    meeting_id=MEETING,
    metric=(TEXT, "The rubric's name under [metrics.custom]"),
    reasoning=(TEXT, "What the model wrote before its score"),
)


def _rubric(workspace: Workspace, key: str) -> Rubric:
    return workspace.study.metrics.rubrics[metric_in(key)]


def _prompt(job: Job, rubric: Rubric) -> Prompt:
    prompt = job.prompt(rubric_prompt_name(rubric.name))
    if "reference" in prompt.placeholders and not rubric.needs_reference:
        raise MeetMixError(
            f"metrics.custom.{rubric.name}: its prompt has {{reference}}, so it cannot score a meeting that has none. "
            "Remove that placeholder, or needs_reference = false."
        )
    return prompt


def _fingerprint(job: Job) -> Fingerprint:
    rubric = _rubric(job.workspace, job.key)
    return {
        "rubric prompt": _prompt(job, rubric).digest,
        "scale": list(rubric.scale),
        "the score of empty minutes": rubric.worst_score,
        "needs_reference": rubric.needs_reference,
        **engine_fields(job, rubric.model),
        **sample_fields(job),
        **text_fields(job, system_in(job.key)),
    }


def _prompt_to_forecast(workspace: Workspace, rubric: Rubric) -> Prompt:
    """A prompt that cannot be read here is taken to hold every text, which costs the most."""
    if not workspace.last_check:
        with suppress(MeetMixError):
            return load_prompt("rubric", rubric.prompt)
    return Prompt("{minutes} {reference} {transcript}")


def _workload(sizes: Sizes, key: str) -> Workload:
    rubric = _rubric(sizes.workspace, key)
    prompt = _prompt_to_forecast(sizes.workspace, rubric)
    meetings = scored_meetings(sizes, most=sizes.workspace.study.judge.max_meetings)
    tokens = {
        "minutes": minutes_tokens(sizes, meetings),
        "reference": meetings["summary_tokens"],
        "transcript": meetings["tokens"],
    }
    around = len(prompt.template + INSTRUCTION) // _CHARACTERS_PER_TOKEN
    calls = reading(pl.DataFrame({name: tokens[name] for name in prompt.placeholders}).sum_horizontal() + around)
    return Workload(calls.read, _USUAL_ANSWER_TOKENS * len(meetings), calls.context)


def _left_out(job: Job, rubric: Rubric) -> list[MeetingScore]:
    """A meeting that lacks a needed reference is marked for that alone, so that no sampled meeting stands for it."""
    references = scored_references(job)
    return [s for s in unsampled_scores(job, [rubric.name]) if s.meeting in references or not rubric.needs_reference]


def _ratings(job: Job, draft: Draft, rubric: Rubric, texts: dict[MeetingKey, dict[str, str]]) -> list[Rating]:
    with answering(job, draft, rubric.model, usual_length=usual_call_length(job.study)) as engine:
        return rate(engine, _prompt(job, rubric), rubric.scale, list(texts.values()), rubric.name)


@step(
    version=1,
    keys=lambda workspace: keys_for(workspace, workspace.study.metrics.rubrics),
    system_of=system_in,
    upstream=custom_upstream,
    fingerprint=_fingerprint,
    metrics=lambda study: [study.metrics.custom_metrics[name] for name in study.metrics.rubrics],
    checks={"no_failed_calls": Check("The rubric's model gave a score on the scale for every meeting.", "error")},
    tables={"rubric_reasoning": _REASONING},
    failed_calls=lambda _job, output: int(output.manifest.metadata[_FAILED_CALLS]),
    needs=lambda workspace, key: needs_to_ask(workspace.study, _rubric(workspace, key).model),
    workload=_workload,
    preflight=lambda job: [_prompt(job, rubric) for rubric in job.study.metrics.rubrics.values()],
    runs_last=True,
)
def rubric_scores(job: Job, draft: Draft) -> Built:
    """A partition is one rubric under [metrics.custom] for one system. A row of `meeting_scores` is the score that the
    rubric's model gave on one test meeting, and a row of `rubric_reasoning` says why.
    """
    rubric, system = _rubric(job.workspace, job.key), system_in(job.key)
    left_out = _left_out(job, rubric)
    unsampled = {score.meeting for score in left_out}
    sampled = {
        meeting: {"minutes": minutes, "reference": next(iter(references), ""), "transcript": transcript}
        for meeting, (minutes, references, transcript) in texts_to_score(job, system, rubric.needs_reference).items()
        if meeting not in unsampled
    }
    # Given no minutes, a model may rate the transcript. Leaving them out would reward skipping the hard meetings.
    asked = {meeting: texts for meeting, texts in sampled.items() if has_words(texts["minutes"])}
    empty = [
        MeetingScore(meeting, rubric.name, rubric.worst_score, _EMPTY) for meeting in sampled if meeting not in asked
    ]
    ratings = dict(zip(asked, _ratings(job, draft, rubric, asked), strict=True))

    rated = [MeetingScore(meeting, rubric.name, rating.score, rating.problem) for meeting, rating in ratings.items()]
    write_scores(job, draft, rated + empty + left_out, system, [rubric.name])
    draft.write(
        "rubric_reasoning",
        (
            {"system": system, "domain": domain, "meeting_id": name, "metric": rubric.name, "reasoning": r.reasoning}
            for (domain, name), r in ratings.items()
            if r.reasoning
        ),
    )
    failed = [f"{'/'.join(meeting)} ({rating.problem})" for meeting, rating in ratings.items() if rating.problem]
    calls = finding(
        failed,
        "Every call gave a usable score.",
        f"{rubric.model} gave no usable {rubric.name} score for {{n}} of {len(asked):,} meetings, which are in no "
        "mean: {which}.",
    )
    return Built(findings={"no_failed_calls": calls}, metadata={_FAILED_CALLS: len(failed)})
