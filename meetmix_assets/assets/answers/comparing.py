"""Gathers the study's current scores for the statistical analysis."""

from dataclasses import replace

from meetmix_assets.analysis.questions import Comparison, comparisons_of
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.assets.evidence_steps import EVIDENCE_STEPS
from meetmix_assets.assets.scoring import resampling_groups
from meetmix_assets.assets.step import Job, partitions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.store.outputs import Fingerprint, Partition
from meetmix_assets.study import Study
from meetmix_assets.study.metrics import BUILT_IN_METRICS, Metric


def score_partitions(workspace: Workspace) -> list[Partition]:
    scoring = [step for step in EVIDENCE_STEPS.values() if step.metrics(workspace.study)]
    return [partition for step in scoring for partition in partitions(step.asset, step.keys(workspace))]


def metrics_of(study: Study) -> dict[str, Metric]:
    """Return every metric that the study can have, by name, with the built-in metrics first."""
    metrics = dict(BUILT_IN_METRICS)
    for metric in (metric for step in EVIDENCE_STEPS.values() for metric in step.metrics(study)):
        if metrics.setdefault(metric.name, metric) is not metric:
            raise MeetMixError(f"metrics.custom.{metric.name}: MeetMix has a metric of that name. Choose another.")
    return metrics


def system_of(partition: Partition) -> str:
    step = EVIDENCE_STEPS.get(partition.asset)
    return step.system_of(partition.key) if step else partition.key


def direction_fields(study: Study) -> Fingerprint:
    """Return a fingerprint field for each lower-is-better metric. The direction changes conclusions, not scores."""
    return {f"{name} direction": "lower is better" for name, m in metrics_of(study).items() if m.lower_is_better}


def scoreboard(job: Job) -> Scoreboard:
    outputs = {p: output for p in score_partitions(job.workspace) if (output := job.inputs.current(p))}
    groups, metrics = resampling_groups(job) if outputs else None, job.study.metrics
    frames = (output.read("meeting_scores") for output in outputs.values())
    return replace(
        Scoreboard.of(frames, groups, metrics.resamples, metrics.seed),
        test=metrics.significance_test,
        metrics=metrics_of(job.study),
        tokenizers={
            p.key: o.manifest.metadata["tokenizer"] for p, o in outputs.items() if p.asset == "likelihood_scores"
        },
    )


def example_tokens(job: Job) -> dict[str, int]:
    """Return the training tokens of each adapter of the `example` scheme whose mixture is current."""
    return {
        key: output.manifest.metadata["tokens"]
        for key, system in job.workspace.systems.items()
        if system.mixture and not system.budget_tokens
        if (output := job.inputs.current(Partition("mixtures", system.mixture.key)))
    }


def comparisons(job: Job) -> list[Comparison]:
    return comparisons_of(recipes_of(job.workspace.systems.values()), example_tokens(job), job.study.baseline)
