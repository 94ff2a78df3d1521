"""How well decisions and actions are told from other facts, against the sections of AMI's summaries.

    python -m benchmarks.fact_kinds [--split dev]

AMI's annotators sorted their sentences under Abstract, Decisions, Actions and Problems. The headings are removed, so
only the wording is left to go by. Choose rules on the dev meetings, and quote the test meetings.
"""

import re
from collections.abc import Iterator
from typing import Any

from sklearn.metrics import precision_recall_fscore_support

from benchmarks.measuring import options_parser, show
from benchmarks.real_meetings import public_corpus
from meetmix_assets.core.language import has_words, split_sentences
from meetmix_assets.evaluation.kinds.sorting import ACTION, DECISION, OTHER, kind_by_wording

_KIND_OF_SECTION = {"Decisions": DECISION, "Actions": ACTION}


def labelled(split: str) -> Iterator[tuple[str, str]]:
    for meeting in (meeting for meeting in public_corpus("ami") if meeting.split == split):
        for heading, text in re.findall(r"^(\w+):\n(.*)", meeting.summary, re.MULTILINE):
            kind = _KIND_OF_SECTION.get(heading, OTHER)
            yield from ((sentence.strip(), kind) for sentence in split_sentences(text) if has_words(sentence))


def measure(split: str) -> dict[str, Any]:
    sentences, kinds = zip(*labelled(split), strict=True)
    found, names = list(map(kind_by_wording, sentences)), [DECISION, ACTION, OTHER]
    precision, recall, _, counts = precision_recall_fscore_support(kinds, found, labels=names)
    return {
        "sentences": len(sentences),
        "accuracy": round(sum(map(str.__eq__, kinds, found)) / len(kinds), 3),
        **{
            name: {"n": int(counts[n]), "precision": round(precision[n], 3), "recall": round(recall[n], 3)}
            for n, name in enumerate(names)
        },
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    show(measure(options.split), options)


if __name__ == "__main__":
    main()
