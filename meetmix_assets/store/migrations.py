"""What a study that was stored by an earlier release needs in order to open.

Nothing here rewrites the disk: folders are named after their fingerprints, and a read-only folder must open too.
"""

from typing import Any

SUPERSEDED_TABLES = ("score_estimates",)
"""The tables of older outputs that are not shown. These intervals were too narrow, and ignored series."""

# Scores were once stored with their intervals, so these shaped them. Intervals are now computed when they are read.
_INTERVAL_FIELDS = ("metrics.resamples", "metrics.resample_by", "metrics.seed", "test groups of ")


def had_other_fields(asset: str) -> bool:
    return asset.endswith("_scores")


def upgraded_fingerprint(asset: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the fingerprint that this release would give to a stored output."""
    if not had_other_fields(asset):
        return stored
    return {field: value for field, value in stored.items() if not field.startswith(_INTERVAL_FIELDS)}
