"""Score a study's judge, and a word-overlap baseline, on people's labels of which sentences a text supports.

    python -m benchmarks.judge_accuracy --study demo --labels tofueval_meetingbank_dev.jsonl
    python -m benchmarks.judge_accuracy --dimension completeness --sample 200

A row of the labels is {"meeting_id", "transcript", "sentences": [{"text", "supported"}]}. For completeness, the
"transcript" is a summary, and rows that share a "document" share their facts. The meetings or documents are split in
two by a fixed seed. Choose settings with --tuning, and quote the figures of the held-out half, which is the
default. Nothing is trained. The judge's answers are kept in the study's cache, so a second run makes no model calls.
"""

import argparse
import re
import sys
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from benchmarks.judging import judge_of, read_rows
from benchmarks.measuring import options_parser, show
from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.progress import log_to_standard_error
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.meetings.corpora.public.catalogue import corpora_folder

Meeting = dict[str, Any]

_BESIDE_THE_CORPORA = {
    "faithfulness": "judge_labels/tofueval_meetingbank_dev.jsonl",
    "completeness": "completeness_labels/realsumm_completeness.jsonl",
}
_RESAMPLES = 1000


def halves(meetings: list[Meeting]) -> tuple[list[Meeting], list[Meeting]]:
    """Split the meetings into the tuning half and the held-out half."""
    names = shuffled(set(map(group_of, meetings)), "judge accuracy")
    for_tuning = set(names[: len(names) // 2])
    in_order = sorted(meetings, key=lambda meeting: names.index(group_of(meeting)))
    return [m for m in in_order if group_of(m) in for_tuning], [m for m in in_order if group_of(m) not in for_tuning]


def group_of(meeting: Meeting) -> str:
    return str(meeting.get("document", meeting["meeting_id"]))


def sampled(meetings: list[Meeting], most: int) -> list[Meeting]:
    """Keep a seeded sample of `most` sentences with each label. Neither figure depends on the labels' shares."""
    places = shuffled([(m, s) for m, row in enumerate(meetings) for s in range(len(row["sentences"]))], "sample")
    by_label = ([(m, s) for m, s in places if meetings[m]["sentences"][s]["supported"] == is_so] for is_so in (0, 1))
    kept = {place for with_label in by_label for place in with_label[:most]}
    rows = (
        row | {"sentences": [sentence for s, sentence in enumerate(row["sentences"]) if (m, s) in kept]}
        for m, row in enumerate(meetings)
    )
    return [row for row in rows if row["sentences"]]


def word_overlap(sentence: str, transcript: str) -> float:
    """The share of the sentence's words that are in the transcript."""
    words, known = (re.findall(r"\w+", text.casefold()) for text in (sentence, transcript))
    return float(np.isin(words, known).mean()) if words else 0.0


def judged(workspace: Workspace, meetings: list[Meeting], dimension: str) -> pl.DataFrame:
    """Return each sentence's `verdict`, and as `judge` an entailment model's probability; null if it failed."""
    settings = workspace.study.judge
    checks = [
        (meeting["transcript"], [row["text"] for row in meeting["sentences"][start : start + settings.facts_per_call]])
        for meeting in meetings
        for start in range(0, len(meeting["sentences"]), settings.facts_per_call)
    ]
    with judge_of(workspace) as judge:
        verdicts = judge.verdicts(dimension, checks)
        supports = judge.support(dimension, checks) if isinstance(judge, EntailmentJudge) else verdicts
    columns = {"verdict": list(chain(*verdicts)), "judge": list(chain(*supports))}
    return pl.DataFrame(columns, strict=False).cast(pl.Float64)


def labelled(meetings: list[Meeting]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "meeting": group_of(meeting),
            "supported": bool(sentence["supported"]),
            "overlap": word_overlap(sentence["text"], meeting["transcript"]),
        }
        for meeting in meetings
        for sentence in meeting["sentences"]
    )


def best_threshold(rows: pl.DataFrame, column: str) -> float:
    false_rates, true_rates, thresholds = roc_curve(rows["supported"], rows[column])
    return float(thresholds[1:][np.argmax((true_rates - false_rates)[1:])])


def resamples(rows: pl.DataFrame) -> list[Any]:
    """Return the positions of all the rows, and then of each bootstrap sample of meetings that has both labels."""
    supported = rows["supported"].to_numpy()
    by_meeting = [np.flatnonzero(rows["meeting"] == name) for name in rows["meeting"].unique(maintain_order=True)]
    draws = np.random.RandomState(0).randint(len(by_meeting), size=(_RESAMPLES, len(by_meeting)))
    samples = [np.arange(len(rows)), *(np.concatenate([by_meeting[n] for n in draw]) for draw in draws)]
    return [sample for sample in samples if len(set(supported[sample])) == 2]


def accuracy(rows: pl.DataFrame, column: str, verdicts: pl.Series) -> dict[str, Any]:
    """Return the balanced accuracy and the AUC, with 95% percentile intervals over resampled meetings."""
    supported, scores = rows["supported"].to_numpy(), rows[column].to_numpy()
    said = verdicts.to_numpy()
    figures = np.array(
        [
            (balanced_accuracy_score(supported[s], said[s]), roc_auc_score(supported[s], scores[s]))
            for s in resamples(rows)
        ]
    )
    result: dict[str, Any] = {}
    for name, values in zip(("balanced_accuracy", "auc"), figures.T, strict=True):
        result |= {
            name: round(values[0], 3),
            f"{name}_interval": np.percentile(values[1:], [2.5, 97.5]).round(3).tolist(),
        }
    return result


def measure(
    workspace: Workspace,
    meetings: list[Meeting],
    tuning: bool = False,
    dimension: str = "faithfulness",
    most: int | None = None,
) -> dict[str, Any]:
    """Measure the judge on the held-out half, or on the tuning half if `tuning` is set.

    The threshold for word overlap is always chosen on the tuning half.
    """
    study, (for_tuning, held_out) = workspace.study, halves(meetings)
    chosen = for_tuning if tuning else held_out
    chosen = sampled(chosen, most) if most else chosen
    found = judged(workspace, chosen, dimension)
    rows = labelled(chosen).hstack(found.fill_null(0))  # A failed call counts as unsupported.
    return {
        "model": study.models[study.judge.model].id,
        "half": "tuning" if tuning else "held out",
        "meetings": len(set(map(group_of, chosen))),
        "sentences": len(rows),
        "unsupported": (~rows["supported"]).sum(),
        "failed_calls": found["verdict"].null_count(),
        "judge": accuracy(rows, "judge", rows["verdict"] > 0),
        "overlap": accuracy(rows, "overlap", rows["overlap"] >= best_threshold(labelled(for_tuning), "overlap")),
        **({"best_threshold_for_the_judge": round(best_threshold(rows, "judge"), 4)} if tuning else {}),
    }


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--labels", type=Path, help="by default, the dimension's file beside MEETMIX_CORPORA")
    parser.add_argument("--dimension", choices=list(_BESIDE_THE_CORPORA), default="faithfulness")
    parser.add_argument("--sample", type=int, metavar="N", help="score only N supported and N unsupported sentences")
    parser.add_argument("--tuning", action="store_true", help="score the tuning half, to choose settings on")


def read_labels(options: argparse.Namespace) -> list[Meeting]:
    corpora = corpora_folder()
    if not (labels := options.labels or (corpora and corpora.parent / _BESIDE_THE_CORPORA[options.dimension])):
        raise MeetMixError("Name the file of labels with --labels.")
    return read_rows(labels, "meeting_id", "transcript", "sentences")


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--study", default=DEFAULT_STUDY, help="a preset or a study file, whose judge is scored")
    add_label_options(parser)
    options = parser.parse_args()
    log_to_standard_error()
    try:
        meetings = read_labels(options)
        workspace = Workspace.open(options.study)
        show(measure(workspace, meetings, options.tuning, options.dimension, options.sample), options)
    except MeetMixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
