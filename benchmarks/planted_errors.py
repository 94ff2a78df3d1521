"""How often each metric ranks a correct rewording of real minutes above a word-for-word copy with one error in it.

    python -m benchmarks.planted_errors [--study demo] [--tuning]

The references are MeetingBank's, and AMI's without the abstract, which would repeat a changed decision unchanged.
The error is at a seeded place: a decision that is reversed, made a mere proposal or given another choice, a changed
owner, or a changed figure. The table of other choices is model-written.

The rewording is made by fixed rules, with no model: a table of about 70 synonyms, numbers and dates
spelt another way, and each paragraph's sentences in reverse order. It is milder than a person's. A tie is a miss.

The judge and BERTScore's model are the study's; the default has the judge that `meetmix init` chooses on a CPU. Choose
rules with --tuning, which uses other meetings: AMI's dev meetings in place of its test meetings, the other half of its
training series, and other councils.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measuring import options_parser, show
from benchmarks.real_meetings import public_corpus
from benchmarks.rewording import reworded
from meetmix_assets.assets.engines import open_engine
from meetmix_assets.assets.judge.judging import judge_on
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.core.language import split_sentences
from meetmix_assets.evaluation.bertscore import BertScorer
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.evaluation.kinds.figures import figures_in
from meetmix_assets.evaluation.kinds.outcomes import CONTRADICTED, RECORDED, Outcome, Record
from meetmix_assets.evaluation.kinds.sorting import ACTION, DECISION, FIGURE, kinds_of
from meetmix_assets.evaluation.rouge import rouge_scores
from meetmix_assets.evaluation.validation.planting import reversed_decision, with_another_owner
from meetmix_assets.forecast.sizes import asking_job
from meetmix_assets.llm.cache import CachedEngine

_CPU_JUDGE = Path(__file__).with_name("cpu_judge.toml")
_MOST_FROM_MEETINGBANK = 30
_REVERSED, _OWNER, _FIGURE = _MAIN_ERRORS = "a reversed decision", "a changed owner", "a changed figure"
_A_NUMBER = re.compile(r"(?<![\w.,-])(?:\d+|two|three|four|five|six|ten|twelve|twenty|fifty)(?![a-z])")
_OTHER_CHOICES = """
rubber=plastic plastic=titanium titanium=wood wood=latex latex=rubber yellow=blue blue=red red=black black=grey
grey=yellow kinetic=solar solar=kinetic curved=flat flat=curved larger=smaller smaller=larger large=small small=large
top=bottom bottom=top front=back back=front younger=older older=younger young=elderly simple=advanced advanced=simple
soft=hard hard=soft TV=radio television=radio LCD=LED fruit=animal volume=brightness battery=dynamo buttons=sliders
button=slider logo=slogan
"""
_OTHER_CHOICE = dict(pair.split("=") for pair in _OTHER_CHOICES.split())
_AS_A_PROPOSAL = {"decided to": "discussed whether to", "decided that": "discussed whether", "will": "might"}


def references(tuning: bool) -> list[str]:
    ami = public_corpus("ami")
    series = shuffled({meeting.group_id for meeting in ami if meeting.split == "train"}, "planted errors")[tuning::2]
    chosen = [
        meeting for meeting in ami if meeting.split == ("dev" if tuning else "test") or meeting.group_id in series
    ]
    councils = shuffled({meeting.summary for meeting in public_corpus("mb")}, "planted errors")
    return [meeting.summary.partition("\n\n")[2] for meeting in chosen] + councils[tuning::2][:_MOST_FROM_MEETINGBANK]


def with_one_replaced(replacements: Mapping[str, str], sentence: str) -> str | None:
    pattern = re.compile(rf"\b(?:{'|'.join(replacements)})\b")
    changed, count = pattern.subn(lambda found: replacements[found[0]], sentence, count=1)
    return changed if count else None


def with_another_figure(sentence: str) -> str | None:
    if not (found := _A_NUMBER.search(sentence)):
        return None
    other = str(int(found[0]) + 3) if found[0].isdigit() else "nine"
    changed = sentence[: found.start()] + other + sentence[found.end() :]
    return changed if figures_in(sentence) else None


def corrupted_copies(reference: str) -> Iterator[tuple[str, str, str]]:
    """Yield the error's name, the kind of fact that it is in, and the copy."""
    sentences = [sentence.strip() for line in reference.split("\n") for sentence in split_sentences(line)]
    kinds = dict(zip(sentences, kinds_of(sentences, reference), strict=True))
    others = [sentence for sentence in sentences if kinds[sentence] == ACTION]
    for error, kind, plant in (
        (_REVERSED, DECISION, reversed_decision),
        ("a decision made a proposal", DECISION, partial(with_one_replaced, _AS_A_PROPOSAL)),
        ("a decision with another choice", DECISION, partial(with_one_replaced, _OTHER_CHOICE)),
        (_OWNER, ACTION, partial(with_another_owner, others=others)),
        (_FIGURE, FIGURE, with_another_figure),
    ):
        planted = ((s, plant(s)) for s in shuffled(sentences, kind) if kind in (FIGURE, kinds[s]))
        if found := next(((right, wrong) for right, wrong in planted if wrong), None):
            yield error, kind, reference.replace(*found)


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
    rows: dict[str, list[dict[str, bool]]] = defaultdict(list)
    with closing(open_engine(job, study.judge.model, None, nf4=False)) as engine:
        judge = judge_on(job, CachedEngine(engine, workspace.folder.cache / "answers"))
        for reference in texts:
            for error, kind, wrong in corrupted_copies(reference):
                rows[error].append(compared(judge, bertscore, reference, wrong, kind))
    rows["reversals, owners and figures together"] = [pair for error in _MAIN_ERRORS for pair in rows[error]]
    return {"judge": study.models[study.judge.model].id} | {
        error: {"pairs": len(pairs)} | {name: round(fmean(pair[name] for pair in pairs), 3) for name in pairs[0]}
        for error, pairs in sorted(rows.items())
        if pairs
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--study", default=str(_CPU_JUDGE), help="a preset or a study file, whose judge is used")
    parser.add_argument("--tuning", action="store_true", help="use the meetings on which rules may be chosen")
    options = parser.parse_args()
    show(measure(Workspace.open(options.study), references(options.tuning)), options)


if __name__ == "__main__":
    main()
