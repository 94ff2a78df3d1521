"""The scheme of grounded.toml: train on the meetings whose minutes keep closest to their transcripts."""

import re

import polars as pl

import meetmix_assets as mm


def coverage(transcript: str, summary: str) -> float:
    """Return the share of the minutes' words that occur in the transcript."""
    spoken, written = set(re.findall(r"\w+", transcript.lower())), re.findall(r"\w+", summary.lower())
    return sum(word in spoken for word in written) / max(1, len(written))


def select(pool: pl.DataFrame, budget: int, seed: int) -> list[tuple[str, str]]:
    """Draw as balanced does, but from the half of each domain with the higher coverage."""
    scored = pool.with_columns(coverage=pl.Series([coverage(*texts) for texts in pool["transcript", "summary"].rows()]))
    better_half = scored.filter(pl.col("coverage") >= pl.col("coverage").median().over("domain"))
    return mm.draw_balanced(better_half, budget, seed)
