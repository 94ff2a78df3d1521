"""Gathers the study's current scores, with what is known against them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from meetmix_assets.assets.answers.costs import costs_of
from meetmix_assets.assets.estimates import Sampling, score_estimates
from meetmix_assets.assets.evidence_steps import EVIDENCE_STEPS
from meetmix_assets.assets.step import Job, partitions
from meetmix_assets.assets.validation.probing import judge_cautions
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.decision.goal import margins_of
from meetmix_assets.decision.questions import Comparison, comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.scoreboard import MissingScores, Scoreboard
from meetmix_assets.decision.stopping import looks_of
from meetmix_assets.store.outputs import Partition
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study import Study
from meetmix_assets.study.ablations import ablations_of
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


def scoreboard(job: Job) -> Scoreboard:
    outputs = {p: output for p in score_partitions(job.workspace) if (output := job.inputs.current(p))}
    sampling = Sampling.for_verdicts(job) if outputs else Sampling.of(job.workspace, job.inputs.current)
    unreliable, cautions = judge_cautions(job.workspace, job.inputs)
    metrics = metrics_of(job.study)
    return replace(
        Scoreboard.of(
            (output.read("meeting_scores") for output in outputs.values()), dict(sampling.series), sampling.unlabelled
        ),
        seen_series=dict(sampling.seen_series),
        draws=sampling.draws,
        test=job.study.metrics.significance_test,
        tokenizers={
            p.key: o.manifest.metadata["tokenizer"] for p, o in outputs.items() if p.asset == "likelihood_scores"
        },
        metrics=metrics,
        margins=margins_of(job.study.decision, metrics),
        unreliable=unreliable,
        judge_cautions=cautions,
        lacking=list(lacking_scores(job)),
        looks=looks_of(job.study),
        costs=costs_of(job),
    )


def estimates(job: Job, wanted: Iterable[Partition]) -> pl.DataFrame:
    """Return the rows of `score_estimates` for those of these partitions that are current."""
    outputs = {partition: output for partition in wanted if (output := job.inputs.current(partition))}
    found = [TABLES["score_estimates"].frame([])]
    if outputs:
        sampling = Sampling.for_verdicts(job)
        found += [score_estimates(partition.asset, output, sampling) for partition, output in outputs.items()]
    return pl.concat(found).drop("asset")


def lacking_scores(job: Job) -> Iterator[MissingScores]:
    def is_outdated(partition: Partition) -> bool:
        return not job.inputs.current(partition) and job.workspace.outputs.last_used(partition) is not None

    for partition in score_partitions(job.workspace):
        if job.inputs.current(partition):
            continue
        system = system_of(partition)
        names = [metric.name for metric in EVIDENCE_STEPS[partition.asset].metrics(job.study)]
        # A step with a partition for each metric and system has keys of the form `<metric>.<system>`.
        metrics = tuple(name for name in names if partition.key in (system, f"{name}.{system}"))
        if job.workspace.systems[system].mixture and is_outdated(Partition("adapters", system)):
            yield MissingScores(
                system, metrics, "adapter outdated", job.inputs.first_change(Partition("adapters", system))
            )
        elif is_outdated(partition):
            yield MissingScores(system, metrics, "outdated", job.inputs.first_change(partition))
        else:
            yield MissingScores(system, metrics, "missing")


def example_tokens(job: Job) -> dict[str, int]:
    """Return the training tokens of each adapter of the `example` scheme whose mixture is current."""
    return {
        key: output.manifest.metadata["tokens"]
        for key, system in job.workspace.systems.items()
        if system.mixture and not system.budget_tokens
        if (output := job.inputs.current(Partition("mixtures", system.mixture.key)))
    }


def comparisons(job: Job) -> list[Comparison]:
    recipes = recipes_of(job.workspace.systems.values())
    return comparisons_of(recipes, example_tokens(job), job.study.baseline, ablations_of(job.study))
