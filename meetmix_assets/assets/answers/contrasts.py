"""The `contrasts` asset: paired differences across the whole study, from all the scores that are current."""

from dataclasses import astuple

import polars as pl

from meetmix_assets.assets.answers.comparing import (
    comparisons,
    direction_fields,
    example_tokens,
    metrics_of,
    score_partitions,
    scoreboard,
)
from meetmix_assets.assets.estimates import sampling_fields
from meetmix_assets.assets.judge.judging import JUDGE_PROBES
from meetmix_assets.assets.step import (
    Built,
    Check,
    Job,
    finding,
    step,
    whole_study,
)
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.decision.contrasts import contrast_rows
from meetmix_assets.decision.goal import margins_of
from meetmix_assets.decision.stopping import looks_of
from meetmix_assets.store.outputs import Draft, Fingerprint, Partition


def _draws_on(workspace: Workspace) -> list[Partition]:
    return [*score_partitions(workspace), *([JUDGE_PROBES] if workspace.judged_systems else [])]


def _fingerprint(job: Job) -> Fingerprint:
    margins = margins_of(job.study.decision, metrics_of(job.study))
    return {
        "metrics.significance_test": job.study.metrics.significance_test,
        **direction_fields(job.study),
        **{f"margin of {metric}": margin for metric, margin in margins.items()},
        **({"baseline": job.study.baseline} if job.study.baseline else {}),
        "systems": digest(list(map(astuple, job.workspace.systems.values()))),
        **({"automatic seeds": digest(looks)} if (looks := looks_of(job.study)) else {}),
        "example mixtures": digest(example_tokens(job)),
        **sampling_fields(job),
        **job.draws_on(_draws_on(job.workspace)),
    }


@step(
    version=2,
    keys=whole_study,
    is_partitioned=False,
    draws_on=_draws_on,
    fingerprint=_fingerprint,
    checks={
        "every_system_scored": Check("No planned score is missing or outdated."),
        "enough_test_meetings": Check(
            "Every domain has enough test meetings for a gap to be able to reach significance."
        ),
    },
)
def contrasts(job: Job, draft: Draft) -> Built:
    """Compares the systems that have been scored so far. A row of `contrasts` is one paired difference between two
    systems, or two recipes pooled over their seeds, on one metric and domain.
    """
    rows = draft.write("contrasts", contrast_rows(scoreboard(job), comparisons(job)))
    lacking = [str(partition) for partition in score_partitions(job.workspace) if not job.inputs.current(partition)]
    shown = rows.filter("headline", metric="rougeLsum")
    macro = shown.filter(domain="macro")["question", "arm_a", "arm_b", "seeds", "difference", "p_value", "verdict"]
    too_few = shown.filter(pl.col("p_value").is_null(), limited_by="meetings")
    return Built(
        findings={
            "every_system_scored": finding(
                lacking,
                "Every planned score is current.",
                "{n} planned scores are missing or outdated, and are left out: {which}.",
            ),
            "enough_test_meetings": finding(
                too_few["domain"].unique(maintain_order=True).to_list(),
                "Every domain has enough test meetings for a verdict.",
                "There are too few test meetings for any gap to be significant in: {which}.",
            ),
        },
        metadata={"rows": len(rows), **({"macro ROUGE-Lsum": macro.to_dicts()} if len(macro) else {})},
    )
