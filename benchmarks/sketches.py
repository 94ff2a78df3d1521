"""How well an export's sketches recognise its training meetings, on the public corpora.

    python -m benchmarks.sketches

Each corpus's train and dev meetings are sketched. Up to 100 of them come back edited, and should be recognised. Its
real test meetings should not be, unless the corpus itself has near duplicates.
"""

import random
import re
from collections.abc import Callable

from benchmarks.measuring import options_parser, show
from benchmarks.real_meetings import public_corpus
from meetmix_assets.core.hashing import shuffled
from meetmix_assets.meetings.audit.sketches import resemble_any, sketch_of
from meetmix_assets.meetings.corpora.public.catalogue import CATALOGUE

_chance = random.Random(0)
EDITS: dict[str, Callable[[str], str]] = {
    "speakers_renamed": lambda text: re.sub(r"(?m)^[^\n:]{1,60}: ", "Ana Ruiz: ", text),
    "one_word_in_ten_changed": lambda text: re.sub(r"\w+", lambda m: "er" if _chance.random() < 0.1 else m[0], text),
    "first_quarter": lambda text: text[: len(text) // 4],
}


def measure(name: str) -> dict[str, int]:
    meetings = public_corpus(name)
    learnt = [meeting.transcript for meeting in meetings if meeting.split != "test"]
    tests = [meeting.transcript for meeting in meetings if meeting.split == "test"]
    sketches, returned = list(map(sketch_of, learnt)), shuffled(learnt, "benchmark")[:100]
    return {
        "sketched": len(sketches),
        "returned": len(returned),
        **{how: sum(resemble_any(list(map(edit, returned)), sketches)) for how, edit in EDITS.items()},
        "test_meetings": len(tests),
        "test_meetings_left_out": sum(resemble_any(tests, sketches)),
    }


def main() -> None:
    options = options_parser(__doc__, rounds=None).parse_args()
    show({name: measure(name) for name in CATALOGUE}, options)


if __name__ == "__main__":
    main()
