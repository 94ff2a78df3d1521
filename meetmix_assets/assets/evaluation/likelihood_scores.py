"""The likelihood that one system gives each test meeting's reference. It needs the model but no generated minutes."""

from meetmix_assets.assets.evaluation.predictions import predictions
from meetmix_assets.assets.lengths import window_fields
from meetmix_assets.assets.minutes import generation_window_fields, summariser_of
from meetmix_assets.assets.scoring import MeetingScore, with_caveat, write_scores
from meetmix_assets.assets.splits import MeetingKey, labelled_meetings
from meetmix_assets.assets.step import Built, Check, Job, finding, needs_to_load, step
from meetmix_assets.assets.training.adapters import adapter_of
from meetmix_assets.assets.training.frozen import frozen_fields, meetings_learnt_from, require_loadable
from meetmix_assets.assets.workloads import Sizes, Workload, reading, scored_meetings
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest, short
from meetmix_assets.core.progress import Progress
from meetmix_assets.store.outputs import Draft, Fingerprint
from meetmix_assets.study.grid import likelihood_systems_of
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD
from meetmix_assets.training.recipe import Example

_CUT = "the reference goes on past the model's context, so only its start is scored"


def _fingerprint(job: Job) -> Fingerprint:
    return {
        "model": job.model(job.system.model).identity,
        "generation.precision": job.study.generation.precision,
        **window_fields(job),
        **generation_window_fields(job),
        **frozen_fields(job),
        **job.reads("adapters", [job.key] if job.system.mixture else [], "weights"),
        **job.reads("corpora", job.study.domains, "test transcripts", "test summaries"),
    }


def _examples(job: Job) -> dict[MeetingKey, Example]:
    """Encode each test meeting with the prompt that generation uses, so truncation does not depend on the reference."""
    summariser = summariser_of(job, job.system.model, merge=False)
    window, encoder = summariser.window, summariser.encoder
    examples = {
        (domain, row["meeting_id"]): Example(
            domain, window.fit_prompt(row["transcript"]).prompt_ids, encoder.encode_reply(row["summary"])
        )
        for domain in sorted(job.study.domains)
        for row in labelled_meetings(job, domain, "test").iter_rows(named=True)
    }
    if not examples:
        raise MeetMixError("No corpus of the study has test meetings with minutes, so there is nothing to score.")
    return examples


def _preflight(job: Job) -> None:
    summariser_of(job, job.system.model, merge=False)
    require_loadable(job)


def _workload(sizes: Sizes, key: str) -> Workload:
    meetings, model = scored_meetings(sizes), sizes.workspace.systems[key].model
    prompts = reading(meetings["tokens"].clip(upper_bound=sizes.workspace.study.generation_window(model)))
    return Workload(prompts.read + float(meetings["summary_tokens"].sum()), 0, prompts.context)


@step(
    version=1,
    keys=lambda workspace: likelihood_systems_of(workspace.study),
    upstream=predictions.upstream,
    fingerprint=_fingerprint,
    checks={
        "references_fit_context": Check("Every reference fits the model's context after its prompt.", "note"),
    },
    needs=lambda workspace, key: needs_to_load(workspace.study, workspace.systems[key].model),
    workload=_workload,
    is_timed_in_rehearsal=True,
    preflight=_preflight,
    metrics=lambda _study: [BUILT_IN_METRICS[LIKELIHOOD]],
)
def likelihood_scores(job: Job, draft: Draft) -> Built:
    """Scores how likely a model finds the reference minutes, with a partition for each adapter or zero-shot model. A
    row of `meeting_scores` is the mean log-probability of the tokens of one test meeting's reference."""
    from meetmix_assets.evaluation.likelihood import likelihoods
    from meetmix_assets.llm.models import precision_name

    examples, nf4 = _examples(job), job.study.generation.precision == "nf4"
    adapter = adapter_of(job)
    learnt_from = meetings_learnt_from(job).meetings
    unseen = {meeting: example for meeting, example in examples.items() if meeting not in learnt_from}
    found = likelihoods(job.model(job.system.model), list(unseen.values()), adapter, nf4)
    progress, scores = Progress("likelihood", len(unseen), "meetings"), []
    for meeting, likelihood in zip(unseen, found, strict=True):
        scores.append(MeetingScore(meeting, LIKELIHOOD, likelihood.per_token, _CUT if likelihood.cut else None))
        progress.advance()

    # For these scores, two models count as having the same tokenizer if they split the references into the same tokens.
    tokenizer = short(digest([list(example.reply_ids[:-1]) for example in examples.values()]))
    about = {"tokenizer": tokenizer, "precision": precision_name(job.model(job.system.model), nf4)}
    draft.write("likelihood_runs", [{"system": job.key, **about}])
    write_scores(job, draft, scores, metrics=[LIKELIHOOD])
    return Built(
        findings={
            "references_fit_context": finding(
                with_caveat(scores, LIKELIHOOD),
                "Every reference is scored whole.",
                f"In {{n}} meetings {_CUT}: {{which}}.",
            )
        },
        metadata=about,
    )
