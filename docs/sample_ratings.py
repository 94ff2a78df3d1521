"""Write the tables of own-idea.md: the demo's model-written meetings, with a planted column of ratings.

python docs/sample_ratings.py rated
"""

import sys
from pathlib import Path

import polars as pl

from meetmix_assets.core.bundled import BUNDLED

DOMAINS = ("council", "design")
HASTY_WORDS = 4


def main(folder: Path) -> None:
    """Every second training meeting has its minutes cut short, and a low rating."""
    folder.mkdir(parents=True)
    is_hasty = (pl.col("split") == "train") & (pl.int_range(pl.len()) % 2 == 1)
    cut_short = pl.col("summary").str.split(" ").list.head(HASTY_WORDS).list.join(" ")
    for domain in DOMAINS:
        pl.read_ndjson(BUNDLED / f"data/sample/demo/{domain}.jsonl").select(
            "id",
            "split",
            quality=pl.when(is_hasty).then(1).otherwise(5),
            minutes=pl.when(is_hasty).then(cut_short).otherwise("summary"),
            transcript="source",
        ).write_csv(folder / f"{domain}.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
