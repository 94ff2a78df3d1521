"""Time to read 1,000 and 10,000 meetings, beside the first release, which had one layout to try.

    python -m benchmarks.reading

There are three kinds of meeting, all with generated text: Teams captions of 5,000 words with minutes in Word files,
and plain text of 350 and of 30 turns. The first release is taken from the git history.
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.audit import write_meetings
from benchmarks.measuring import OwnSeconds, options_parser, race, require, show

FIRST_RELEASE = "5bb44c8"
_REPOSITORY = Path(__file__).parents[1]
_READ = """
import hashlib, pathlib, sys, time
from meetmix_assets.corpora.own import read_own_corpus
from meetmix_assets.study.settings import Corpus
started = time.perf_counter()
meetings = read_own_corpus(pathlib.Path(sys.argv[1]), Corpus()).require_whole().meetings
print(time.perf_counter() - started, hashlib.sha256("".join(m.transcript for m in meetings).encode()).hexdigest())
"""


def write_plain_text(turns: int, folder: Path, count: int) -> None:
    for number in range(count):
        lines = (
            f"Speaker {n % 5}: Item {n} of meeting {number} is agreed, and we will look at it again."
            for n in range(turns)
        )
        (folder / f"{number:05}.txt").write_text("\n".join(lines), encoding="utf-8")
        (folder / f"{number:05}.minutes.txt").write_text("Everything was agreed.", encoding="utf-8")


def measure(folder: Path, checkouts: dict[str, Path], rounds: int) -> dict[str, Any]:
    texts = set()

    def read(checkout: Path) -> OwnSeconds:
        seconds, text = subprocess.check_output([sys.executable, "-c", _READ, folder], cwd=checkout, text=True).split()
        texts.add(text)
        return OwnSeconds(seconds)

    timed = race({name: partial(read, checkout) for name, checkout in checkouts.items()}, rounds)
    require(len(texts) == 1, "their transcripts")
    return {name: times["median"] for name, times in timed["seconds"].items()}


def main() -> None:
    options, results = options_parser(__doc__).parse_args(), {}
    kinds: dict[str, Callable[[Path, int], None]] = {"captions": write_meetings}
    kinds |= {f"text, {turns} turns": partial(write_plain_text, turns) for turns in (350, 30)}
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=_REPOSITORY)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(old, filter="data")
        for kind, write in kinds.items():
            seconds = {}
            for count in (1000, 10_000):
                with tempfile.TemporaryDirectory() as folder:
                    write(Path(folder), count)
                    seconds[count] = measure(
                        Path(folder), {"ours": _REPOSITORY, "first release": Path(old)}, options.rounds
                    )
            results[kind] = {
                "seconds": seconds,
                "times_slower": round(seconds[10_000]["ours"] / seconds[10_000]["first release"], 2),
                "growth": round(seconds[10_000]["ours"] / seconds[1000]["ours"], 1),
            }
    show(results, options)


if __name__ == "__main__":
    main()
