"""How well the judge tells decisions and actions from other facts.

    python -m benchmarks.fact_kinds [--split dev] [--study FILE]

AMI's annotators sorted their sentences under Abstract, Decisions, Actions and Problems. The headings are removed, so
only the wording is left to go by. Choose settings on the dev meetings, and quote the test meetings.

ELITR's minutes are notes with no such labels. The test split adds a seeded sample of their facts, which is
model-labelled in cases/elitr_kinds.json. That file holds each fact's digest, and none of its text.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sklearn.metrics import precision_recall_fscore_support

from benchmarks.judging import CPU_JUDGE, judge_of
from benchmarks.measuring import options_parser, show
from benchmarks.real_meetings import public_corpus
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest, short, shuffled
from meetmix_assets.core.language import has_words, split_sentences
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.evaluation.kinds import ACTION, DECISION, OTHER
from meetmix_assets.evaluation.statements import statements_of

Labelled = tuple[str, str, str]
"""Some minutes, one of their facts, and its kind."""

_KIND_OF_SECTION = {"Decisions": DECISION, "Actions": ACTION}
_ELITR_LABELS = Path(__file__).parent / "cases/elitr_kinds.json"
_ELITR_FACTS = 400


def of_ami(split: str) -> Iterator[Labelled]:
    for meeting in (meeting for meeting in public_corpus("ami") if meeting.split == split):
        sections = re.findall(r"^(\w+):\n(.*)", meeting.summary, re.MULTILINE)
        minutes = " ".join(text for _, text in sections)
        for heading, text in sections:
            kind = _KIND_OF_SECTION.get(heading, OTHER)
            yield from ((minutes, sentence.strip(), kind) for sentence in split_sentences(text) if has_words(sentence))


def elitr_sample() -> dict[str, tuple[str, str]]:
    """Return the minutes and the fact, by the fact's digest."""
    facts = {
        short(digest(statement.text)): (meeting.summary, str(statement))
        for meeting in public_corpus("elitr")
        for statement in statements_of(meeting.summary)
    }
    return {name: facts[name] for name in shuffled(facts, "fact kinds")[:_ELITR_FACTS]}


def of_elitr() -> list[Labelled]:
    labels = {name: kind for kind, names in json.loads(_ELITR_LABELS.read_text()).items() for name in names.split()}
    return [(*fact, labels[name]) for name, fact in elitr_sample().items() if name in labels]


def measure(judge: Judge, labelled: Sequence[Labelled]) -> dict[str, Any]:
    answers = judge.kinds([(minutes, [fact]) for minutes, fact, _ in labelled])
    kinds, found = [kind for *_, kind in labelled], [kind.name if kind else OTHER for [kind] in answers]
    names = [DECISION, ACTION, OTHER]
    precision, recall, _, counts = precision_recall_fscore_support(kinds, found, labels=names, zero_division=0)
    return {
        "facts": len(kinds),
        "accuracy": round(sum(map(str.__eq__, kinds, found)) / len(kinds), 3),
        **{
            name: {"n": int(counts[n]), "found": found.count(name)}
            | {"precision": round(precision[n], 3), "recall": round(recall[n], 3)}
            for n, name in enumerate(names)
        },
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--study", default=CPU_JUDGE, help="a preset or a study file, whose judge is used")
    options = parser.parse_args()
    corpora = {"ami": list(of_ami(options.split)), "elitr": of_elitr() if options.split == "test" else []}
    with judge_of(Workspace.open(options.study)) as judge:
        show({name: measure(judge, labelled) for name, labelled in corpora.items() if labelled}, options)


if __name__ == "__main__":
    main()
