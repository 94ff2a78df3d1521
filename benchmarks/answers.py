"""Time and memory of the statistics and the report, at the paper's size and at ten times its test meetings.

python -m benchmarks.answers
"""

import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measuring import in_fresh_process, options_parser, peak_gigabytes, show
from benchmarks.paper_size import evidence_of, generated_tables
from meetmix_assets.report.page import write_report
from meetmix_assets.study import load_study


def measure(scale: int) -> dict[str, Any]:
    study = load_study("paper")
    tables = generated_tables(study, scale)
    started = time.perf_counter()
    evidence = evidence_of(study, tables)
    statistics_done = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        write_report(evidence, evidence, page := Path(folder) / "report.html")
        page_mb = round(page.stat().st_size / 1e6, 1)
    return {
        "systems": len(evidence.systems),
        "meetings": len(evidence.board.panel.meetings),
        "metrics": len(evidence.board.scores),
        "contrast_rows": len(evidence.contrasts),
        "statistics_seconds": round(statistics_done - started, 1),
        "seconds": round(time.perf_counter() - started, 1),
        "page_mb": page_mb,
        "peak_gb": peak_gigabytes(),
    }


def main() -> None:
    options = options_parser(__doc__, rounds=None).parse_args()
    paper, tenfold = (in_fresh_process(measure, scale) for scale in (1, 10))
    growth = round(tenfold["seconds"] / paper["seconds"], 1)
    show({"paper": paper, "tenfold": tenfold, "growth": growth}, options)


if __name__ == "__main__":
    main()
