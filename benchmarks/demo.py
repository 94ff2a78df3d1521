"""Time the demo from an empty folder, as `make run` does, and beside it that of another checkout.

    git worktree add ../earlier f013890
    python -m benchmarks.demo --against ../earlier

Both use this environment's libraries. Run the demo once first, so that neither is timed with its downloads.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import options_parser, race, seconds_of, show


def run_the_demo(checkout: Path) -> None:
    command = [sys.executable, "-m", "meetmix_assets", "run", "--quiet", "--study", "demo"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"MEETMIX_HOME": home, "PYTHONPATH": str(checkout)}
        subprocess.run(command, cwd=checkout, env=environment, stdout=sys.stderr, check=True)


def main() -> None:
    parser = options_parser(__doc__, rounds=1)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    ours = partial(run_the_demo, Path(__file__).resolve().parents[1])
    if options.against:
        results = race({"ours": ours, "other": partial(run_the_demo, options.against.resolve())}, options.rounds)
        del results["peak_gb"]  # It is this process's, not the demo's.
    else:
        results = {"seconds": [round(seconds_of(ours)) for _ in range(options.rounds)]}
    show(results, options)


if __name__ == "__main__":
    main()
