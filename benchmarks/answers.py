"""Time and memory of the statistics and the report, at the paper's size and at ten times its test meetings.

python -m benchmarks.answers
"""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measuring import hardware, in_fresh_process, peak_gigabytes
from benchmarks.paper_size import evidence_of, generated_tables
from meetmix_assets.reporting.page import write_report
from meetmix_assets.study import load_study


def measure(scale: int) -> dict[str, Any]:
    study = load_study("paper")
    tables = generated_tables(study, scale)
    started = time.perf_counter()
    evidence = evidence_of(study, tables)
    statistics_done = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        write_report(evidence, Path(folder) / "report.html")
    return {
        "systems": len(evidence.systems),
        "meetings": len(evidence.board.panel.meetings),
        "metrics": len(evidence.board.scores),
        "contrast_rows": len(evidence.contrasts),
        "statistics_seconds": round(statistics_done - started, 1),
        "seconds": round(time.perf_counter() - started, 1),
        "peak_gb": peak_gigabytes(),
    }


def main() -> None:
    paper, tenfold = (in_fresh_process(measure, scale) for scale in (1, 10))
    growth = round(tenfold["seconds"] / paper["seconds"], 1)
    print(json.dumps({"paper": paper, "tenfold": tenfold, "growth": growth, "hardware": hardware()}, indent=2))


if __name__ == "__main__":
    main()
