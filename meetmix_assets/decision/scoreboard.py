"""Every system's score on every test meeting, and which of those scores can be trusted."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from meetmix_assets.decision.costs import Cost
from meetmix_assets.decision.statistics.noise import Draws
from meetmix_assets.decision.statistics.panel import Flags, Floats, Ints, MeetingKey, Panel, Quantity
from meetmix_assets.study.metrics import (
    BUILT_IN_METRICS,
    DOES_NOT_APPLY,
    FACT_METRICS,
    LIKELIHOOD,
    NO_REFERENCE,
    NOT_SAMPLED,
    ROUGE_METRICS,
    Metric,
)
from meetmix_assets.study.values import SignificanceTest

MAIN_METRICS = ("rougeLsum", "bertscore_f1", LIKELIHOOD)


@dataclass(frozen=True)
class MissingScores:
    """Scores that the study plans for one system, but that are not current."""

    system: str
    metrics: tuple[str, ...]
    why: Literal["missing", "outdated", "adapter outdated"]
    reason: str = ""
    """For outdated scores, the change that they go back to."""


def meaningful_scores(meeting_scores: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `meeting_scores` with NULL for each score that means nothing, and mark those as `unread`.

    Earlier releases gave a ROUGE score, with a caveat, to a text in which they saw no words. Such scores still count as
    current in a folder that is opened without its study file.
    """
    unread = pl.col("metric").is_in(ROUGE_METRICS) & pl.col("caveat").is_not_null() & pl.col("score").is_not_null()
    applies = ~pl.col("caveat").is_in(DOES_NOT_APPLY).fill_null(False)
    return meeting_scores.with_columns(unread=unread, applies=applies, score=pl.when(~unread).then("score"))


def sampling_weights(panel: Panel, of_metric: pl.DataFrame, unlabelled: Container[MeetingKey]) -> Floats:
    """Return how many of each domain's meetings a sampled one stands for. Micro must weigh whole domains.

    If the metric needs a reference, no meeting stands for an unlabelled one. Every built-in metric but faithfulness
    needs one, and a custom metric says so in its caveats.
    """
    needs_reference = of_metric["metric"][0] in BUILT_IN_METRICS.keys() - {"faithfulness"}
    counts = np.array([not (needs_reference and meeting in unlabelled) for meeting in panel.meetings])
    counts &= of_metric["caveat"].ne_missing(NO_REFERENCE).to_numpy()
    sampled = counts & of_metric["caveat"].ne_missing(NOT_SAMPLED).to_numpy()
    return np.asarray(np.maximum(panel.count(counts), 1) / np.maximum(panel.count(sampled), 1))


@dataclass(frozen=True)
class Scoreboard:
    panel: Panel
    scores: dict[str, dict[str, Floats]]
    """The scores by metric and then by system, in the panel's order of meetings. NaN where there is none to use."""
    draws: Draws = field(default_factory=Draws)
    test: SignificanceTest = "welch"
    unread: Mapping[str, Flags] = field(default_factory=dict)
    """The meetings on which ROUGE cannot read a system's minutes or their reference, by system."""
    applies: Mapping[str, Flags] = field(default_factory=dict)
    """The meetings to which a metric applies, where that is not all of them."""
    tokenizers: Mapping[str, str] = field(default_factory=dict)
    """The tokenizer of each system that has a likelihood score."""
    metrics: Mapping[str, Metric] = field(default_factory=BUILT_IN_METRICS.copy)
    """Each metric's title and direction, by name."""
    margins: Mapping[str, float] = field(default_factory=dict)
    """The largest gap that does not matter, by metric."""
    unreliable: Mapping[str, str] = field(default_factory=dict)
    """The reason for each of the judge's metrics that failed its probes."""
    judge_cautions: Sequence[str] = ()
    """What else a reader must know before relying on the judge's scores."""
    lacking: Sequence[MissingScores] = ()
    looks: Mapping[str, int] = field(default_factory=dict)
    """For each system with an automatic seed, how often its recipe may be tested before the seeds run out."""
    costs: Mapping[str, Cost] = field(default_factory=dict)
    """What each system's minutes cost, where anything is known of that."""
    stands_for: Mapping[str, Floats] = field(default_factory=dict)
    """For a metric that is scored on a sample, how many test meetings each sampled one stands for, by domain."""
    seen_series: Mapping[str, int] = field(default_factory=dict)
    """How many test meetings are of a series that training has too, by domain. The panel counts them as independent."""

    @classmethod
    def of(
        cls, by_system: Iterable[pl.DataFrame], series: Mapping[MeetingKey, str], unlabelled: Container[MeetingKey] = ()
    ) -> Self:
        """Build a scoreboard from frames of `meeting_scores`. Each frame covers one system on all the test meetings."""
        panel, order = Panel.of([]), pl.DataFrame()
        scores: dict[str, dict[str, Floats]] = {metric: {} for metric in BUILT_IN_METRICS}
        unread, applies, stands_for = {}, {}, {}
        for frame in by_system:
            groups = (
                meaningful_scores(frame).sort("domain", "meeting_id").group_by("system", "metric", maintain_order=True)
            )
            for (system, metric), rows in groups:
                if not panel.meetings:
                    order = rows.select("domain", "meeting_id")
                    panel = Panel.of(order.rows(), series)
                if not rows.select("domain", "meeting_id").equals(order):
                    raise ValueError(f"{system} was scored on other meetings than the rest, so it cannot be paired.")
                scores.setdefault(str(metric), {})[str(system)] = np.array(rows["score"].to_numpy(), dtype=float)
                if rows["unread"].any():
                    unread[str(system)] = rows["unread"].to_numpy()
                if not rows["applies"].all():
                    applies[str(metric)] = rows["applies"].to_numpy()
                    stands_for[str(metric)] = sampling_weights(panel, rows, unlabelled)
        scores = {metric: systems for metric, systems in scores.items() if systems}
        return cls(panel, scores, unread=unread, applies=applies, stands_for=stands_for)

    @property
    def added_metrics(self) -> list[str]:
        """The scored metrics that are not built in, such as those under [metrics.custom]."""
        return [name for name in self.scores if name not in BUILT_IN_METRICS]

    @property
    def main_metrics(self) -> list[str]:
        return [metric for metric in MAIN_METRICS if metric in self.scores] + self.added_metrics

    @property
    def usable_metrics(self) -> list[str]:
        """The metrics on which a verdict may rest, in the order in which they are tried."""
        in_order = dict.fromkeys([*self.main_metrics, *FACT_METRICS, *self.scores])
        return [metric for metric in in_order if metric not in self.unreliable and self.domains_for(metric)]

    def scored_meetings(self, metric: str) -> Flags:
        """Return whether any system has a score to use, for each meeting."""
        found = np.zeros(len(self.panel.meetings), bool)
        for scores in self.scores.get(metric, {}).values():
            found |= ~np.isnan(scores)
        return found

    def meetings_for(self, metric: str) -> Ints:
        """Count the meetings in each domain to which the metric applies."""
        return self.panel.count(self.applies.get(metric, np.ones(len(self.panel.meetings), bool)))

    def domains_for(self, metric: str) -> list[str]:
        """The domains in which some system has a score to use."""
        scored = self.scored_meetings(metric)
        return [domain.name for domain in self.panel.domains if scored[domain.columns].any()]

    @property
    def unread_domains(self) -> list[str]:
        """The domains that have no ROUGE score, because ROUGE cannot read them."""
        read = self.domains_for("rougeLsum")
        return [
            domain.name
            for domain in self.panel.domains
            if domain.name not in read and any(unread[domain.columns].any() for unread in self.unread.values())
        ]

    def represented(self, metric: str, meetings: Ints) -> Floats:
        """Return how many test meetings these numbers of scored meetings stand for, by domain."""
        return np.asarray(meetings * self.stands_for.get(metric, 1.0))

    def draws_for(self, *arms: Sequence[str]) -> Draws:
        """Return the draws for a mean or a gap over these systems.

        A single system was tested once, so it needs no correction for repeated looks.
        """
        looks = (self.looks.get(system, 1) for arm in arms if len(arm) > 1 for system in arm)
        return replace(self.draws, looks=max(looks, default=1))

    def only(self, systems: Container[str]) -> Self:
        scores = {metric: {s: row for s, row in rows.items() if s in systems} for metric, rows in self.scores.items()}
        return replace(self, scores={metric: rows for metric, rows in scores.items() if rows})

    def pooled(self, metric: str, systems: Iterable[str]) -> Quantity:
        """Return the score of a recipe whose seeds are these systems."""
        return Quantity((np.array([self.scores[metric][system] for system in systems]),), self.metrics[metric].bounds)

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
