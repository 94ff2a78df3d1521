"""Time to read 1,000 and 10,000 meetings.

    python -m benchmarks.reading

There are three kinds of meeting, all with generated text: Teams captions of 5,000 words with minutes in Word files,
and plain text of 350 and of 30 turns.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.audit import write_meetings
from benchmarks.measuring import options_parser, seconds_of, show
from meetmix_assets.meetings.corpora.user_corpus import read_user_corpus
from meetmix_assets.study.settings import Corpus


def write_plain_text(turns: int, folder: Path, count: int) -> None:
    for number in range(count):
        lines = (
            f"Speaker {n % 5}: Item {n} of meeting {number} is agreed, and we will look at it again."
            for n in range(turns)
        )
        (folder / f"{number:05}.txt").write_text("\n".join(lines), encoding="utf-8")
        (folder / f"{number:05}.minutes.txt").write_text("Everything was agreed.", encoding="utf-8")


def median_seconds(write: Callable[[Path, int], None], meetings: int, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), meetings)
        return median(
            seconds_of(lambda: read_user_corpus(Path(folder), Corpus()).with_languages(None).require_whole())
            for _ in range(rounds)
        )


def measure(write: Callable[[Path, int], None], rounds: int) -> dict[str, Any]:
    few, many = (median_seconds(write, meetings, rounds) for meetings in (1000, 10_000))
    return {"seconds": {1000: round(few, 2), 10_000: round(many, 2)}, "growth": round(many / few, 1)}


def main() -> None:
    options = options_parser(__doc__).parse_args()
    kinds: dict[str, Callable[[Path, int], None]] = {"captions": write_meetings}
    kinds |= {f"text, {turns} turns": partial(write_plain_text, turns) for turns in (350, 30)}
    show({kind: measure(write, options.rounds) for kind, write in kinds.items()}, options)


if __name__ == "__main__":
    main()
