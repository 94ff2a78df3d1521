"""What "best" means: the study's [decision], with the options of `advise` laid over it."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import Floats, Ints
from meetmix_assets.study.decision import DecisionSettings
from meetmix_assets.study.metrics import DEFAULT_METRIC, Metric, metric_named

# A comma between digits with no `=` after them is a decimal comma. The entry is not split there, so that the error
# message can quote it whole.
_BETWEEN_ENTRIES = re.compile(r"[,;\s]+(?=[^\s,;=:]+\s*[=:])")


@dataclass(frozen=True)
class Options:
    """The options of `advise`, as a user typed them. One that is not given leaves the study's setting in force."""

    metric: str | None = None
    weights: Sequence[str] = ()
    floors: Sequence[str] = ()
    require: Sequence[str] = ()
    margin: float | None = None


@dataclass(frozen=True)
class Goal:
    metric: Metric
    weights: dict[str, float]
    """The weight of every domain that has test meetings, in the panel's order. They add up to 1."""
    weighting: str = "macro"
    """`macro`, `micro`, or `weighted` for weights that the user stated."""
    floors: dict[str, float] = field(default_factory=dict)
    """The worst score on `metric` that a system may have, by domain."""
    require: dict[str, float] = field(default_factory=dict)
    """The worst weighted score that a system may have, by metric."""
    margin: float | None = None
    untested: tuple[str, ...] = ()
    """The domains that the user gave a weight, but that have no test meetings."""

    @property
    def margins(self) -> dict[str, float]:
        """The margin is in the units of the goal's metric, so it applies to no other."""
        return {self.metric.name: self.margin} if self.margin else {}

    def on(self, metric: Metric) -> "Goal":
        """Return the same weights on another metric."""
        return self if metric == self.metric else replace(self, metric=metric, floors={}, margin=None)

    def weights_over(self, meetings: Ints | Floats) -> Floats:
        """Return the weights of the domains that have meetings, scaled to add up to 1. They are all 0 if none has."""
        weights = meetings if self.weighting == "micro" else np.array(list(self.weights.values())) * (meetings > 0)
        return np.asarray(weights / (weights.sum() or 1))


def goal_for(board: Scoreboard, settings: DecisionSettings, options: Options | None = None) -> Goal:
    """Return the goal. Unless a metric is named, it is the first one that has scores to use where there is weight."""
    options = options or Options()
    goal = goal_of(settings, options, board.panel.meetings_by_domain, board.metrics)
    if options.metric or settings.metric:
        return goal
    for metric in board.usable_metrics:
        if any(goal.weights[domain] for domain in board.domains_for(metric)):
            # A floor or a margin that was typed is in the units of the default metric.
            return goal if options.floors or options.margin else goal.on(board.metrics[metric])
    return goal


def margins_of(settings: DecisionSettings, metrics: Mapping[str, Metric]) -> dict[str, float]:
    return goal_of(settings, Options(), {}, metrics).margins


def goal_of(
    settings: DecisionSettings, options: Options, sizes: Mapping[str, int], metrics: Mapping[str, Metric]
) -> Goal:
    """Check the options and combine them with the settings. `sizes` is the number of test meetings in each domain."""
    stated_metric = metric_named(settings.metric or DEFAULT_METRIC, metrics)
    with _naming("--metric"):
        metric = metric_named(options.metric, metrics) if options.metric else stated_metric
    margin = settings.margin if metric == stated_metric else None
    if options.margin is not None:
        with _naming("--margin"):
            metric.check_margin(options.margin)
        margin = options.margin

    with _naming("--floor"):
        floors = _entries(options.floors, partial(_domain_named, sizes), "a domain and a number, as in icsi=0.4")
        for floor in floors.values():
            metric.check_score(floor)
    require = {metric_named(name, metrics).name: value for name, value in settings.require.items()}
    with _naming("--require"):
        wanted = "a metric and a number, as in faithfulness=0.8"
        require |= _entries(options.require, lambda name: metric_named(name, metrics).name, wanted)
        for name, value in require.items():
            metrics[name].check_score(value)

    with _naming("--weights"):
        stated = _typed_weights(options.weights, sizes) or settings.weights
    if isinstance(stated, str):
        weighting, by_domain = stated, {domain: size if stated == "micro" else 1.0 for domain, size in sizes.items()}
    else:
        weighting, by_domain = "weighted", stated
    total = sum(by_domain.get(domain, 0) for domain in sizes) or 1
    weights = {domain: by_domain.get(domain, 0) / total for domain in sizes}
    untested = tuple(domain for domain, weight in by_domain.items() if weight and domain not in sizes)
    return Goal(metric, weights, weighting, floors, require, margin, untested)


@contextmanager
def _naming(option: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise MeetMixError(f"{option}: {error}") from None


def _typed_weights(written: Sequence[str], sizes: Mapping[str, int]) -> str | dict[str, float]:
    keyword = "".join(written).strip().lower()
    if keyword in ("", "macro", "micro"):
        return keyword
    wanted = "a domain and a number of 0 or more, as in ami=0.4"
    weights = _entries(written, partial(_domain_named, sizes), wanted, least=0)
    if not 0 < sum(weights.values()) < math.inf:
        raise ValueError("at least one domain needs a weight above zero.")
    return weights


def _domain_named(sizes: Mapping[str, int], written: str) -> str:
    if written not in sizes:
        raise ValueError(f"no test meetings of '{written}' are scored. {suggest(written, sizes)}")
    return written


def _entries(
    written: Sequence[str], find: Callable[[str], str], wanted: str, least: float = -math.inf
) -> dict[str, float]:
    """Parse entries such as `ami=3,epm=1`. `find` checks each name, and `wanted` describes an entry for an error."""
    values: dict[str, float] = {}
    for entry in (entry for text in written for entry in _BETWEEN_ENTRIES.split(text.strip(" ,;")) if entry):
        name, _, number = (part.strip() for part in entry.lower().replace(":", "=").partition("="))
        try:
            value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and value >= least):
            raise ValueError(f"'{entry}' must be {wanted}.")
        if find(name) in values:
            raise ValueError(f"'{name}' is there twice. Keep one.")
        values[find(name)] = value
    return values
