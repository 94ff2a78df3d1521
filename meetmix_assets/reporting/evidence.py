"""The results that a report is made from. Outdated results are never included."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from meetmix_assets.analysis.contrasts import HIGHER, LOWER, contrasts_of
from meetmix_assets.analysis.panel import AVERAGES
from meetmix_assets.analysis.questions import Comparison
from meetmix_assets.analysis.recipes import Recipe, recipes_of
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.evaluation.judge import DIMENSIONS
from meetmix_assets.study import Study, System, systems_of
from meetmix_assets.study.grid import WHOLE_STUDY, likelihood_systems_of
from meetmix_assets.study.metrics import LIKELIHOOD

Row = dict[str, Any]

MAIN_METRICS = ("rougeLsum", "bertscore_f1", LIKELIHOOD)


@dataclass(frozen=True)
class Evidence:
    study: Study
    board: Scoreboard
    comparisons: list[Comparison]
    lacking: list[Row]
    """The asset, partition and status of each planned score that is missing or outdated."""
    failed_checks: list[Row]
    record: dict[str, Any]
    read: Callable[[str, Iterable[str]], pl.DataFrame]
    """Given a table's name and partition keys, returns the table's rows from those partitions that are current."""
    unreliable: Mapping[str, str] = field(default_factory=dict)
    """The reason for each judge metric that is unreliable because it failed its probes."""
    unprobed: str | None = None

    def title_of(self, metric: str) -> str:
        by = f", by the {self.study.judge_label}" if metric in DIMENSIONS and self.study.judges_by_entailment else ""
        caution = f" (UNRELIABLE: {self.unreliable[metric]})" if metric in self.unreliable else ""
        return self.board.metrics[metric].label + by + caution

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
        return [*(f"{domain} (n={size:,})" for domain, size in self.sizes.items()), *AVERAGES]

    @property
    def main_metrics(self) -> list[str]:
        return [metric for metric in MAIN_METRICS if metric in self.board.scores] + self.board.added_metrics

    @cached_property
    def estimates(self) -> pl.DataFrame:
        return self.read("score_estimates", self.systems).drop("asset")

    @cached_property
    def contrasts(self) -> pl.DataFrame:
        return self.read("contrasts", [WHOLE_STUDY]).drop("status")

    def status_of(self, system: str, metric: str | None = None) -> str:
        """Say why a system has no score: `missing` or `outdated`."""
        keys = [f"{metric}.{system}", system]
        return next((str(row["status"]) for key in keys for row in self.lacking if row["partition"] == key), "missing")

    def better_and_worse(self, metric: str) -> tuple[str, str]:
        """The verdict which says that the first arm is better, and the one which says that it is worse."""
        return (LOWER, HIGHER) if self.board.is_lower_better(metric) else (HIGHER, LOWER)

    def headline(self, comparison: Comparison, metric: str) -> dict[str, Row]:
        """The comparison's rows of `contrasts` over all its scored seeds, by domain; empty if an arm has none."""
        contrasts = contrasts_of(comparison, self.board.scores.get(metric, {}))
        return self._headlines.get((comparison.question, *contrasts[-1].names, metric), {}) if contrasts else {}

    @cached_property
    def _headlines(self) -> dict[tuple[str, ...], dict[str, Row]]:
        rows: dict[tuple[str, ...], dict[str, Row]] = {}
        for row in self.contrasts.filter("headline").iter_rows(named=True):
            rows.setdefault((row["question"], row["arm_a"], row["arm_b"], row["metric"]), {})[row["domain"]] = row
        return rows
