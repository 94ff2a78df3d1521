"""How to read what an earlier release stored. `assets/upgrades.py` says which of those outputs are still right.

Nothing here rewrites the disk: folders are named after their fingerprints, and a read-only folder must open too.
"""

from collections.abc import Iterator
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow
import pyarrow.parquet

from meetmix_assets.core.hashing import path_digest
from meetmix_assets.store.files import read_derived_json
from meetmix_assets.store.tables import TABLES


class Release(IntEnum):
    """The numbers that manifests carry, each named after what it changed. Add one when stored outputs prove wrong."""

    FIRST = 0
    FILE_DIGESTS = 1
    THINKING_REMOVED = 2
    DROPPED_LINES_KEPT = 3
    LANGUAGES_AND_LAYOUTS = 4
    STRUCTURE_AND_SCRIPTS = 5
    TURNS = 6
    THINKING_COUNTED = 7
    FROZEN_AS_SERVED = 8


RELEASE = int(max(Release))

# A setting that is newer than a step stays out of its fingerprint while it has the value that was implied before.
_VALUES_BEFORE_THEY_EXISTED: dict[str, Any] = {
    "training.packing": False,
    "sample.screen_on_dev": False,
    "the judge's passage": 160,
    "the judge's threshold for one sentence": None,
    "the judge's thresholds for labels": None,
    "the judge's threshold for minutes": None,
    "corpora.*.max_train_meetings": None,
    "corpora.*.columns": {},
    "corpora.*.date_format": None,
    "corpora.*.encoding": None,
    "corpora.*.language": None,
    "corpora.*.layout": None,
    "corpora.*.series": None,
    "corpora.*.speaker_pattern": None,
    "corpora.*.test_share": 0.1,
    "corpora.*.dev_share": 0.1,
    "corpora.*.split_by": "hash",
    "corpora.*.split_seed": 0,
    "corpora.*.split_within_series": False,
}
# Scores were once stored with their intervals, so these shaped them. The intervals were too narrow, and are not shown.
_INTERVAL_FIELDS = ("metrics.resamples", "metrics.resample_by", "metrics.seed", "test groups of ")
SUPERSEDED_TABLES = ("score_estimates",)

_NEWER_TABLES = ("corpus_files", "turns")
# Every meeting once counted as English. A corpus that was stored then is current only if that is true of it.
_LANGUAGE_COLUMNS = {"meetings": ("language", "minutes_language"), "probe_results": ("language",)}
FILL_IN_LANGUAGES = """
UPDATE meetings SET language = 'en', minutes_language = 'en'
WHERE language IS NULL AND domain IN (SELECT partition FROM partitions WHERE asset = 'corpora' AND status = 'current')
"""

_MEETING_DETAILS = {"date": pl.Date(), "attributes": pl.String()}

SMALL_PILOTS = "default size of pilots"
"""The fingerprint field of a search that was finished without full runs, and has since been made again with them."""

# The first release's manifests list no files. These are the tables that every such output has.
_TABLES_OF_UNLISTED_OUTPUTS = {
    "corpora": ("meetings", "reference_minutes"),
    "audit": ("audit_findings", "window_room"),
    "pruned_transcripts": ("pruned_lines", "pruned_transcripts", "pruning_chunks"),
    "mixtures": ("mixture_items", "mixture_domains"),
    "adapters": ("training_runs", "training_epochs", "domain_losses"),
    "predictions": ("predictions",),
    "metric_scores": ("meeting_scores",),
    "reference_facts": ("reference_facts", "reference_fact_failures"),
    "judge_scores": ("meeting_scores", "fact_verdicts"),
    "pruner_probes": ("probes", "probe_results"),
    "judge_probes": ("probes", "probe_results"),
    "single_verdicts": ("single_verdicts",),
    "agreement": (
        "annotation_samples",
        "annotation_items",
        "annotation_labels",
        "agreement",
        "model_errors",
        "corrected_scores",
    ),
    "contrasts": ("contrasts",),
}


def upgraded_manifest(asset: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a manifest as this release names them."""
    if "release" in stored:
        return stored
    fields: dict[str, Any] = {"files": {}} | stored
    fixes, metadata = fields.pop("fixes", 0), fields["metadata"]
    if asset == "predictions":
        metadata = {"unanswered parts": metadata.get("empty parts", 0)} | metadata
    return fields | {
        "release": int(Release.FILE_DIGESTS + fixes if fields["files"] else Release.FIRST),
        "fingerprint": upgraded_fingerprint(asset, fields["fingerprint"]),
        "metadata": metadata,
    }


def had_other_fields(asset: str) -> bool:
    """Whether an output of this asset can lie in a folder that is not named after its upgraded fingerprint."""
    return asset.endswith("_scores")


def upgraded_fingerprint(asset: str, stored: dict[str, Any]) -> dict[str, Any]:
    if not had_other_fields(asset):
        return stored
    return {field: value for field, value in stored.items() if not field.startswith(_INTERVAL_FIELDS)}


def without_earlier_values(fields: dict[str, Any]) -> dict[str, Any]:
    def is_implied(field: str) -> bool:
        earlier = _VALUES_BEFORE_THEY_EXISTED.items()
        return any(fnmatchcase(field, pattern) and fields[field] == value for pattern, value in earlier)

    return {field: value for field, value in fields.items() if not is_implied(field)}


def is_newer_table(file: Path) -> bool:
    """Whether the file is absent because the output is older than its table."""
    return file.stem in _NEWER_TABLES and not file.exists()


def with_newer_columns(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    if table in _NEWER_TABLES:
        return pl.concat([TABLES[table].frame([]), rows], how="diagonal")
    if table == "meetings":
        rows = rows.with_columns(pl.lit(None, kind).alias(n) for n, kind in _MEETING_DETAILS.items() if n not in rows)
    return rows.with_columns(pl.lit("en").alias(name) for name in _LANGUAGE_COLUMNS.get(table, ()) if name not in rows)


def unreadable_tables(folder: Path, asset: str) -> Iterator[str]:
    """Yield a message for each missing, truncated or invalid Parquet file of an output that lists no files."""
    expected = {folder / f"{table}.parquet" for table in _TABLES_OF_UNLISTED_OUTPUTS.get(asset, ())}
    for file in sorted(expected | set(folder.glob("*.parquet"))):
        try:
            pyarrow.parquet.read_metadata(file)
        except (OSError, pyarrow.ArrowException):
            yield f"{file.name} cannot be read"


def earlier_pilot_budgets(partitions: Path) -> dict[str, int]:
    """Return the default size of the pilots of each search that was finished without full runs, by its key.

    It was always a quarter of the budget. The size is part of a pilot's key, so such a search keeps it.
    """
    budgets = {}
    for file in partitions.glob("searched_shares/*/*/manifest.json"):
        fields = (manifest := read_derived_json(file) or {}).get("fingerprint", {})
        if fields and (SMALL_PILOTS in fields or not any(name.startswith("calibrations/") for name in fields)):
            budgets[file.parts[-3]] = max(1, manifest["metadata"]["budget_tokens"] // 4)
    return budgets


def is_unchanged_earlier_snapshot(file: Path, record: dict[str, Any]) -> bool:
    """Earlier releases hashed a snapshot's whole file. One that a user wrote to is kept, and any other is removed."""
    return path_digest(file) == record.get("file")


def revisions_of(pin: dict[str, Any]) -> dict[str, str]:
    """Map each digest of a model folder's files to its revision. The first release's pins have only the revision."""
    return {pin["revision"]: pin["revision"], **pin.get("revisions", {})}


def models_without_a_pinned_style(last_check: Path) -> list[dict[str, Any]]:
    """Earlier releases pinned no API style, so their outputs count as made with the settings that they last saw."""
    return list((read_derived_json(last_check) or {}).get("settings", {}).get("models", {}).values())


def upgraded_dagster_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the run launcher that `meetmix ui` used to name in a study's dagster.yaml. Its class is gone."""
    if (settings.get("run_launcher") or {}).get("module") == "meetmix_assets.defs.terminating":
        return {key: value for key, value in settings.items() if key != "run_launcher"}
    return settings
