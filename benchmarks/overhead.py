"""Measure the CPU time that a run spends on a trivial partition: planning, locks, Dagster's record and the database.

    python -m benchmarks.overhead --peer CHECKOUT

Each partition reads two minutes that were made elsewhere. `--peer` names another checkout of MeetMix to compare with.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import options_parser, show
from meetmix_assets.core.bundled import BUNDLED

SIZES = (50, 200, 400)
COMPARED_SIZE = 200

# It uses only the documented API, so that any checkout can run it.
_TIMED = """
import os, meetmix_assets as mm
study = mm.open_study("study.toml", home="home")
study.run(until="corpora")
started = sum(os.times()[:4])
built = study.run(until="predictions", skip_checks=True).built
print((sum(os.times()[:4]) - started) / len(built))
"""


def milliseconds_a_partition(checkout: Path, partitions: int) -> float:
    corpus = BUNDLED / "data/sample/design.jsonl"
    meetings = map(json.loads, corpus.read_text(encoding="utf-8").splitlines())
    minutes = [{"domain": "design", "meeting_id": m["id"], "text": "Done."} for m in meetings if m["split"] == "test"]
    study = [
        f"corpora.design.path = {json.dumps(str(corpus))}",
        'tokens.tokenizer = "HuggingFaceTB/SmolLM2-135M-Instruct"',
        *(f'external.e{number}.path = "minutes.jsonl"' for number in range(partitions)),
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "minutes.jsonl").write_text("\n".join(map(json.dumps, minutes)))
        Path(folder, "study.toml").write_text("\n".join(study))
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        run = subprocess.run(
            [sys.executable, "-c", _TIMED], cwd=folder, env=environment, capture_output=True, text=True
        )
    if run.returncode:
        sys.exit(run.stderr)
    return 1000 * float(run.stdout)


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    contenders = {f"ours, {size}": (BUNDLED, size) for size in SIZES}
    if options.peer:
        contenders[f"peer, {COMPARED_SIZE}"] = (options.peer, COMPARED_SIZE)
    rounds = [[milliseconds_a_partition(*case) for case in contenders.values()] for _ in range(options.rounds)]
    medians = [round(statistics.median(times), 1) for times in zip(*rounds, strict=True)]
    show({"cpu_milliseconds_a_partition": dict(zip(contenders, medians, strict=True))}, options)


if __name__ == "__main__":
    main()
