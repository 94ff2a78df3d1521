"""Simulated results of the paper's study, for benchmarks and tests. The scores vary around the published means."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from meetmix_assets.assets.estimates import Sampling, estimates_of
from meetmix_assets.decision.analysis import analyse_study
from meetmix_assets.decision.contrasts import contrast_rows
from meetmix_assets.decision.costs import Cost
from meetmix_assets.decision.goal import margins_of
from meetmix_assets.decision.published import TEST_SIZES, published_scores
from meetmix_assets.decision.questions import comparisons_of
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.scoreboard import MissingScores, Scoreboard
from meetmix_assets.report.evidence import Evidence
from meetmix_assets.store.tables import TABLES
from meetmix_assets.study import Study, System, mixtures_of, systems_of
from meetmix_assets.study.ablations import ablations_of
from meetmix_assets.study.metrics import BUILT_IN_METRICS

Tables = dict[str, pl.DataFrame]

_NATURAL_SHARES = {"ami": 0.016, "icsi": 0.014, "elitr": 0.022, "epm": 0.466, "mb": 0.482}


def frame(table: str, rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    """Build a frame with the table's columns, with NULL in the columns that the rows leave out."""
    return TABLES[table].frame(dict.fromkeys(TABLES[table].columns) | row for row in rows)


def generated_tables(study: Study, scale: float = 1, leave_out: Iterable[str] = ()) -> Tables:
    """Generate the tables that the steps before the statistics would store, with `scale` times the test meetings."""
    random = np.random.RandomState(0)
    systems = [system for key, system in systems_of(study).items() if key not in set(leave_out)]
    meetings = pl.DataFrame(
        [(domain, f"{domain}-{n:05}") for domain, size in TEST_SIZES.items() for n in range(max(6, int(size * scale)))],
        ["domain", "meeting_id"],
        orient="row",
    )
    ease = random.normal(0, 0.05, len(meetings))
    published = published_scores()
    scores = []
    for system in systems:
        axes = {"model": system.model, "scheme": system.scheme, "budget_tokens": system.budget_tokens}
        cells = published.filter(pl.col(axis).eq_missing(value) for axis, value in axes.items())
        cells = cells.filter(pl.col("condition").eq_missing(system.condition))
        means = {(metric, domain): score for metric, domain, score in cells["metric", "domain", "score"].rows()}
        for metric in BUILT_IN_METRICS:
            spread = 0.2 if metric == "bertscore_f1" else 1
            by_domain = {d: means.get((metric, d), 0.5) + spread * random.normal(0, 0.01) for d in TEST_SIZES}
            noise = spread * (ease + random.normal(0, 0.06, len(meetings)))
            score = (pl.col("domain").replace_strict(by_domain) + pl.Series(noise)).clip(0, 1)
            scores.append(meetings.with_columns(system=pl.lit(system.key), metric=pl.lit(metric), score=score))
    minutes = meetings.join(pl.DataFrame({"system": [system.key for system in systems]}), how="cross")
    return {
        "meeting_scores": pl.concat(scores),
        "predictions": minutes.with_columns(text=pl.lit("Generated minutes. " * 100), finish_reason=pl.lit("stop")),
        "mixture_domains": frame("mixture_domains", _mixture_rows(study)),
        **_training_tables([system for system in systems if system.mixture], random),
    }


def evidence_of(
    study: Study, tables: Tables, unreliable: Mapping[str, str] | None = None, costs: Mapping[str, Cost] | None = None
) -> Evidence:
    """Run all the statistics, and add their tables to `tables`."""
    if "caveat" not in tables["meeting_scores"].columns:
        tables["meeting_scores"] = tables["meeting_scores"].with_columns(caveat=pl.lit(None, pl.String))
    by_system, systems = tables["meeting_scores"].partition_by("system"), systems_of(study)
    scored = set(tables["meeting_scores"]["system"])
    unscored = [key for key in systems if key not in scored]
    board = replace(
        Scoreboard.of(by_system, {}),
        margins=margins_of(study.decision, BUILT_IN_METRICS),
        unreliable=unreliable or {},
        costs=costs or {},
        lacking=[MissingScores(key, tuple(BUILT_IN_METRICS), "missing") for key in unscored],
    )
    sampling = Sampling(frozenset(), board.draws)
    estimates = pl.concat(estimates_of("metric_scores", scores, sampling) for scores in by_system).drop("asset")
    recipes = recipes_of(systems.values())
    comparisons = comparisons_of(recipes, dict.fromkeys(systems, 1_900_000), study.baseline, ablations_of(study))
    tables["contrasts"] = frame("contrasts", contrast_rows(board, comparisons))

    def read(table: str, keys: Iterable[str]) -> pl.DataFrame:
        rows = tables.get(table, TABLES[table].frame([]))
        return rows.filter(pl.col("system").is_in(list(keys))) if "system" in rows.columns else rows

    lacking = [{"asset": "metric_scores", "partition": key, "status": "missing"} for key in unscored]
    record = {"built_at": "from generated scores", "bibtex": ""}
    analysis = analyse_study(study, board)
    return Evidence(study, board, analysis, comparisons, lacking, [], record, read, estimates)


def _mixture_rows(study: Study) -> Iterable[dict[str, Any]]:
    for key, mixture in mixtures_of(study).items():
        for domain, natural in _NATURAL_SHARES.items():
            share = natural if mixture.scheme == "natural" else 1 / len(_NATURAL_SHARES)
            shares = dict.fromkeys(("token_share", "example_share", "summary_token_share"), share)
            yield {"mixture": key, "domain": domain, "tokens": int(share * (mixture.budget_tokens or 1.9e6)), **shares}


def _training_tables(adapters: list[System], random: np.random.RandomState) -> Tables:
    epochs = []
    for system in adapters:
        floor, best = 1.7 - 0.05 * np.log(system.budget_tokens or 2e6) + random.normal(0, 0.01), random.choice([2, 3])
        epochs += [
            {"system": system.key, "epoch": n, "selected": n == best, "domain": "ami"}
            | {"train_loss": floor + 0.4 - 0.2 * n, "dev_loss": floor + 0.03 * (n - best) ** 2}
            for n in range(1, best + 3)
        ]
    before = [{"system": system.key, "epoch": 0, "domain": "ami", "dev_loss": 2.2} for system in adapters]
    return {
        "training_runs": frame("training_runs", ({"system": s.key, "initial_dev_loss": 2.2} for s in adapters)),
        "training_epochs": frame("training_epochs", epochs),
        "domain_losses": frame("domain_losses", before + epochs),
    }
