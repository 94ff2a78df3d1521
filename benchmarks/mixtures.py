"""Time and memory of `meetmix run --until mixtures`: the corpora in MEETMIX_CORPORA, and the paper's 20 mixtures.

    python -m benchmarks.mixtures

It uses the paper's window, SmolLM2's tokenizer and the lexicon pruner. ELITR is only scored, since not every copy of it
has the training meetings.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import options_parser, peak_gigabytes, show
from benchmarks.real_meetings import SMALL_MODEL

CORPORA = f"""
[corpora.ami]
[corpora.icsi]
[corpora.epm]
[corpora.mb]
[corpora.elitr]
test_only = true
[tokens]
tokenizer = "{SMALL_MODEL}"
[pruning]
method = "lexicon"
"""
GRID = """
[[grid]]
models = ["mistral-7b"]
schemes = ["balanced", "natural"]
budgets = ["2M", "4M", "8M", "16M", "32M"]
conditions = ["pruned", "unpruned"]
"""


def main() -> None:
    options = options_parser(__doc__, rounds=None).parse_args()
    if not os.environ.get("MEETMIX_CORPORA"):
        sys.exit("Set MEETMIX_CORPORA to a folder of the public corpora: see docs/corpora.md.")
    with tempfile.TemporaryDirectory() as folder:
        (study := Path(folder, "mixtures.toml")).write_text(CORPORA + GRID)
        command = [sys.executable, "-m", "meetmix_assets", "run", "--study", str(study), "--until", "mixtures"]
        started = time.perf_counter()
        subprocess.run(command, env=os.environ | {"MEETMIX_HOME": folder}, stdout=sys.stderr, check=True)
        seconds = round(time.perf_counter() - started, 1)
    show({"seconds": seconds, "peak_gb": peak_gigabytes(resource.RUSAGE_CHILDREN)}, options)


if __name__ == "__main__":
    main()
