"""The results that a report is made from. Outdated results are never included."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from meetmix_assets.analysis.contrasts import HIGHER, LOWER, contrast_rows, contrasts_of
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

_ROUGE = ("rouge1", "rouge2", "rougeL", "rougeLsum")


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
    to_retrain: frozenset[str] = frozenset()
    """The systems whose adapters are outdated."""
    _other_verdicts: dict[tuple[str, ...], dict[str, Row]] = field(default_factory=dict, repr=False)

    def title_of(self, metric: str) -> str:
        by = f", by the {self.study.judge_label}" if metric in DIMENSIONS and self.study.judges_by_entailment else ""
        caution = f" (UNRELIABLE: {self.unreliable[metric]})" if metric in self.unreliable else ""
        if metric in _ROUGE and self.unread_by_rouge:
            caution = f" (MEANINGLESS in {', '.join(self.unread_by_rouge)}, whose script it cannot read)"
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
    def unread_by_rouge(self) -> list[str]:
        """The domains in which at least half of the ROUGE scores are of text in which it sees few or no words."""
        rows = self.read("meeting_scores", self.systems)
        if "caveat" not in rows.columns:
            return []
        unread = rows.filter(metric="rougeLsum").group_by("domain").agg(pl.col("caveat").is_not_null().mean())
        found = set(unread.filter(pl.col("caveat") >= 0.5)["domain"])
        return [domain for domain in self.sizes if domain in found]

    def domains_for(self, metric: str) -> list[str]:
        """The domains in which the metric's scores may be stated as findings."""
        return [domain for domain in self.sizes if metric not in _ROUGE or domain not in self.unread_by_rouge]

    def columns_for(self, metric: str) -> list[str]:
        """Those domains, with macro and micro unless they would include another domain."""
        domains = self.domains_for(metric)
        return self.columns if len(domains) == len(self.sizes) else domains

    @cached_property
    def answer_metrics(self) -> list[str]:
        """The metrics that the answers use, the main one first. A judge that failed its probes is left out."""
        judged = [metric for metric in DIMENSIONS if metric in self.board.scores and metric not in self.unreliable]
        return [metric for metric in (*self.main_metrics, *judged) if self.domains_for(metric)]

    @property
    def usual_metric(self) -> str:
        """The metric that says whether a system is scored. It is ROUGE-Lsum, unless no minutes are written yet."""
        return next(iter(self.main_metrics), "rougeLsum")

    @property
    def overall_metric(self) -> str | None:
        """The first of those metrics that has a macro score."""
        return next((metric for metric in self.answer_metrics if "macro" in self.columns_for(metric)), None)

    @property
    def left_out_of_answers(self) -> list[str]:
        """A sentence for each metric that the answers leave out, with the reason."""
        said = [
            f"{self.board.metrics[m].title} is left out of the answers, because {why}."
            for m, why in self.unreliable.items()
            if m in self.board.scores
        ]
        return [*said, *filter(None, [self.rouge_caution])]

    @property
    def rouge_caution(self) -> str | None:
        if not self.unread_by_rouge:
            return None
        return (
            f"ROUGE is left out of the answers for {', '.join(self.unread_by_rouge)}, and so for macro and micro. It "
            "reads only a-z and 0-9, and most minutes there are in another script, so its scores mean nothing."
        )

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

    def verdicts(self, comparison: Comparison, metric: str) -> dict[str, Row]:
        """As `headline`, but computed now if the table `contrasts` does not have this comparison."""
        if stored := self.headline(comparison, metric):
            return stored
        key = (comparison.a.name(comparison.a.runs), comparison.b.name(comparison.b.runs), metric)
        if key not in self._other_verdicts:
            board = replace(self.board, scores={metric: self.board.scores.get(metric, {})})
            self._other_verdicts[key] = {
                row["domain"]: row for row in contrast_rows(board, [comparison]) if row["headline"]
            }
        return self._other_verdicts[key]

    @cached_property
    def _headlines(self) -> dict[tuple[str, ...], dict[str, Row]]:
        rows: dict[tuple[str, ...], dict[str, Row]] = {}
        for row in self.contrasts.filter("headline").iter_rows(named=True):
            rows.setdefault((row["question"], row["arm_a"], row["arm_b"], row["metric"]), {})[row["domain"]] = row
        return rows
