"""How often each metric ranks a correct rewording of real minutes above a word-for-word copy with one error in it.

    python -m benchmarks.planted_errors [--study demo] [--tuning]

The references are MeetingBank's, and AMI's without the abstract, which would repeat a changed decision unchanged.
The error is one reversed decision, one changed owner or one changed figure, at a seeded place.

The rewording is made by fixed rules, with no model: a table of about 70 synonyms, numbers and dates
spelt another way, and each paragraph's sentences in reverse order. It is milder than a person's. A tie is a miss.

The judge and BERTScore's model are the study's. Choose rules with --tuning, which uses other meetings.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from statistics import fmean
from typing import Any

from benchmarks.measuring import options_parser, show
from benchmarks.real_meetings import public_corpus
from benchmarks.rewording import reworded
from meetmix_assets.assets.engines import open_engine
from meetmix_assets.assets.judge.judging import judge_on
from meetmix_assets.assets.workspace import DEFAULT_STUDY, Workspace
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.language import split_sentences
from meetmix_assets.evaluation.bertscore import BertScorer
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.evaluation.kinds.figures import figures_in
from meetmix_assets.evaluation.kinds.outcomes import CONTRADICTED, METRIC_OF_KIND, RECORDED, Outcome, Record
from meetmix_assets.evaluation.kinds.sorting import ACTION, DECISION, FIGURE, kinds_of
from meetmix_assets.evaluation.rouge import rouge_scores
from meetmix_assets.evaluation.validation.planting import reversed_decision, with_another_owner
from meetmix_assets.forecast.sizes import asking_job
from meetmix_assets.llm.cache import CachedEngine

_MOST_FROM_MEETINGBANK = 30
_A_NUMBER = re.compile(r"(?<![\w.,-])(?:\d+|two|three|four|five|six|ten|twelve|twenty|fifty)(?![a-z])")


def references(tuning: bool) -> list[str]:
    ami = [meeting.summary for meeting in public_corpus("ami") if meeting.split == ("dev" if tuning else "test")]
    ami = [text.partition("\n\n")[2] for text in ami]
    councils = shuffled({meeting.summary for meeting in public_corpus("mb")}, "planted errors")
    return ami + councils[tuning::2][:_MOST_FROM_MEETINGBANK]


def with_another_figure(sentence: str) -> str | None:
    if not (found := _A_NUMBER.search(sentence)):
        return None
    other = str(int(found[0]) + 3) if found[0].isdigit() else "nine"
    changed = sentence[: found.start()] + other + sentence[found.end() :]
    return changed if figures_in(sentence) else None


def corrupted_copies(reference: str) -> Iterator[tuple[str, str]]:
    sentences = [sentence.strip() for line in reference.split("\n") for sentence in split_sentences(line)]
    kinds = dict(zip(sentences, kinds_of(sentences, reference), strict=True))
    others = [sentence for sentence in sentences if kinds[sentence] == ACTION]
    for kind, plant in (
        (DECISION, reversed_decision),
        (ACTION, partial(with_another_owner, others=others)),
        (FIGURE, with_another_figure),
    ):
        planted = ((s, plant(s)) for s in shuffled(sentences, kind) if kind in (FIGURE, kinds[s]))
        if found := next(((right, wrong) for right, wrong in planted if wrong), None):
            yield kind, reference.replace(*found)


def outcomes(judge: Judge, reference: str, minutes: str, kind: str) -> list[Outcome]:
    """Ask the judge only about the facts that count for this kind."""
    facts: Sequence[str] = judge.facts([reference])[0].items
    kinds = dict(zip(facts, kinds_of(facts, reference), strict=True))
    facts = [fact for fact in facts if (figures_in(fact) if kind == FIGURE else kinds[fact] == kind)]
    [verdicts], record = judge.verdicts("completeness", [(minutes, facts)]), Record(minutes)
    found = (record.outcomes(fact, kinds[fact], verdict) for fact, verdict in zip(facts, verdicts, strict=True))
    return [outcome for of_fact in found for outcome in of_fact if outcome.kind == kind]


def compared(judge: Judge, bertscore: BertScorer, reference: str, wrong: str, kind: str) -> dict[str, bool]:
    copies = [reworded(reference), wrong]
    found = [[outcome.outcome for outcome in outcomes(judge, reference, copy, kind)] for copy in copies]
    scores: dict[str, Sequence[float]] = {
        "its metric": [each.count(RECORDED) for each in found],
        "rougeLsum": [each["rougeLsum"] for each in rouge_scores(copies, [[reference]] * 2)],
        "bertscore_f1": [bertscore.score(copy, [reference]).f1 for copy in copies],
    }
    return {metric: of_right > of_wrong for metric, (of_right, of_wrong) in scores.items()} | {
        "the error is listed as a contradiction": CONTRADICTED in found[1],
        "the rewording has a listed contradiction": CONTRADICTED in found[0],
    }


def measure(workspace: Workspace, texts: Sequence[str]) -> dict[str, Any]:
    job, study = asking_job(workspace), workspace.study
    bertscore = BertScorer(job.pins.source(study.metrics.bertscore_model), cache=workspace.folder.embeddings)
    rows: dict[str, list[dict[str, bool]]] = {metric: [] for metric in METRIC_OF_KIND.values()}
    with closing(open_engine(job, study.judge.model, None, nf4=False)) as engine:
        judge = judge_on(job, CachedEngine(engine, workspace.folder.cache / "answers"))
        for reference in texts:
            for kind, wrong in corrupted_copies(reference):
                rows[METRIC_OF_KIND[kind]].append(compared(judge, bertscore, reference, wrong, kind))
    return {"judge": study.models[study.judge.model].id} | {
        metric: {"pairs": len(pairs)} | {name: round(fmean(pair[name] for pair in pairs), 3) for name in pairs[0]}
        for metric, pairs in rows.items()
        if pairs
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--study", default=DEFAULT_STUDY, help="a preset or a study file, whose judge is used")
    parser.add_argument("--tuning", action="store_true", help="use AMI's dev meetings and the other councils")
    options = parser.parse_args()
    show(measure(Workspace.open(options.study), references(options.tuning)), options)


if __name__ == "__main__":
    main()
