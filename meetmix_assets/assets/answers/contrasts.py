"""The `contrasts` asset: paired differences across the whole study, from all the scores that are current."""

from dataclasses import astuple

from meetmix_assets.analysis.contrasts import TOO_FEW, contrast_rows
from meetmix_assets.assets.answers.comparing import (
    comparisons,
    direction_fields,
    example_tokens,
    score_partitions,
    scoreboard,
)
from meetmix_assets.assets.scoring import interval_fields, significance_fields
from meetmix_assets.assets.step import Built, Job, Step, finding, partitions, whole_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition


def _upstream(workspace: Workspace, _key: str) -> list[Partition]:
    return partitions("corpora", workspace.study.domains if workspace.study.metrics.resample_by == "group" else [])


def _fingerprint(job: Job) -> Fingerprint:
    return {
        **significance_fields(job),
        **direction_fields(job.study),
        **({"baseline": job.study.baseline} if job.study.baseline else {}),
        # Contrasts that were stored before the question `models` existed lack its rows.
        **({"questions": "with models"} if len({s.model for s in job.workspace.systems.values()}) > 1 else {}),
        "systems": digest(list(map(astuple, job.workspace.systems.values()))),
        "example mixtures": digest(example_tokens(job)),
        **interval_fields(job),
        **job.draws_on(score_partitions(job.workspace)),
    }


def _build(job: Job, draft: Draft) -> Built:
    rows = draft.write("contrasts", contrast_rows(scoreboard(job), comparisons(job)))
    lacking = [str(partition) for partition in score_partitions(job.workspace) if not job.inputs.current(partition)]
    shown = rows.filter("headline", metric="rougeLsum")
    macro = shown.filter(domain="macro")["question", "arm_a", "arm_b", "seeds", "difference", "p_value", "verdict"]
    return Built(
        findings={
            "every_system_scored": finding(
                lacking,
                "Every planned score is current.",
                "{n} planned scores are missing or outdated, and are left out: {which}.",
            ),
            "enough_test_meetings": finding(
                shown.filter(verdict=TOO_FEW)["domain"].unique(maintain_order=True).to_list(),
                "Every domain has enough test meetings for a verdict.",
                "There are too few test meetings for any gap to be significant in: {which}.",
            ),
        },
        metadata={"rows": len(rows), **({"macro ROUGE-Lsum": macro.to_dicts()} if len(macro) else {})},
    )


STEP = Step(
    asset="contrasts",
    description=(
        "Compares the systems that have been scored so far. A row of `contrasts` is one paired difference between "
        "two systems, or two recipes pooled over their seeds, on one metric and domain."
    ),
    group="answers",
    kinds=("duckdb", "numpy"),
    version=1,
    keys=whole_study,
    is_partitioned=False,
    upstream=_upstream,
    draws_on=score_partitions,
    fingerprint=_fingerprint,
    build=_build,
    checks={
        "every_system_scored": "No planned score is missing or outdated.",
        "enough_test_meetings": "Every domain has enough test meetings for a gap to be able to reach significance.",
    },
)
