"""Every scored system's score on every test meeting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from meetmix_assets.analysis.panel import Floats, MeetingKey, Panel
from meetmix_assets.study.values import SignificanceTest

LIKELIHOOD = "likelihood"

METRIC_TITLES = {
    "rougeLsum": "ROUGE-Lsum",
    "bertscore_f1": "BERTScore F1",
    LIKELIHOOD: "Likelihood",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
    "completeness": "Completeness",
    "faithfulness": "Faithfulness",
    "conciseness": "Conciseness",
}


@dataclass(frozen=True)
class Scoreboard:
    panel: Panel
    scores: dict[str, dict[str, Floats]]
    """By metric and system, in the panel's order."""
    resamples: int
    seed: int
    test: SignificanceTest = "welch"
    tokenizers: Mapping[str, str] = field(default_factory=dict)
    """Of each system that has a likelihood."""

    def comparable(self, metric: str) -> list[list[str]]:
        """The scored systems, in groups that can be ranked together, largest first: for likelihood, by tokenizer."""
        groups: dict[str | None, list[str]] = {}
        for system in self.scores.get(metric, {}):
            groups.setdefault(self.tokenizers.get(system) if metric == LIKELIHOOD else None, []).append(system)
        return sorted(groups.values(), key=len, reverse=True)

    @classmethod
    def of(
        cls, by_system: Iterable[pl.DataFrame], groups: Mapping[MeetingKey, str] | None, resamples: int, seed: int
    ) -> Self:
        """From frames of `meeting_scores`, each of one system on all the test meetings."""
        panel = Panel.of([])
        scores: dict[str, dict[str, Floats]] = {metric: {} for metric in METRIC_TITLES}
        order = pl.DataFrame()
        for frame in by_system:
            for (system, metric), rows in frame.sort("domain", "meeting_id").group_by("system", "metric"):
                if not panel.meetings:
                    order = rows.select("domain", "meeting_id")
                    panel = Panel.of(order.rows(), groups)
                if not rows.select("domain", "meeting_id").equals(order):
                    raise ValueError(f"{system} was scored on other meetings than the rest, so it cannot be paired.")
                scores[str(metric)][str(system)] = np.array(rows["score"].to_numpy(), dtype=float)
        return cls(panel, {metric: own for metric, own in scores.items() if own}, resamples, seed)
