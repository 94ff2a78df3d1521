"""Compares the annotators' labels with the pruner's and the judge's decisions, for every sample."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from meetmix_assets.assets.data.pruned_transcripts import pruned_transcripts
from meetmix_assets.assets.estimates import Sampling, sampling_fields
from meetmix_assets.assets.judge.judge_scores import judge_scores
from meetmix_assets.assets.step import Built, Check, Job, finding, partitions, step
from meetmix_assets.assets.validation.samples import current_source, stored_samples
from meetmix_assets.assets.validation.single_verdicts import single_verdicts
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import path_digest
from meetmix_assets.decision.correction import corrected_rows
from meetmix_assets.evaluation.validation.agreement import (
    ALL_DOMAINS,
    BATCHED,
    PRUNER,
    SINGLE,
    Labels,
    agreement_rows,
    error_rows,
    overruled_deletions,
)
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition, Row
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import JUDGED_METRICS

AGREEMENT = Partition("agreement", WHOLE_STUDY)

_TABLES = (
    "annotation_samples",
    "annotation_items",
    "annotation_labels",
    "agreement",
    "model_errors",
    "corrected_scores",
)


def _draws_on(workspace: Workspace) -> list[Partition]:
    sources = (pruned_transcripts, judge_scores, single_verdicts)
    return [partition for source in sources for partition in partitions(source.asset, source.keys(workspace))]


def _fingerprint(job: Job) -> Fingerprint:
    files = {sample: job.workspace.annotations.labels_file(sample) for sample in job.workspace.annotations.samples()}
    return {
        **{f"labels of {sample}": path_digest(file) if file.exists() else None for sample, file in files.items()},
        **sampling_fields(job),
        **job.draws_on(_draws_on(job.workspace)),
    }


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
    is_planned = sample in single_verdicts.keys(job.workspace)
    output = job.inputs.current(Partition("single_verdicts", sample)) if is_planned else None
    return dict(output.read("single_verdicts")["item_id", "verdict"].drop_nulls().rows()) if output else {}


@step(
    version=2,
    keys=lambda workspace: [WHOLE_STUDY] if workspace.annotations.samples() else [],
    is_partitioned=False,
    draws_on=_draws_on,
    fingerprint=_fingerprint,
    checks={
        "deletions_upheld": Check(
            "The annotators did not overrule most of the pruner's deletions in any domain.", "error"
        ),
        "samples_current": Check(
            "The pruning and the judge's verdicts have not changed since the annotators' samples were drawn."
        ),
    },
)
def agreement(job: Job, draft: Draft) -> Built:
    """Compares the pruner and the judge with the labels that `meetmix annotate import` stored. A row of `agreement` is
    Cohen's kappa for two raters, and a row of `corrected_scores` is a judge's score corrected for its measured
    errors."""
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
