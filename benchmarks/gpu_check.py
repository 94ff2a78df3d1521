"""Run the model tests and the benchmarks on this machine's GPU, in ten minutes at most and with no network.

    python -m benchmarks.gpu_check                            # or: make gpu-check
    python -m benchmarks.gpu_check --device cpu --shape tiny  # the same steps, to try this script without a GPU

The models have random weights. A part that runs out of its time is stopped and reported, and the next one still runs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

_TESTS = [
    "meetmix_assets_tests/training",
    "meetmix_assets_tests/llm/test_attention.py",
    "meetmix_assets_tests/llm/test_model_families.py",
    "meetmix_assets_tests/llm/test_transformers_engine.py",
]
# Each part may go on until this second, so the time that one part saves goes to the next.
_DEADLINES = {"tests": 130, "training and generation": 270, "training beside TRL": 590}


def run_part(arguments: list[str], seconds: float, environment: dict[str, str]) -> dict[str, Any]:
    started = time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, "-m", *arguments], env=environment, stdout=subprocess.PIPE, text=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return {"result": "ran out of time", "seconds": round(seconds)}
    print(done.stdout, file=sys.stderr)
    found = {"result": "failed" if done.returncode else "passed", "seconds": round(time.monotonic() - started)}
    has_figures = not done.returncode and done.stdout.startswith("{")
    return found | ({"figures": json.loads(done.stdout)} if has_figures else {"end": done.stdout.splitlines()[-10:]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    parser.add_argument("--shape", default="mistral-7b")
    options, started = parser.parse_args(), time.monotonic()
    has_gpu = [sys.executable, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    if options.device == "cuda" and subprocess.call(has_gpu):
        parser.error("torch does not see a GPU")
    shape = ["--shape", options.shape]
    parts = {
        "tests": ["pytest", "-q", "--tb=short", *_TESTS],
        "training and generation": ["benchmarks.training_core", *shape, "--steps", "1"],
        "training beside TRL": ["benchmarks.training", *shape, "--device", options.device, "--rounds", "1", "--json"],
    }
    with tempfile.TemporaryDirectory() as scratch:  # A part that is stopped cannot remove its model of 14 GB.
        environment = os.environ | {"HF_HUB_OFFLINE": "1", "MEETMIX_TESTS_OFFLINE": "1", "TMPDIR": scratch}
        environment |= {"CUDA_VISIBLE_DEVICES": ""} if options.device == "cpu" else {}
        results = {
            name: run_part(arguments, started + _DEADLINES[name] - time.monotonic(), environment)
            for name, arguments in parts.items()
        }
    print(json.dumps(results, indent=2))
    sys.exit(any(part["result"] != "passed" for part in results.values()))


if __name__ == "__main__":
    main()
