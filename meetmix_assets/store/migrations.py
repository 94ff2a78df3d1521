"""What a study that was stored by an earlier release needs in order to open, and which of its outputs are wrong.

Nothing here rewrites the disk: folders are named after their fingerprints, and a read-only folder must open too.
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from meetmix_assets.store.files import read_derived_json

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
    "corpora.*.encoding": None,
    "corpora.*.language": None,
    "corpora.*.layout": None,
    "corpora.*.series": None,
    "corpora.*.test_share": 0.1,
    "corpora.*.dev_share": 0.1,
    "corpora.*.split_seed": 0,
}
# Scores were once stored with their intervals, so these shaped them. Intervals are now computed when they are read.
_INTERVAL_FIELDS = ("metrics.resamples", "metrics.resample_by", "metrics.seed", "test groups of ")

SUPERSEDED_TABLES = ("score_estimates",)
"""The tables of older outputs that are not shown. These intervals were too narrow, and ignored series."""
# Each manifest says how many of these faults had been fixed when it was built. A step's `rejects` looks for a fault
# only in the outputs that can have it.
FIXED_THINKING = 1
"""Thinking was left in the minutes if the server sent no start tag."""
FIXED_LANGUAGES_AND_LAYOUTS = 3
"""Every meeting counted as English, some files were misread, and minutes in another script were in no ROUGE mean."""
FIXED_STRUCTURE_AND_SCRIPTS = 4
"""The entailment judge ignored the structure of minutes, and ROUGE dropped or told apart some letters of a text."""
FIXES = 4

# A corpus that was stored without its languages is current only if it is all English.
LANGUAGE_COLUMNS = ("language", "minutes_language")
FILL_IN_LANGUAGES = """
UPDATE meetings SET language = 'en', minutes_language = 'en'
WHERE language IS NULL AND domain IN (SELECT partition FROM partitions WHERE asset = 'corpora' AND status = 'current')
"""

PILOT_SCALE = "share of the full budget"
"""The fingerprint field that pilots lack if their search is from before searches were confirmed at the full budget."""

DIGEST_NOT_STORED = "(as first stored)"
"""Stands in for a digest that an older output lacks. A change to that part rebuilds the output, which then has it."""

# Manifests from before `files` was added list no files. These are the tables that every such output has.
TABLES_OF_UNLISTED_OUTPUTS = {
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


def without_earlier_values(fields: dict[str, Any]) -> dict[str, Any]:
    def is_implied(field: str) -> bool:
        earlier = _VALUES_BEFORE_THEY_EXISTED.items()
        return any(fnmatchcase(field, pattern) and fields[field] == value for pattern, value in earlier)

    return {field: value for field, value in fields.items() if not is_implied(field)}


def unconfirmed_searches(partitions: Path) -> set[str]:
    """Return the schemes whose pilots an earlier release drew."""
    manifests = partitions.glob("pilot_mixtures/*_p1/*/manifest.json")
    stored = {file.parts[-3].partition("_")[0]: read_derived_json(file) for file in manifests}
    return {scheme for scheme, manifest in stored.items() if manifest and PILOT_SCALE not in manifest["fingerprint"]}


def had_other_fields(asset: str) -> bool:
    return asset.endswith("_scores")


def upgraded_fingerprint(asset: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the fingerprint that this release would give to a stored output."""
    if not had_other_fields(asset):
        return stored
    return {field: value for field, value in stored.items() if not field.startswith(_INTERVAL_FIELDS)}
