"""Every scored system's score on every test meeting."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from meetmix_assets.analysis.panel import Floats, MeetingKey, Panel
from meetmix_assets.study.metrics import BUILT_IN_METRICS, LIKELIHOOD, Metric
from meetmix_assets.study.values import SignificanceTest

METRIC_TITLES = {name: metric.title for name, metric in BUILT_IN_METRICS.items()}


@dataclass(frozen=True)
class Scoreboard:
    panel: Panel
    scores: dict[str, dict[str, Floats]]
    """The scores by metric and then by system. Each array follows the panel's order of meetings."""
    resamples: int
    seed: int
    test: SignificanceTest = "welch"
    tokenizers: Mapping[str, str] = field(default_factory=dict)
    """The tokenizer of each system that has a likelihood score."""
    metrics: Mapping[str, Metric] = field(default_factory=BUILT_IN_METRICS.copy)
    """Each metric's title and direction, by name."""

    @property
    def added_metrics(self) -> list[str]:
        """The scored metrics that are not built in, such as those under [metrics.custom]."""
        return [name for name in self.scores if name not in BUILT_IN_METRICS]

    def is_lower_better(self, metric: str) -> bool:
        return metric in self.metrics and self.metrics[metric].lower_is_better

    def comparable(self, metric: str) -> list[list[str]]:
        """Split the scored systems into groups that can be ranked together, largest group first.

        Likelihood has one group for each tokenizer. Any other metric has a single group.
        """
        groups: dict[str | None, list[str]] = {}
        for system in self.scores.get(metric, {}):
            groups.setdefault(self.tokenizers.get(system) if metric == LIKELIHOOD else None, []).append(system)
        return sorted(groups.values(), key=len, reverse=True)

    def can_compare(self, metric: str, systems: Iterable[str]) -> bool:
        """False only for the likelihoods of models whose tokenizers differ."""
        return metric != LIKELIHOOD or len({self.tokenizers[key] for key in systems if key in self.tokenizers}) <= 1

    @classmethod
    def of(
        cls, by_system: Iterable[pl.DataFrame], groups: Mapping[MeetingKey, str] | None, resamples: int, seed: int
    ) -> Self:
        """Build a scoreboard from frames of `meeting_scores`. Each frame covers one system on all the test meetings."""
        panel = Panel.of([])
        scores: dict[str, dict[str, Floats]] = {metric: {} for metric in METRIC_TITLES}
        order = pl.DataFrame()
        for frame in by_system:
            for (system, metric), rows in frame.sort("domain", "meeting_id").group_by("system", "metric"):
                if not panel.meetings:
                    order = rows.select("domain", "meeting_id")
                    panel = Panel.of(order.rows(), groups)
                if not rows.select("domain", "meeting_id").equals(order):
                    raise ValueError(
                        f"{system} was scored on different meetings from the rest, so it cannot be paired."
                    )
                scores.setdefault(str(metric), {})[str(system)] = np.array(rows["score"].to_numpy(), dtype=float)
        return cls(panel, {metric: systems for metric, systems in scores.items() if systems}, resamples, seed)
