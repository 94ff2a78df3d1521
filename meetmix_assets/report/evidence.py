"""The results that a report is made from. Outdated results are never included."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from meetmix_assets.core.text import Text, named
from meetmix_assets.decision.analysis import Analysis
from meetmix_assets.decision.contrasts import BudgetCurve, Row, budget_curve, contrasts_of
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.recipes import Recipe, recipes_of
from meetmix_assets.decision.result import Decision
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import AVERAGES
from meetmix_assets.report.choice import labelled
from meetmix_assets.report.names import short_names
from meetmix_assets.study import Study, System, systems_of
from meetmix_assets.study.grid import WHOLE_STUDY, likelihood_systems_of
from meetmix_assets.study.metrics import FACT_METRICS, LIKELIHOOD


@dataclass(frozen=True)
class Evidence:
    study: Study
    board: Scoreboard
    analysis: Analysis
    comparisons: list[Comparison]
    lacking: list[Row]
    """The asset, partition and status of each planned score that is missing or outdated."""
    failed_checks: list[Row]
    record: dict[str, Any]
    read: Callable[[str, Iterable[str]], pl.DataFrame]
    """Given a table's name and partition keys, returns the table's rows from those partitions that are current."""
    estimates: pl.DataFrame
    """The current rows of `score_estimates`."""
    study_option: str = "FILE"
    """What follows `--study` in a suggested command."""
    history: Sequence[Row] = ()
    """The rows of `decision_history`."""

    @property
    def decision(self) -> Decision:
        return self.analysis.decision

    def is_partial(self, metric: str, *names: str) -> bool:
        """Whether any of these systems or recipes is. For a metric that has no scores, the deciding one counts."""
        partial = self.analysis.partial
        return any(name in partial.get(metric, partial.get(self.decision.metric, ())) for name in names)

    def label(self, name: str, metric: str) -> Text:
        return labelled(named(name), self.is_partial(metric, name))

    def title_of(self, metric: str) -> str:
        title = self.board.metrics[metric].label
        if metric in FACT_METRICS and self.study.judges_by_entailment:
            title += f", by the {self.study.judge_label}"
        if metric in self.board.unreliable:
            title += f" (UNRELIABLE: {self.board.unreliable[metric]})"
        return title

    def can_have(self, metric: str, systems: Iterable[str]) -> bool:
        """Whether all these systems can have a score for the metric.

        A model behind an API and minutes made elsewhere cannot have a likelihood, so theirs does not count as missing.
        """
        return metric != LIKELIHOOD or self._likelihood_systems.issuperset(systems)

    @cached_property
    def _likelihood_systems(self) -> set[str]:
        return set(likelihood_systems_of(self.study))

    @cached_property
    def systems(self) -> dict[str, System]:
        return systems_of(self.study)

    @cached_property
    def short_names(self) -> dict[str, str]:
        return short_names(self.systems.values())

    @cached_property
    def recipes(self) -> list[Recipe]:
        return recipes_of(self.systems.values())

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of test meetings in each domain, in the study file's order."""
        found = self.board.panel.meetings_by_domain
        return {domain: found[domain] for domain in self.study.domains if domain in found}

    @property
    def columns(self) -> list[str]:
        return [*self.sizes, *AVERAGES]

    @property
    def column_titles(self) -> list[str]:
        sizes = self.sizes | dict.fromkeys(AVERAGES, sum(self.sizes.values()))
        return [f"{column} (n={size:,})" for column, size in sizes.items()]

    def domains_for(self, metric: str) -> list[str]:
        """The domains that have scores to use, in the study file's order."""
        usable = self.board.domains_for(metric)
        return [domain for domain in self.sizes if domain in usable]

    def columns_for(self, metric: str) -> list[str]:
        """Those domains, with macro and micro unless they would include another domain."""
        domains = self.domains_for(metric)
        return [*domains, *AVERAGES] if len(domains) == np.count_nonzero(self.board.meetings_for(metric)) else domains

    @property
    def usual_metric(self) -> str:
        """The metric that says whether a system is scored. It is ROUGE-Lsum, unless no minutes are written yet."""
        return next(iter(self.board.main_metrics), "rougeLsum")

    @property
    def overall_metric(self) -> str | None:
        """The first of the answers' metrics that has a macro score."""
        return next((metric for metric in self.analysis.metrics if "macro" in self.columns_for(metric)), None)

    @cached_property
    def contrasts(self) -> pl.DataFrame:
        return self.read("contrasts", [WHOLE_STUDY]).drop("status")

    def status_of(self, system: str, metric: str | None = None) -> str:
        """Say why a system has no score: `missing` or `outdated`."""
        keys = [f"{metric}.{system}", system]
        return next((str(row["status"]) for key in keys for row in self.lacking if row["partition"] == key), "missing")

    def headline(self, comparison: Comparison, metric: str) -> dict[str, Row]:
        """The comparison's rows of `contrasts` over all its scored seeds, by domain; empty if an arm has none."""
        contrasts = contrasts_of(comparison, self.board.scores.get(metric, {}))
        return self._headlines.get((comparison.question, *contrasts[-1].names, metric), {}) if contrasts else {}

    def curve(self, step: Comparison, metric: str) -> BudgetCurve:
        return budget_curve(self.board, self.comparisons, step, metric)

    @cached_property
    def _headlines(self) -> dict[tuple[str, ...], dict[str, Row]]:
        rows: dict[tuple[str, ...], dict[str, Row]] = {}
        for row in self.contrasts.filter("headline").iter_rows(named=True):
            rows.setdefault((row["question"], row["arm_a"], row["arm_b"], row["metric"]), {})[row["domain"]] = row
        return rows
