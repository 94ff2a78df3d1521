"""How well each metric agrees with people's ratings of whole summaries, beside the summaries' length alone.

    python -m benchmarks.ratings [--ratings FILE] [--sample N] [--study FILE]

A meeting is a line of {"meeting_id", "transcript", "reference", "summaries": [{"system", "minutes", "rating"}]}, and a
higher rating is better. The figure is Spearman's correlation among one meeting's summaries, averaged over the meetings,
with a 95% interval over resampled meetings. A meeting whose ratings are all equal is left out, and one whose scores are
all equal counts as 0. Where rows have "transcript_is_cut": true, a true statement can look unsupported, so the figures
are given for the other meetings too.

`factual_f1` is the harmonic mean of completeness and faithfulness. The default judge is the one that `meetmix init`
chooses on a CPU for the references' language.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from benchmarks.judging import CPU_JUDGE, MULTILINGUAL_JUDGE, judge_of, read_rows
from benchmarks.measuring import options_parser, show
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.language import ENGLISH, language_of, words_of
from meetmix_assets.core.progress import log_to_standard_error
from meetmix_assets.core.turns import turns_in
from meetmix_assets.engine.forecast.sizes import asking_job
from meetmix_assets.evaluation.bertscore import BertScorer
from meetmix_assets.evaluation.judge import Case, Judge
from meetmix_assets.evaluation.rouge import rouge_scores
from meetmix_assets.meetings.corpora.public.catalogue import corpora_folder
from meetmix_assets.study.metrics import DEFAULT_METRIC, JUDGED_METRICS

Meeting = dict[str, Any]
Scores = dict[str, list[float]]
"""For each metric, the scores of one meeting's summaries."""

_BESIDE_THE_CORPORA = "minutes_ratings/qmsum_error_labels.jsonl"
_RESAMPLES = 2000


def scores_of(meeting: Meeting, judge: Judge, bertscore: BertScorer | None, language: str) -> Scores:
    """Empty minutes, and those that the judge fails on, score 0."""
    reference, texts = meeting["reference"], [summary["minutes"] for summary in meeting["summaries"]]
    rouge = rouge_scores(texts, [[reference]] * len(texts), language)
    scores: Scores = {"length": [len(words_of(text)) for text in texts]}
    scores |= {metric: [each[metric] for each in rouge] for metric in rouge[0]}
    if bertscore:
        scores["bertscore_f1"] = [bertscore.score(text, [reference]).f1 for text in texts]
    of_reference, *facts = judge.facts([reference, *texts])
    cases = [
        Case(turns_in(meeting["transcript"]), reference, of_reference, *its) for its in zip(texts, facts, strict=True)
    ]
    scores |= {metric: [each.score or 0 for each in judge.judge(metric, cases)] for metric in JUDGED_METRICS}
    both = zip(scores["completeness"], scores["faithfulness"], strict=True)
    return scores | {"factual_f1": list(map(harmonic_mean, both))}


def agreement(scored: Sequence[tuple[Meeting, Scores]]) -> dict[str, Any]:
    def correlation(meeting: Meeting, scores: list[float]) -> float:
        return float(spearmanr(_ratings(meeting), scores).statistic) if len(set(scores)) > 1 else 0.0

    found = {metric: np.array([correlation(m, its[metric]) for m, its in scored]) for metric in scored[0][1]}
    draws = np.random.RandomState(0).randint(len(scored), size=(_RESAMPLES, len(scored)))

    def estimate(values: Any) -> list[float]:
        return [round(float(x), 3) for x in (values.mean(), *np.percentile(values[draws].mean(axis=1), [2.5, 97.5]))]

    return {"meetings": len(scored)} | {
        metric: {"spearman": estimate(values), f"minus {DEFAULT_METRIC}": estimate(values - found[DEFAULT_METRIC])}
        for metric, values in found.items()
    }


def measure(meetings: list[Meeting], study: str | None = None, most: int | None = None) -> dict[str, Any]:
    rated = [meeting for meeting in meetings if len(set(_ratings(meeting))) > 1]
    if not (chosen := shuffled(rated, "ratings", key=lambda meeting: str(meeting["meeting_id"]))[:most]):
        raise MeetMixError("No meeting has two summaries with different ratings.")
    language = language_of(" ".join(meeting["reference"] for meeting in chosen))
    workspace = Workspace.open(study or (CPU_JUDGE if language == ENGLISH else MULTILINGUAL_JUDGE))
    model = workspace.study.metrics.bertscore_model
    bertscore = (
        BertScorer(asking_job(workspace).pins.source(model), cache=workspace.folder.embeddings) if model else None
    )
    with judge_of(workspace, language) as judge:
        scored = [(meeting, scores_of(meeting, judge, bertscore, language)) for meeting in chosen]
    whole = [(meeting, scores) for meeting, scores in scored if not meeting.get("transcript_is_cut")]
    return {
        "judge": workspace.study.models[workspace.study.judge.model].id,
        "figures": "the mean, and the ends of its interval",
        "all": agreement(scored),
        **({"with whole transcripts": agreement(whole)} if 0 < len(whole) < len(scored) else {}),
    }


def _ratings(meeting: Meeting) -> list[float]:
    for summary in meeting["summaries"]:
        is_rated = type(summary.get("rating")) in (int, float) and np.isfinite(summary["rating"])
        if not (is_rated and isinstance(summary.get("minutes"), str)):
            raise MeetMixError(
                f"Each summary of {meeting['meeting_id']} needs its minutes, and a number as its rating."
            )
    return [summary["rating"] for summary in meeting["summaries"]]


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--ratings", type=Path, help="by default, QMSum's file beside MEETMIX_CORPORA")
    parser.add_argument("--sample", type=int, metavar="N", help="score only a seeded sample of N meetings")
    parser.add_argument("--study", help="a preset or a study file, whose judge and BERTScore model are used")
    options = parser.parse_args()
    log_to_standard_error()
    try:
        corpora = corpora_folder()
        if not (file := options.ratings or (corpora and corpora.parent / _BESIDE_THE_CORPORA)):
            parser.error("name the file of ratings with --ratings")
        meetings = read_rows(file, "meeting_id", "transcript", "reference", "summaries")
        show(measure(meetings, options.study, options.sample), options)
    except MeetMixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
