"""Time the commands when there is nothing to build.

    python -m benchmarks.commands

The study in MEETMIX_STUDY, by default the demo, has to be built already. `plan` is timed on the paper's grid twice:
once with nothing built and no network, and once with the corpora in MEETMIX_CORPORA built, so that it also draws every
mixture. The second case uses the corpora, tokenizer and pruner of `benchmarks.mixtures`, since the paper's models are
gated.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import options_parser, show
from benchmarks.mixtures import CORPORA
from meetmix_assets.study import PRESETS


def seconds_of(arguments: list[str], environment: dict[str, str]) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "meetmix_assets", *arguments]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return round(time.perf_counter() - started, 2)


def main() -> None:
    options = options_parser(__doc__, rounds=5).parse_args()
    plan = subprocess.check_output([sys.executable, "-m", "meetmix_assets", "plan", "--json"], text=True)
    if '"missing"' in plan or '"outdated"' in plan:
        sys.exit("Build the study first, with `meetmix run`.")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        grids = PRESETS["paper"].read_text().partition("[[grid]]")[1:]
        (study := Path(folder, "built.toml")).write_text(CORPORA + "".join(grids))
        built = {"MEETMIX_HOME": folder, "MEETMIX_STUDY": str(study)}
        seconds_of(["run", "--until", "corpora"], built)
        offline = {"MEETMIX_HOME": folder, "HF_HUB_OFFLINE": "1"}
        for name, command, environment in (
            ("--help", "--help", {}),
            ("run", "run", {}),
            ("plan, nothing built", "plan --study paper", offline),
            ("plan, corpora built", "plan", built | offline),
        ):
            seconds = [seconds_of(command.split(), environment) for _ in range(options.rounds)]
            results[name] = {"median": statistics.median(seconds), "least": min(seconds), "most": max(seconds)}
    show(results, options)


if __name__ == "__main__":
    main()
