"""One system's ROUGE and BERTScore."""

import math
import re
from collections.abc import Mapping

from meetmix_assets.assets.evaluation.text_metrics import minutes_in, texts_upstream
from meetmix_assets.assets.scoring import MeetingScore, with_caveat, write_scores
from meetmix_assets.assets.splits import MeetingKey, language_fields, scored_languages, scored_references
from meetmix_assets.assets.step import UNKNOWN, Built, Check, Job, Needs, every_system, finding, step
from meetmix_assets.assets.workloads import FixedCost, Sizes, minutes_tokens, reading, scored_meetings
from meetmix_assets.core.errors import MeetMixError, some_of
from meetmix_assets.core.formats.text import MAX_SCORED_CHARACTERS
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.language import in_each_language, language_of
from meetmix_assets.core.progress import Progress
from meetmix_assets.evaluation.rouge import defining_rouge_scores, rouge_scores
from meetmix_assets.store.outputs import Draft, Finding, Fingerprint
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BERTSCORE_METRICS, BUILT_IN_METRICS, Metric

_RESCORED_MEETINGS = 4
# rouge-score, which is pure Python, takes about ten seconds for a meeting of this size.
_RESCORED_PAIRS_OF_CHARACTERS = 500_000_000

_LANGUAGES = "test minutes' languages"
_ENGLISH_MODEL = re.compile(
    r"(?:[\w-]+/)?(?:(?:distil)?roberta-(?:base|large)(?:-mnli)?|(?:distil)?bert-(?:base|large)-(?:un)?cased|deberta-.*)"
)
_MULTILINGUAL_MODEL = "FacebookAI/xlm-roberta-base"

Minutes = dict[MeetingKey, str]
References = dict[MeetingKey, list[str]]
Scored = tuple[list[MeetingScore], dict[str, Finding]]


def bertscore_of(job: Job) -> tuple[str, int | None]:
    """Return the model and its stated layer. One model scores every domain, so that the scores have one scale."""
    metrics = job.study.metrics
    languages = language_fields(job, job.study.domains, _LANGUAGES).values()
    if _ENGLISH_MODEL.fullmatch(metrics.bertscore_model) and set(languages) - {UNKNOWN}:
        return _MULTILINGUAL_MODEL, None
    return metrics.bertscore_model, metrics.bertscore_layer


def _fingerprint(job: Job) -> Fingerprint:
    model, layer = bertscore_of(job)
    return {
        "metrics.bertscore_model": model and job.pins.source(model).identity,
        "metrics.bertscore_layer": layer,
        **({"metrics.bertscore_whole": job.study.metrics.bertscore_whole} if model else {}),
        **job.reads("predictions", [job.key], "minutes"),
        **job.reads("corpora", job.study.domains, "test references"),
        **language_fields(job, job.study.domains, _LANGUAGES),
    }


def _rouge(
    job: Job, minutes: Minutes, references: References, languages: Mapping[MeetingKey, str]
) -> list[MeetingScore]:
    def scores_in(language: str, meetings: list[MeetingKey]) -> list[dict[str, float]]:
        return rouge_scores([minutes[m] for m in meetings], [references[m] for m in meetings], language)

    found = in_each_language(list(minutes), [languages[m] for m in minutes], scores_in)
    values = dict(zip(minutes, found, strict=True))
    quick = [m for m in minutes if len(minutes[m]) * sum(map(len, references[m])) <= _RESCORED_PAIRS_OF_CHARACTERS]
    sample = shuffled(quick, "rescore", job.key)[:_RESCORED_MEETINGS]
    for meeting in sample:
        defined = defining_rouge_scores(minutes[meeting], references[meeting], languages[meeting])
        if not all(math.isclose(values[meeting][metric], defined[metric], abs_tol=1e-9) for metric in defined):
            raise MeetMixError(
                f"On {'/'.join(meeting)}, rouge-score-rs gives {values[meeting]} and rouge-score gives {defined}, "
                "so these scores are not stored. Install the pinned versions of both; if it persists, report it."
            )
    return [MeetingScore(m, metric, value) for m, by_metric in values.items() for metric, value in by_metric.items()]


def _bertscore(job: Job, minutes: Minutes, references: References) -> Scored:
    model, layer = bertscore_of(job)
    if not model:
        off = Finding(True, "BERTScore is off.")
        return [], {"bertscore_reads_whole_texts": off, "bertscore_layer_known": off}
    from meetmix_assets.evaluation.bertscore import BertScorer

    scorer = BertScorer(
        job.pins.source(model), layer, job.workspace.folder.embeddings, job.study.metrics.bertscore_whole
    )
    caveat = f"BERTScore read only the first {scorer.max_tokens} tokens"
    progress = Progress("BERTScore", len(minutes), "meetings")
    scores = []
    for meeting, text in minutes.items():
        result = scorer.score(text, references[meeting])
        values = zip(BERTSCORE_METRICS, (result.f1, result.precision, result.recall), strict=True)
        scores += [MeetingScore(meeting, metric, value, caveat if result.cut else None) for metric, value in values]
        progress.advance()
    guess = " No tuned layer is known for this model; set metrics.bertscore_layer." if scorer.layer_is_a_guess else ""
    return scores, {
        "bertscore_reads_whole_texts": finding(
            with_caveat(scores, "bertscore_f1"),
            "BERTScore read every text whole.",
            f"{caveat} of the minutes or a reference in {{n}} of {len(minutes):,} meetings: {{which}}.",
        ),
        "bertscore_layer_known": Finding(not guess, f"BERTScore uses layer {scorer.layer} of {model}.{guess}"),
    }


def _metrics(study: Study) -> list[Metric]:
    bertscore = BERTSCORE_METRICS if study.metrics.bertscore_model else ()
    return [BUILT_IN_METRICS[name] for name in ("rougeLsum", *bertscore, "rouge1", "rouge2", "rougeL")]


def _workload(sizes: Sizes, _key: str) -> FixedCost:
    if not (model := sizes.workspace.study.metrics.bertscore_model):
        return FixedCost()
    minutes = minutes_tokens(sizes, scored_meetings(sizes))
    gpu_seconds = (0.02 * len(minutes), 0.1 * len(minutes))
    return FixedCost("BERTScore", gpu_seconds, download_gb=1.5, location=model, embeds=reading(minutes))


def _other_languages(minutes: Minutes, languages: Mapping[MeetingKey, str]) -> Finding:
    written = {meeting: language_of(text, expected=languages[meeting]) for meeting, text in minutes.items()}
    return finding(
        [f"{'/'.join(m)} ({written[m]}, not {languages[m]})" for m in minutes if written[m] != languages[m]],
        "No minutes are in another language than their reference.",
        "{n} minutes are in another language than their reference, and score low for that: {which}. The summary "
        "prompt can ask for the language.",
    )


@step(
    version=1,
    keys=every_system,
    upstream=texts_upstream,
    fingerprint=_fingerprint,
    checks={
        "minutes_in_right_language": Check("All minutes are in the language of their reference."),
        "bertscore_reads_whole_texts": Check(
            "All minutes and references fit the input limit of BERTScore's model.", "note"
        ),
        "bertscore_layer_known": Check("The layer is the tuned one for the model, or is stated in the study file."),
    },
    needs=lambda workspace, _key: Needs(1 if workspace.study.metrics.bertscore_model else None),
    workload=_workload,
    preflight=lambda job: job.study.metrics.bertscore_model and job.pins.source(bertscore_of(job)[0]),
    metrics=_metrics,
)
def metric_scores(job: Job, draft: Draft) -> Built:
    """Scores minutes by ROUGE and BERTScore, with a partition for each system. A row of `meeting_scores` is one metric
    on one meeting, and a row of `scores` is a mean over a domain, with its interval."""
    written, references = minutes_in(job.input("predictions", job.key)), scored_references(job)
    minutes = {meeting: text for meeting, text in written.items() if meeting in references}
    if too_long := [
        "/".join(m) for m in minutes if max(map(len, [minutes[m], *references[m]])) > MAX_SCORED_CHARACTERS
    ]:
        raise MeetMixError(
            f"The minutes or a reference of {some_of(too_long)} are over the limit of {MAX_SCORED_CHARACTERS:,} "
            "characters for scoring. Check that the file does not hold a transcript in their place."
        )
    languages = scored_languages(job)
    rouge = _rouge(job, minutes, references, languages)
    bertscore, bertscore_findings = _bertscore(job, minutes, references)
    write_scores(job, draft, rouge + bertscore, metrics=[metric.name for metric in _metrics(job.study)])
    return Built(findings=bertscore_findings | {"minutes_in_right_language": _other_languages(written, languages)})
