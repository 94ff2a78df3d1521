"""One system's ROUGE and BERTScore."""

import math

from meetmix_assets.assets.scoring import MeetingScore, with_caveat, write_scores
from meetmix_assets.assets.splits import MeetingKey, scored_references
from meetmix_assets.assets.step import (
    Built,
    Check,
    Job,
    Needs,
    every_system,
    finding,
    partitions,
    step,
)
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import MAX_SCORED_CHARACTERS
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.progress import Progress
from meetmix_assets.evaluation.rouge import defining_rouge_scores, is_unseen_by_rouge, rouge_scores
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BUILT_IN_METRICS, Metric

_RESCORED_MEETINGS = 4
# rouge-score, which is pure Python, takes about ten seconds for a meeting of this size.
_RESCORED_PAIRS_OF_CHARACTERS = 500_000_000

Minutes = dict[MeetingKey, str]
References = dict[MeetingKey, list[str]]
Scored = tuple[list[MeetingScore], dict[str, Finding]]


def _fingerprint(job: Job) -> Fingerprint:
    metrics = job.study.metrics
    return {
        "metrics.bertscore_model": metrics.bertscore_model and job.pins.source(metrics.bertscore_model).identity,
        "metrics.bertscore_layer": metrics.bertscore_layer,
        **job.reads("predictions", [job.key], "minutes"),
        **job.reads("corpora", job.study.domains, "test references"),
    }


def _rouge(job: Job, minutes: Minutes, references: References) -> Scored:
    values = dict(zip(minutes, rouge_scores(list(minutes.values()), [references[m] for m in minutes]), strict=True))
    quick = [m for m in minutes if len(minutes[m]) * sum(map(len, references[m])) <= _RESCORED_PAIRS_OF_CHARACTERS]
    sample = shuffled(quick, "rescore", job.key)[:_RESCORED_MEETINGS]
    for meeting in sample:
        defined = defining_rouge_scores(minutes[meeting], references[meeting])
        if not all(math.isclose(values[meeting][metric], defined[metric], abs_tol=1e-9) for metric in defined):
            raise MeetMixError(
                f"On {'/'.join(meeting)}, rouge-score-rs gives {values[meeting]} and rouge-score gives {defined}, "
                "so these scores are not stored. Install the pinned versions of both; if it persists, report it."
            )
    unseen = {m for m in minutes if any(map(is_unseen_by_rouge, [minutes[m], *references[m]]))}
    scores = [
        MeetingScore(meeting, metric, value, "ROUGE sees few or no words in this text" if meeting in unseen else None)
        for meeting, by_metric in values.items()
        for metric, value in by_metric.items()
    ]
    return scores, {
        "rouge_sees_words": finding(
            with_caveat(scores, "rouge1"),
            "ROUGE sees the words of every text.",
            "ROUGE sees few or no words in {n} meetings, because it reads only a-z and 0-9; their ROUGE scores "
            "mean nothing, and are in no mean: {which}.",
        ),
    }


def _bertscore(job: Job, minutes: Minutes, references: References) -> Scored:
    metrics = job.study.metrics
    if not metrics.bertscore_model:
        off = Finding(True, "BERTScore is off.")
        return [], {"bertscore_reads_whole_texts": off, "bertscore_layer_known": off}
    from meetmix_assets.evaluation.bertscore import BertScorer

    scorer = BertScorer(
        job.pins.source(metrics.bertscore_model), metrics.bertscore_layer, job.workspace.folder.embeddings
    )
    caveat = f"BERTScore read only the first {scorer.max_tokens} tokens"
    progress = Progress("BERTScore", len(minutes), "meetings")
    scores = []
    for meeting, text in minutes.items():
        result = scorer.score(text, references[meeting])
        scores.append(MeetingScore(meeting, "bertscore_f1", result.f1, caveat if result.cut else None))
        progress.advance()
    guess = " No tuned layer is known for this model; set metrics.bertscore_layer." if scorer.layer_is_a_guess else ""
    return scores, {
        "bertscore_reads_whole_texts": finding(
            with_caveat(scores, "bertscore_f1"),
            "BERTScore read every text whole.",
            f"{caveat} of the minutes or a reference in {{n}} of {len(minutes):,} meetings: {{which}}.",
        ),
        "bertscore_layer_known": Finding(not guess, f"BERTScore uses layer {scorer.layer}.{guess}"),
    }


def _metrics(study: Study) -> list[Metric]:
    bertscore = ["bertscore_f1"] if study.metrics.bertscore_model else []
    return [BUILT_IN_METRICS[name] for name in ("rougeLsum", *bertscore, "rouge1", "rouge2", "rougeL")]


def _upstream(workspace: Workspace, key: str) -> list[Partition]:
    return [*partitions("corpora", workspace.study.domains), Partition("predictions", key)]


def _needs(workspace: Workspace, _key: str) -> Needs:
    return Needs(1 if workspace.study.metrics.bertscore_model else None)


@step(
    version=1,
    keys=every_system,
    upstream=_upstream,
    fingerprint=_fingerprint,
    checks={
        "rouge_sees_words": Check("No minutes or references are mostly in letters that ROUGE drops.", "error"),
        "bertscore_reads_whole_texts": Check(
            "All minutes and references fit the input limit of BERTScore's model.", "note"
        ),
        "bertscore_layer_known": Check("The layer is the tuned one for the model, or is stated in the study file."),
    },
    needs=_needs,
    metrics=_metrics,
)
def metric_scores(job: Job, draft: Draft) -> Built:
    """A partition is a system's ROUGE and BERTScore. A row of `meeting_scores` is one metric on one meeting, and a row
    of `scores` is a mean over a domain, with its interval.
    """
    predictions = job.input("predictions", job.key).read("predictions")
    minutes = {(domain, name): text for domain, name, text in predictions["domain", "meeting_id", "text"].rows()}
    references = scored_references(job)
    if too_long := [
        "/".join(m) for m in minutes if max(map(len, [minutes[m], *references[m]])) > MAX_SCORED_CHARACTERS
    ]:
        raise MeetMixError(
            f"The minutes or a reference of {some_of(too_long)} are over the limit of {MAX_SCORED_CHARACTERS:,} "
            "characters for scoring. Check that the file does not hold a transcript in their place."
        )
    rouge, rouge_findings = _rouge(job, minutes, references)
    bertscore, bertscore_findings = _bertscore(job, minutes, references)
    write_scores(job, draft, rouge + bertscore)
    return Built(findings=rouge_findings | bertscore_findings)
