"""The assets. Each is a few lines around the step of the same name."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import dagster as dg
from pydantic import Field

from meetmix_assets.defs.instance import PUBLISH_LATER_TAG
from meetmix_assets.defs.metadata import metadata_of
from meetmix_assets.defs.partitions import dependencies_of, partitions_of
from meetmix_assets.errors import MeetMixError
from meetmix_assets.executors.choice import execute
from meetmix_assets.pipeline.selection import upstream_closure
from meetmix_assets.pipeline.step import Step
from meetmix_assets.pipeline.steps import STEPS
from meetmix_assets.pipeline.worker import materialize
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import ForwardTo, log
from meetmix_assets.store.outputs import Finding, Partition
from meetmix_assets.study.grid import WHOLE_STUDY


@dataclass(frozen=True)
class Card:
    group: str
    kinds: set[str]
    description: str


_CARDS = {
    "corpora": Card(
        "data",
        {"python", "duckdb"},
        "A partition is a domain. A row of `meetings` is one meeting, and a row of `reference_minutes` is one of "
        "its references.",
    ),
    "audit": Card(
        "data",
        {"python", "duckdb"},
        "Checks on all the domains' meetings together. A row of `audit_findings` is one flaw, with its files.",
    ),
    "pruned_transcripts": Card(
        "data",
        {"python", "duckdb"},
        "A partition is a domain's train and dev transcripts without their filler; test transcripts are never "
        "pruned. A row of `pruned_lines` is the decision on one line.",
    ),
    "mixtures": Card(
        "training",
        {"python", "duckdb"},
        "A partition is a scheme, budget, condition and seed. A row of `mixture_items` is one draw of a meeting.",
    ),
    "adapters": Card(
        "training",
        {"pytorch", "huggingface", "duckdb"},
        "A partition is a model trained on a mixture with QLoRA, kept at its best epoch. A row of "
        "`training_epochs` is one epoch's losses. Retraining an outdated adapter needs `rebuild: true`.",
    ),
    "predictions": Card(
        "evaluation",
        {"pytorch", "huggingface", "duckdb"},
        "A partition is a system: an adapter, a zero-shot model or an external file. A row of `predictions` is its "
        "minutes of one test meeting.",
    ),
    "metric_scores": Card(
        "evaluation",
        {"pytorch", "duckdb"},
        "A partition is a system's ROUGE and BERTScore. A row of `meeting_scores` is one metric on one meeting, "
        "and a row of `scores` is a mean over a domain, with its interval.",
    ),
    "likelihood_scores": Card(
        "evaluation",
        {"pytorch", "huggingface", "duckdb"},
        "A partition is an adapter or a zero-shot model. A row of `meeting_scores` is the mean log-probability that it "
        "gives the tokens of one test meeting's reference.",
    ),
    "reference_facts": Card(
        "judge",
        {"pytorch", "huggingface", "duckdb"},
        "A partition is a domain. A row of `reference_facts` is one atomic fact of a test meeting's reference.",
    ),
    "judge_scores": Card(
        "judge",
        {"pytorch", "huggingface", "duckdb"},
        "A partition is a system's completeness, faithfulness and conciseness. A row of `fact_verdicts` is the "
        "verdict on one fact; the scores join those of `metric_scores` in `meeting_scores` and `scores`.",
    ),
    "pruner_probes": Card(
        "validation",
        {"pytorch", "duckdb"},
        "The pruner on lines whose fate is known. A row of `probes` is one line, and `probe_results` has the accuracy.",
    ),
    "judge_probes": Card(
        "validation",
        {"pytorch", "duckdb"},
        "The judge on facts whose verdicts are known. A row of `probes` is one fact. A judge near chance has its "
        "scores marked unreliable.",
    ),
    "single_verdicts": Card(
        "validation",
        {"pytorch", "duckdb"},
        "A partition is a sample that was exported for annotators. A row is the judge's verdict on one fact alone.",
    ),
    "agreement": Card(
        "validation",
        {"numpy", "duckdb"},
        "Over the labels that `meetmix annotate import` stored. A row of `agreement` is Cohen's kappa for two raters, "
        "and one of `corrected_scores` is a judge score corrected for the measured error.",
    ),
    "contrasts": Card(
        "answers",
        {"numpy", "duckdb"},
        "Over whatever is scored. A row of `contrasts` is one paired difference between two systems, or two recipes "
        "pooled over their seeds, on one metric and domain.",
    ),
    "report": Card(
        "answers",
        {"matplotlib", "html"},
        "Over whatever is built: one HTML page that answers each question, with its tables and figures as files.",
    ),
}


# Dagster wants a result for every check, also from an output that an earlier release built.
_NOT_CHECKED = Finding(True, "Not checked: this output is older than the check.")


class StepConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Train an outdated adapter again. The old one is kept.")


def build_assets(workspace: Workspace) -> dict[str, dg.AssetsDefinition]:
    """An asset with no partitions in this study is left out."""
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # Checks with partitions.
        return {name: _asset(workspace, step) for name, step in STEPS.items() if step.keys(workspace)}


def build_assets_for(workspace: Workspace, partition: Partition) -> dict[str, dg.AssetsDefinition]:
    """With only that partition and its upstreams, so that launching it costs the same in a grid of any size."""
    if not STEPS[partition.asset].is_partitioned:
        return build_assets(workspace)
    needed = sorted(upstream_closure(workspace, [partition]))
    keys = {name: [own.key for own in needed if own.asset == name] for name in STEPS}
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return {name: _asset(workspace, STEPS[name], own) for name, own in keys.items() if own}


def _asset(workspace: Workspace, step: Step, keys: Sequence[str] | None = None) -> dg.AssetsDefinition:
    card, partitions = _CARDS[step.asset], partitions_of(workspace, step, keys)

    @dg.asset(
        name=step.asset,
        description=card.description,
        group_name=card.group,
        kinds=card.kinds,
        partitions_def=partitions,
        deps=dependencies_of(workspace, step, keys),
        required_resource_keys={"study"},
        check_specs=[
            dg.AssetCheckSpec(name, asset=step.asset, description=description, partitions_def=partitions)
            for name, description in step.checks.items()
        ],
    )
    def asset(context: dg.AssetExecutionContext, config: StepConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
        with _reporting_to(context):
            partition = Partition(step.asset, context.partition_key if partitions else WHOLE_STUDY)
            # Re-executing a run in the UI copies its tags, but has no launcher.
            publish = PUBLISH_LATER_TAG not in context.run.tags or context.run.parent_run_id is not None
            study = context.resources.study
            outcome = materialize(study, partition, config.rebuild, partial(execute, context), publish)
        return dg.MaterializeResult(
            metadata=metadata_of(workspace, partition.key, outcome),
            data_version=dg.DataVersion(outcome.output.folder.name),
            check_results=[
                dg.AssetCheckResult(
                    check_name=name,
                    passed=finding.passed,
                    description=finding.message,
                    severity=dg.AssetCheckSeverity.WARN,
                )
                for name in step.checks
                for finding in [outcome.output.manifest.findings.get(name, _NOT_CHECKED)]
            ],
        )

    return asset


@contextmanager
def _reporting_to(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Sends a step's progress to the run's log, and a user's mistake to the run's failure message."""
    handler = ForwardTo(context.log)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    except MeetMixError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
    finally:
        log.removeHandler(handler)
