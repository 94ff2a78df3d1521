"""How long the commands take that have nothing to build.

    python -m benchmarks.commands

The study in MEETMIX_STUDY, by default the demo, has to be built already. `plan` gets an empty MEETMIX_HOME, and stays
off the network.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import options_parser, show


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
    with tempfile.TemporaryDirectory() as empty:
        offline = {"MEETMIX_HOME": empty, "HF_HUB_OFFLINE": "1"}
        for command, environment in (("--help", {}), ("run", {}), ("plan --study paper", offline)):
            seconds = [seconds_of(command.split(), environment) for _ in range(options.rounds)]
            results[command] = {"median": statistics.median(seconds), "least": min(seconds), "most": max(seconds)}
    show(results, options)


if __name__ == "__main__":
    main()
