"""Time publishing one more system's minutes into a DuckDB file of the paper's size, and of ten times that.

    python -m benchmarks.publishing

The partitions are generated: 9,714 meetings of 55M tokens, pruned line by line, and 50 systems' minutes and scores.
The larger file takes about 15 GB of disk and 3 GB of memory while it runs.
"""

import re
import statistics
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measuring import in_fresh_process, options_parser, peak_gigabytes, show
from meetmix_assets.core.bundled import BUNDLED
from meetmix_assets.store.folder import StudyFolder
from meetmix_assets.store.publishing import write_snapshot
from meetmix_assets.store.snapshots import publish_snapshot
from meetmix_assets.study.metrics import BUILT_IN_METRICS

MEETINGS, TEST_MEETINGS, SYSTEMS = 9714, 1168, 50
LINES, WORDS_IN_A_LINE, LINES_OF_MINUTES = 220, 20, 12


def generated_tables() -> dict[str, pl.DataFrame]:
    random = np.random.RandomState(0)
    sample = " ".join(file.read_text(encoding="utf-8") for file in sorted((BUNDLED / "data/sample").glob("*.jsonl")))
    words = np.array(re.findall(r"[a-z]+[,.]?(?= )", sample), dtype=object)
    pool = pl.Series([" ".join(line) for line in random.choice(words, (300_000, WORDS_IN_A_LINE))])

    def lines(meetings: int, each: int) -> pl.DataFrame:
        numbers = np.arange(meetings * each)
        text = pool.gather(random.randint(len(pool), size=len(numbers)))
        return pl.DataFrame({"meeting_id": pl.Series(numbers // each).cast(str), "line": numbers % each, "text": text})

    def joined(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        return rows.group_by("meeting_id").agg(pl.col("text").str.join("\n").alias(name))

    pruned, minutes = lines(MEETINGS, LINES), joined(lines(TEST_MEETINGS, LINES_OF_MINUTES), "text")
    scores = minutes.select("meeting_id").join(pl.DataFrame({"metric": list(BUILT_IN_METRICS)}), how="cross")
    return {
        "meetings": joined(pruned, "transcript"),
        "pruned_transcripts": joined(pruned, "transcript"),
        "pruned_lines": pruned,
        "predictions": minutes,
        "meeting_scores": scores.with_columns(score=pl.Series(random.random(len(scores)))),
    }


def measure(scale: int, rounds: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as root:
        folder, files = StudyFolder(Path(root)), defaultdict(list)
        for table, rows in generated_tables().items():
            rows.write_parquet(first := folder.root / f"{table}.parquet")
            for copy in range(scale * (SYSTEMS if table in ("predictions", "meeting_scores") else 1)):
                files[table].append(file := folder.root / f"{table}.{copy}.parquet")
                file.hardlink_to(first)

        def publish() -> float:
            started = time.perf_counter()
            publish_snapshot(folder, "", partial(write_snapshot, folder, {}, files, False))
            return round(time.perf_counter() - started, 1)

        held_back = [files["predictions"].pop() for _ in range(rounds)]
        whole, seconds = publish(), []
        for file in held_back:
            files["predictions"].append(file)
            seconds.append(publish())
        return {
            "file_gb": round(folder.database.stat().st_size / 1e9, 2),
            "seconds": {"median": statistics.median(seconds), "least": min(seconds), "most": max(seconds)},
            "whole_build_seconds": whole,
            "peak_gb": peak_gigabytes(),
        }


def main() -> None:
    options = options_parser(__doc__).parse_args()
    paper, tenfold = (in_fresh_process(measure, scale, options.rounds) for scale in (1, 10))
    growth = round(tenfold["seconds"]["median"] / paper["seconds"]["median"], 1)
    show({"paper": paper, "tenfold": tenfold, "growth": growth}, options)


if __name__ == "__main__":
    main()
