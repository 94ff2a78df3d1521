"""How often each metric ranks a correct rewording of real minutes above a word-for-word copy with one error in it.

    python -m benchmarks.planted_errors [--study demo] [--tuning]

The references are MeetingBank's, and AMI's without the abstract, which would repeat a changed decision unchanged.
The error is at a seeded place: a decision that is reversed, made a mere proposal or given another choice, a changed
owner, or a changed figure. `benchmarks.planting` plants them.

The rewording is made by fixed rules, with no model: a table of about 70 synonyms, numbers and dates
spelt another way, and each paragraph's sentences in reverse order. It is milder than a person's. A tie is a miss.

The judge and BERTScore's model are the study's; the default has the judge that `meetmix init` chooses on a CPU. Choose
rules with --tuning, which uses other meetings: AMI's dev meetings in place of its test meetings, the other half of its
training series, and other councils.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from benchmarks.judging import CPU_JUDGE, facts_counting_for, judge_of, missing_facts
from benchmarks.measuring import options_parser, show
from benchmarks.planting import MAIN_ERRORS, corrupted_copies
from benchmarks.real_meetings import public_corpus
from benchmarks.rewording import reworded
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.engine.forecast.sizes import asking_job
from meetmix_assets.evaluation.bertscore import BertScorer
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.evaluation.rouge import rouge_scores

_MOST_FROM_MEETINGBANK = 30


def references(tuning: bool) -> list[str]:
    ami = public_corpus("ami")
    series = shuffled({meeting.group_id for meeting in ami if meeting.split == "train"}, "planted errors")[tuning::2]
    chosen = [
        meeting for meeting in ami if meeting.split == ("dev" if tuning else "test") or meeting.group_id in series
    ]
    councils = shuffled({meeting.summary for meeting in public_corpus("mb")}, "planted errors")
    return [meeting.summary.partition("\n\n")[2] for meeting in chosen] + councils[tuning::2][:_MOST_FROM_MEETINGBANK]


def compared(judge: Judge, bertscore: BertScorer, reference: str, wrong: str, metric: str) -> dict[str, bool]:
    copies, facts = [reworded(reference), wrong], facts_counting_for(judge, metric, reference)
    missing = [missing_facts(judge, facts, copy) for copy in copies]
    contradicted = judge.contradictions(list(zip(copies, missing, strict=True)))
    scores: dict[str, Sequence[float]] = {
        "its metric": [-len(each) for each in missing],
        "rougeLsum": [each["rougeLsum"] for each in rouge_scores(copies, [[reference]] * 2)],
        "bertscore_f1": [bertscore.score(copy, [reference]).f1 for copy in copies],
    }
    return {name: of_right > of_wrong for name, (of_right, of_wrong) in scores.items()} | {
        "the error is listed as a contradiction": any(contradicted[1]),
        "the rewording has a listed contradiction": any(contradicted[0]),
    }


def measure(workspace: Workspace, texts: Sequence[str]) -> dict[str, Any]:
    pins, study = asking_job(workspace).pins, workspace.study
    bertscore = BertScorer(pins.source(study.metrics.bertscore_model), cache=workspace.folder.embeddings)
    rows: dict[str, list[dict[str, bool]]] = defaultdict(list)
    with judge_of(workspace) as judge:
        for reference in texts:
            for error, metric, wrong in corrupted_copies(reference):
                rows[error].append(compared(judge, bertscore, reference, wrong, metric))
    rows["reversals, owners and figures together"] = [pair for error in MAIN_ERRORS for pair in rows[error]]
    return {"judge": study.models[study.judge.model].id} | {
        error: {"pairs": len(pairs)} | {name: round(fmean(pair[name] for pair in pairs), 3) for name in pairs[0]}
        for error, pairs in sorted(rows.items())
        if pairs
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--study", default=CPU_JUDGE, help="a preset or a study file, whose judge is used")
    parser.add_argument("--tuning", action="store_true", help="use the meetings on which rules may be chosen")
    options = parser.parse_args()
    show(measure(Workspace.open(options.study), references(options.tuning)), options)


if __name__ == "__main__":
    main()
