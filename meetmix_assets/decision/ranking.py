"""Putting the recipes in order. Each pair is compared on the meetings that both have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from meetmix_assets.decision.contrasts import Contrast, headline_of
from meetmix_assets.decision.costs import Cost
from meetmix_assets.decision.gaps import Gap, Pairing
from meetmix_assets.decision.goal import Goal
from meetmix_assets.decision.questions import CHOSEN_PAIR, Arm, Comparison
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.decision.result import Candidate, Loss, cost_of
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.intervals import weighted_estimate
from meetmix_assets.decision.statistics.noise import Noise
from meetmix_assets.decision.statistics.panel import Flags, Floats, Ints
from meetmix_assets.decision.statistics.significance import ROUNDING_ERROR, Mean, holm, is_significant

LEAST_COVERAGE = 0.8
WHAT_THE_JUDGE_FINDS = {
    "faithfulness": "less faithful",
    "completeness": "less complete",
    "decisions": "worse on decisions",
    "actions": "worse on actions",
    "figures": "worse on figures",
}


def are_partial(meetings: ArrayLike) -> Flags:
    """Given each system's scored meetings by domain, return which have too few of the best-covered system's in one.

    Such a system may have left out the meetings on which it does badly, so it cannot be recommended.
    """
    counts = np.asarray(meetings)
    return np.asarray((counts < LEAST_COVERAGE * counts.max(axis=0)).any(axis=1))


class FloorStatus(IntEnum):
    """How a score stands to a floor or a requirement, best first."""

    CLEARLY_MET = 0
    MET = 1
    UNKNOWN = 2
    MISSED = 3
    CLEARLY_MISSED = 4


@dataclass(frozen=True)
class Limit:
    """One floor or requirement, as one recipe stands to it."""

    label: str
    metric: str
    status: FloorStatus


@dataclass(frozen=True)
class Entry:
    recipe: Recipe
    candidate: Candidate
    meetings: Ints
    """How many meetings it has a score on, by domain."""
    worst_limit: Limit | None
    deficit: Mean | None = None
    """For a contender whose gap can be tested, how far it is behind the first entry."""
    judge_losses: Sequence[Loss] = ()

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def gap(self) -> Gap:
        """The first entry minus this one."""
        assert self.candidate.gap is not None, "every entry after the first has one"
        return self.candidate.gap

    @property
    def status(self) -> FloorStatus:
        return self.worst_limit.status if self.worst_limit else FloorStatus.CLEARLY_MET


@dataclass(frozen=True)
class ComparisonContext:
    """The scores and the goal, with the comparisons that a decision makes between its entries."""

    board: Scoreboard
    goal: Goal
    is_about_recipes: bool = False

    def contrast(self, a: Recipe, b: Recipe, metric: str) -> Contrast | None:
        comparison = Comparison(CHOSEN_PAIR, Arm((a,)), Arm((b,)), None, self.is_about_recipes)
        return headline_of(self.board, comparison, metric)

    def pairing(self, a: Recipe, b: Recipe, metric: str) -> Pairing | None:
        contrast = self.contrast(a, b, metric)
        return contrast.pairing(self.board, metric) if contrast else None

    def gap(self, a: Entry, b: Entry) -> Gap:
        return self.weighted_gap(self._pairing_of(a, b))

    def tested_lead(self, a: Entry, b: Entry) -> Mean | None:
        """Return how far `a` is ahead, with the noise in that, or None if it can get no verdict."""
        pairing = self._pairing_of(a, b)
        mean = pairing.mean(self.goal.weights_over(pairing.represented))
        is_trusted = not pairing.needs_seeds and pairing.metric not in self.board.unreliable
        if not (mean and mean.is_testable and is_trusted):
            return None
        return replace(mean, value=self.goal.metric.sign * mean.value)

    def _pairing_of(self, a: Entry, b: Entry) -> Pairing:
        pairing = self.pairing(a.recipe, b.recipe, self.goal.metric.name)
        assert pairing is not None, "every entry has scores that can be compared"
        return pairing

    def judge_losses(self, recipe: Recipe, others: Sequence[Recipe]) -> list[Loss]:
        """Return where a reliable judge finds `recipe` clearly worse than one of `others`, the largest loss first."""
        # The judge often scores one seed only, and its finding on that adapter is reason enough not to deploy.
        on_adapters, board = replace(self, is_about_recipes=False), self.board
        found = [
            Loss(metric, contrast.names[1], self.weighted_gap(contrast.pairing(board, metric)))
            for metric in WHAT_THE_JUDGE_FINDS
            if metric != self.goal.metric.name and metric in board.scores and metric not in board.unreliable
            for other in others
            if (contrast := on_adapters.contrast(recipe, other, metric))
        ]
        adjusted = zip(found, holm([loss.gap.p_value for loss in found]), strict=True)
        losses = [loss for loss, p_value in adjusted if is_significant(p_value) and (loss.gap.difference or 0) < 0]
        return sorted(losses, key=lambda loss: loss.gap.difference or 0)

    def partial_among(self, recipes: Sequence[Recipe], metric: str | None = None) -> list[Recipe]:
        """Return the recipes that are partial in a domain that has weight. The default metric is the goal's."""
        board, metric = self.board, metric or self.goal.metric.name
        scored = {recipe: systems for recipe in recipes if (systems := recipe.systems_in(board.scores.get(metric, {})))}
        if not scored:
            return []
        meetings = np.array([board.panel.count(board.pooled(metric, systems).is_scored) for systems in scored.values()])
        return list(compress(scored, are_partial(meetings[:, self.goal.weights_over(meetings.max(axis=0)) > 0])))

    def partial_by_metric(self, recipes: Sequence[Recipe]) -> dict[str, list[Recipe]]:
        """Return the partial recipes on the goal's metric, and on each metric that has a requirement."""
        return {metric: self.partial_among(recipes, metric) for metric in (self.goal.metric.name, *self.goal.require)}

    def weighted_gap(self, pairing: Pairing) -> Gap:
        """Return the gap at the goal's weights, over the domains in which both arms have scores."""
        return pairing.weighted(self.goal.weighting, self.goal.weights_over(pairing.represented))

    def weights_for(self, metric: str) -> Floats:
        """Return the goal's weights over the domains in which the metric can be used."""
        scored = self.board.panel.count(self.board.scored_meetings(metric))
        return self.goal.weights_over(self.board.represented(metric, scored))

    def lead(self, gap: Gap) -> float:
        """Return how far the first arm is ahead, which is negative if it is behind."""
        return self.goal.metric.sign * (gap.difference or 0.0)


def ranked(context: ComparisonContext, recipes: Sequence[Recipe]) -> list[Entry]:
    """Return an entry for each recipe that has scores where there is weight, best first."""
    comparable = next(iter(context.board.comparable(context.goal.metric.name)), [])
    scored = [(recipe, recipe.systems_in(comparable)) for recipe in recipes]
    partial = context.partial_by_metric(recipes)
    entries = (entry_of(context, recipe, systems, partial) for recipe, systems in scored if systems)
    in_order = _by_shared_meetings(context, list(filter(None, entries)))
    return sorted(in_order, key=lambda entry: (_tier(entry), entry.candidate.is_partial))


def _tier(entry: Entry) -> FloorStatus:
    """Whether a limit is met or missed clearly decides the verdict, and not the order."""
    if entry.candidate.is_partial and entry.worst_limit:
        return FloorStatus.MISSED
    return min(max(entry.status, FloorStatus.MET), FloorStatus.MISSED)


def entry_of(
    context: ComparisonContext, recipe: Recipe, systems: list[str], partial: Mapping[str, Sequence[Recipe]]
) -> Entry | None:
    board, goal = context.board, context.goal
    is_partial = recipe in partial[goal.metric.name]
    scores = board.pooled(goal.metric.name, systems)
    noise = Noise(board.panel, scores)
    weights = goal.weights_over(board.represented(goal.metric.name, noise.meetings))
    found = weighted_estimate(goal.weighting, noise, weights, scores.bounds, board.draws_for(systems))
    if found.score is None:
        return None
    # A partial recipe may meet a limit only because it left out the hard meetings.
    limits = (
        replace(limit, status=max(limit.status, FloorStatus.UNKNOWN)) if recipe in partial[limit.metric] else limit
        for limit in _limits(context, recipe, noise)
    )
    worst = max(limits, key=lambda limit: limit.status, default=None)
    if worst and is_partial:
        worst = replace(worst, status=max(worst.status, FloorStatus.UNKNOWN))
    means = [None if np.isnan(mean) else float(mean) for mean in noise.means]
    candidate = Candidate(
        name=systems[0] if len(systems) == 1 else recipe.name(),
        model=recipe.model,
        scheme=recipe.scheme,
        budget_tokens=recipe.budget_tokens,
        condition=recipe.condition,
        systems=systems,
        score=found.score,
        by_domain=dict(zip(board.panel.names, means, strict=True)),
        meets_floors=worst is None or worst.status <= FloorStatus.MET,
        meetings=found.n,
        is_partial=is_partial,
        ci_low=found.ci_low,
        ci_high=found.ci_high,
        cost=Cost.mean([board.costs[system] for system in systems if system in board.costs]),
    )
    return Entry(recipe, candidate, noise.meetings, worst)


def _limits(context: ComparisonContext, recipe: Recipe, noise: Noise) -> Iterator[Limit]:
    board, goal = context.board, context.goal
    draws = board.draws_for(list(recipe.systems.values()))
    for domain, floor in goal.floors.items():
        mean = Mean.of(noise, board.panel.only(domain), draws)
        status = _floor_status(mean, floor, goal.metric.sign)
        yield Limit(f"the floor of {floor:g} in {domain}", goal.metric.name, status)
    for name, least in goal.require.items():
        systems = recipe.systems_in(board.scores.get(name, {}))
        mean = None
        if systems and name not in board.unreliable:
            mean = Mean.of(Noise(board.panel, board.pooled(name, systems)), context.weights_for(name), draws)
        metric = board.metrics[name]
        yield Limit(f"the required {metric.title} of {least:g}", name, _floor_status(mean, least, metric.sign))


def _floor_status(mean: Mean | None, limit: float, sign: int) -> FloorStatus:
    if mean is None:
        return FloorStatus.UNKNOWN
    is_clear = is_significant(mean.p_against(limit))
    if sign * (mean.value - limit) >= -ROUNDING_ERROR:
        return FloorStatus.CLEARLY_MET if is_clear else FloorStatus.MET
    return FloorStatus.CLEARLY_MISSED if is_clear else FloorStatus.MISSED


def _by_shared_meetings(context: ComparisonContext, entries: list[Entry]) -> list[Entry]:
    """Place the entries one by one, the best-covered first, so that none changes the order of those with more scores.

    An entry moves up past each one that it beats on the meetings that both have.
    """

    def first_guess(entry: Entry) -> tuple[object, ...]:
        candidate = entry.candidate
        score = round(context.goal.metric.sign * candidate.score, 12)
        return candidate.is_partial, -candidate.meetings, -score, cost_of(candidate)

    placed: list[Entry] = []
    for entry in sorted(entries, key=first_guess):
        position = len(placed)
        while position and context.lead(context.gap(entry, placed[position - 1])) > 0:
            position -= 1
        placed.insert(position, entry)
    return placed
