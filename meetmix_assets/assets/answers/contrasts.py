"""The `contrasts` asset: paired differences and the decision, from all the scores that are current."""

import json
from collections.abc import Iterator
from dataclasses import astuple

import polars as pl
from pydantic import TypeAdapter

from meetmix_assets.assets.answers.comparing import (
    comparisons,
    example_tokens,
    lacking_scores,
    metrics_of,
    score_partitions,
    scoreboard,
)
from meetmix_assets.assets.answers.costs import costs_of
from meetmix_assets.assets.estimates import sampling_fields
from meetmix_assets.assets.judge.judging import JUDGE_PROBES
from meetmix_assets.assets.step import Built, Check, Job, finding, settings_of, step, whole_study
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.hashing import digest
from meetmix_assets.decision.analysis import Analysis, analyse_study
from meetmix_assets.decision.contrasts import Row, contrast_rows
from meetmix_assets.decision.result import Decision
from meetmix_assets.decision.stopping import looks_of
from meetmix_assets.store.files import read_json, write_json
from meetmix_assets.store.outputs import Draft, Fingerprint, Output, Partition
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study import Study
from meetmix_assets.study.ablations import ablations_of

_ANALYSIS = "analysis.json"


def _draws_on(workspace: Workspace) -> list[Partition]:
    return [*score_partitions(workspace), *([JUDGE_PROBES] if workspace.judged_systems else [])]


def settings_behind_the_answer(study: Study) -> Fingerprint:
    """Return a fingerprint field for each setting, so that an outdated answer names the one that changed."""
    fields = settings_of("decision", study.decision) | settings_of("prices", study.prices)
    fields |= {"baseline": study.baseline, "metrics.significance_test": study.metrics.significance_test}
    for number, grid in enumerate(study.grid, 1):
        fields |= settings_of(f"grid[{number}]", grid, leave_out=("questions", "domains"))
        for name in grid.models:
            fields |= {f"models.{name}.{key}": getattr(study.models[name], key) for key in ("price_in", "price_out")}
    for name, external in study.external.items():
        fields |= settings_of(f"external.{name}", external, leave_out=("path", "columns", "encoding"))
    for name, custom in study.metrics.custom.items():
        fields |= settings_of(f"metrics.custom.{name}", custom, ("function", "prompt", "needs_reference", "files"))
    for full, reduced, left_out in ablations_of(study):
        fields[f"what schemes.{reduced} leaves out of {full}"] = list(left_out)
    if looks_of(study):
        fields["stopping.max_seeds"] = study.stopping.max_seeds
    return {field: value for field, value in fields.items() if value not in (None, [], {})}


def _fingerprint(job: Job) -> Fingerprint:
    # A reason names the first fields that differ, so the digests of what follows from the settings come last.
    return {
        **settings_behind_the_answer(job.study),
        **sampling_fields(job),
        **job.draws_on(_draws_on(job.workspace)),
        "the systems": digest([list(map(astuple, job.workspace.systems.values())), looks_of(job.study)]),
        "the metrics": digest(list(map(astuple, metrics_of(job.study).values()))),
        "the example mixtures": digest(example_tokens(job)),
        "the missing scores": digest([(m.system, m.metrics, m.why) for m in lacking_scores(job)]),
        "the costs": digest({system: astuple(cost) for system, cost in costs_of(job).items()}),
    }


def stored_analysis(output: Output) -> Analysis:
    return TypeAdapter(Analysis).validate_python(read_json(output.folder / _ANALYSIS))


def _decision_row(decision: Decision) -> Row:
    return vars(decision) | {
        "leader": decision.leader and decision.leader.name,
        "cheapest": decision.cheapest and decision.cheapest.name,
        "against_baseline": decision.on_baseline,
        "metric": decision.metric,
        "lower_is_better": decision.lower_is_better,
        "weights": json.dumps(decision.goal.weights),
        "require": json.dumps(decision.goal.require),
        "margin": decision.goal.margin,
        "cautions": "\n".join(decision.cautions) or None,
        "status": "current",
    }


def _ranking_rows(decision: Decision) -> Iterator[Row]:
    for rank, candidate in enumerate(decision.ranking, 1):
        row = dict.fromkeys(TABLES["ranking"].columns) | vars(candidate)
        for name, part in (("gap", candidate.gap), ("cost", candidate.cost)):
            row |= {f"{name}_{field}": value for field, value in vars(part).items()} if part else {}
        yield row | {
            "rank": rank,
            "systems": " ".join(candidate.systems),
            "judged_worse": " ".join(candidate.judged_worse) or None,
            "metric": decision.metric,
            "status": "current",
        }


@step(
    version=4,
    keys=whole_study,
    is_partitioned=False,
    draws_on=_draws_on,
    fingerprint=_fingerprint,
    checks={
        "every_system_scored": Check("No planned score is missing or outdated."),
        "enough_test_meetings": Check(
            "Every domain has enough test meetings for a gap to be able to reach significance."
        ),
        "no_collapsed_run": Check("No adapter scores far worse than another seed of its recipe."),
    },
)
def contrasts(job: Job, draft: Draft) -> Built:
    """Compares the systems that have been scored so far, and decides which to use. A row of `contrasts` is one paired
    difference between two systems, or two recipes pooled over their seeds, on one metric and domain. The one row of
    `decision` is the answer, and a row of `ranking` is one recipe's place in it.
    """
    board, asked = scoreboard(job), comparisons(job)
    rows, analysis = draft.write("contrasts", contrast_rows(board, asked)), analyse_study(job.study, board)
    draft.write("decision", [_decision_row(analysis.decision)])
    draft.write("ranking", _ranking_rows(analysis.decision))
    write_json(draft.folder / _ANALYSIS, TypeAdapter(Analysis).dump_python(analysis))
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
            "no_collapsed_run": finding(
                analysis.decision.collapsed,
                "No adapter scores far worse than another seed of its recipe.",
                "Far worse than another seed of the same recipe, so a gap may not be real: {which}.",
            ),
        },
        metadata={"rows": len(rows), **({"macro ROUGE-Lsum": macro.to_dicts()} if len(macro) else {})},
    )
