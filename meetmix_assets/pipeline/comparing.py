"""The study's current scores, gathered for the statistics."""

from dataclasses import replace

from meetmix_assets.analysis.questions import Comparison, comparisons_of
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.pipeline.scoring import resampling_groups
from meetmix_assets.pipeline.step import Job, partitions
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.store.outputs import Partition


def score_partitions(workspace: Workspace) -> list[Partition]:
    return [
        *partitions("metric_scores", list(workspace.systems)),
        *partitions("likelihood_scores", workspace.likelihood_systems),
        *partitions("judge_scores", workspace.judged_systems),
    ]


def scoreboard(job: Job) -> Scoreboard:
    outputs = {p: output for p in score_partitions(job.workspace) if (output := job.inputs.current(p))}
    groups, metrics = resampling_groups(job) if outputs else None, job.study.metrics
    frames = (output.read("meeting_scores") for output in outputs.values())
    return replace(
        Scoreboard.of(frames, groups, metrics.resamples, metrics.seed),
        test=metrics.significance_test,
        tokenizers={
            p.key: o.manifest.metadata["tokenizer"] for p, o in outputs.items() if p.asset == "likelihood_scores"
        },
    )


def example_tokens(job: Job) -> dict[str, int]:
    """What each adapter of the example scheme trains on, where its mixture is built."""
    return {
        key: output.manifest.metadata["tokens"]
        for key, system in job.workspace.systems.items()
        if system.mixture and not system.budget_tokens
        if (output := job.inputs.current(Partition("mixtures", system.mixture.key)))
    }


def comparisons(job: Job) -> list[Comparison]:
    return comparisons_of(recipes_of(job.workspace.systems.values()), example_tokens(job))
