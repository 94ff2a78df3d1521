"""Compares the annotators' labels with the pruner's and the judge's decisions, for every sample."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from meetmix_assets.assets.data import pruned_transcripts
from meetmix_assets.assets.estimates import Sampling, sampling_fields
from meetmix_assets.assets.judge import judge_scores
from meetmix_assets.assets.step import Built, Job, Step, finding, partitions
from meetmix_assets.assets.validation import single_verdicts
from meetmix_assets.assets.validation.samples import current_source, stored_samples
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS
from meetmix_assets.validation.agreement import (
    ALL_DOMAINS,
    BATCHED,
    PRUNER,
    SINGLE,
    Labels,
    agreement_rows,
    error_rows,
    overruled_deletions,
)
from meetmix_assets.validation.correction import corrected_rows
from meetmix_assets.validation.sampling import Sample

AGREEMENT = Partition("agreement", WHOLE_STUDY)

_TABLES = (
    "annotation_samples",
    "annotation_items",
    "annotation_labels",
    "agreement",
    "model_errors",
    "corrected_scores",
)

Row = dict[str, Any]


def _draws_on(workspace: Workspace) -> list[Partition]:
    steps = (pruned_transcripts.STEP, judge_scores.STEP, single_verdicts.STEP)
    return [partition for step in steps for partition in partitions(step.asset, step.keys(workspace))]


def _fingerprint(job: Job) -> Fingerprint:
    files = {sample: job.workspace.annotations.labels_file(sample) for sample in job.workspace.annotations.samples()}
    return {
        **{f"labels of {sample}": path_digest(file) if file.exists() else None for sample, file in files.items()},
        **sampling_fields(job),
        **job.draws_on(_draws_on(job.workspace)),
    }


def _build(job: Job, draft: Draft) -> Built:
    rows = defaultdict(list)
    for name, sample in stored_samples(job.workspace).items():
        for table, row in _rows_of(job, name, sample):
            rows[table].append({"sample": name, "status": "current", **row})
    tables = {table: draft.write(table, rows[table]) for table in _TABLES}
    samples = tables["annotation_samples"]
    pooled = tables["agreement"].filter(pl.col("n") > 0, domain=ALL_DOMAINS)["task", "rater_a", "rater_b", "n", "kappa"]
    return Built(
        findings={
            "deletions_upheld": finding(
                overruled_deletions(tables["model_errors"], samples),
                "In no domain did the annotators overrule most deletions.",
                "The annotators overruled most of the pruner's deletions in {which}. Consider prune = false there.",
            ),
            "samples_current": finding(
                samples.filter(~pl.col("source_is_current"))["sample"].to_list(),
                "Every sample is of the study's current decisions.",
                "{which} was drawn from decisions that have changed since. Its labels are kept, and describe the "
                "earlier ones.",
            ),
        },
        metadata={"labels": len(tables["annotation_labels"]), **({"kappa": pooled.to_dicts()} if len(pooled) else {})},
    )


def _rows_of(job: Job, name: str, sample: Sample) -> Iterator[tuple[str, Row]]:
    items, stored = sample.by_id, job.workspace.annotations.labels(name)
    people = {
        person: {i: entry["label"] for i, entry in labels.items() if entry["label"] is not None}
        for person, labels in stored.items()
    }
    models: dict[str, Labels] = {
        PRUNER if sample.kind == "pruning" else BATCHED: {i: item.model_label for i, item in items.items()}
    }
    if single := _single_verdicts(job, name):
        models[SINGLE] = single
    is_current = sample.source == current_source(job, sample.system)

    about = {"kind": sample.kind, "system": sample.system, "seed": sample.seed, "items": len(items)}
    yield "annotation_samples", about | {"annotators": len(people), "source_is_current": is_current}
    for item_id, item in items.items():
        yield "annotation_items", vars(item) | {"item_id": item_id, "single_verdict": single.get(item_id)}
    for person, labels in stored.items():
        yield from (("annotation_labels", {"annotator": person, "item_id": i, **entry}) for i, entry in labels.items())
    yield from (("agreement", row) for row in agreement_rows(items, people, models))
    yield from (("model_errors", row) for row in error_rows(items, people, models))
    if sample.system and is_current:  # The error rate of outdated verdicts cannot correct the current scores.
        judged = job.input("judge_scores", sample.system).read("meeting_scores")
        series = dict(Sampling.for_verdicts(job).series)
        for metric in JUDGED_METRICS:
            scores = {
                (d, m): score for d, m, score in judged.filter(metric=metric)["domain", "meeting_id", "score"].rows()
            }
            facts = {item_id: item for item_id, item in items.items() if item.task == metric}
            for row in corrected_rows(facts, people, scores, job.study.metrics.seed, series):
                yield "corrected_scores", {"system": sample.system, "metric": metric, **row}


def _single_verdicts(job: Job, sample: str) -> Labels:
    is_planned = sample in single_verdicts.STEP.keys(job.workspace)
    output = job.inputs.current(Partition("single_verdicts", sample)) if is_planned else None
    return dict(output.read("single_verdicts")["item_id", "verdict"].drop_nulls().rows()) if output else {}


STEP = Step(
    asset="agreement",
    description=(
        "Uses the labels that `meetmix annotate import` stored. A row of `agreement` is Cohen's kappa for two "
        "raters, and a row of `corrected_scores` is a judge score corrected for the measured error."
    ),
    group="validation",
    kinds=("duckdb", "numpy"),
    version=1,
    keys=lambda workspace: [WHOLE_STUDY] if workspace.annotations.samples() else [],
    is_partitioned=False,
    upstream=lambda _workspace, _key: [],
    draws_on=_draws_on,
    fingerprint=_fingerprint,
    build=_build,
    severities={"deletions_upheld": "error"},
    checks={
        "deletions_upheld": "The annotators did not overrule most of the pruner's deletions in any domain.",
        "samples_current": "Every sample was drawn from the decisions that the study now has.",
    },
)
