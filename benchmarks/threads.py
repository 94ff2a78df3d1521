"""Time a short generation alone and beside one busy process, for each way in which torch's threads can wait.

    python -m benchmarks.threads

SmolLM2-135M writes 20 tokens after a prompt of 60.
"""

import os
import statistics
import subprocess
import sys
import time

from benchmarks.measuring import in_fresh_process, options_parser, show

WAYS = {
    "OpenMP's default": {"GOMP_SPINCOUNT": "300000"},
    "no spinning": {"OMP_WAIT_POLICY": "PASSIVE"},
    "MeetMix's default": {},
}


def measure(rounds: int) -> dict[str, float]:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32).eval()
    ids = torch.arange(100, 160)[None]

    def seconds() -> float:
        started = time.perf_counter()
        model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=20, min_new_tokens=20, do_sample=False)
        return round(time.perf_counter() - started, 2)

    seconds()
    alone = statistics.median(seconds() for _ in range(rounds))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return {"alone": alone, "beside_a_busy_process": statistics.median(seconds() for _ in range(rounds))}
        finally:
            busy.kill()


def main() -> None:
    options, found = options_parser(__doc__).parse_args(), {}
    for way, variables in WAYS.items():
        for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
            os.environ.pop(name, None)
        os.environ.update(variables)
        found[way] = in_fresh_process(measure, options.rounds)
    show(found, options)


if __name__ == "__main__":
    main()
