"""When to stop adding seeds. Every choice follows from the scores, so a study that is run again makes the same ones."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from meetmix_assets.decision.contrasts import Contrast, headline_of
from meetmix_assets.decision.gaps import CANNOT_TELL, UNDECIDED, Gap, Pairing
from meetmix_assets.decision.goal import Goal, Options, goal_for
from meetmix_assets.decision.questions import Comparison
from meetmix_assets.decision.ranking import ComparisonContext, ranked
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.rivals import compared_with_first
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.panel import Floats
from meetmix_assets.decision.statistics.significance import max_loss
from meetmix_assets.decision.verdict import ruling_on
from meetmix_assets.study import Study, systems_of
from meetmix_assets.study.grid import automatic_systems, possible_systems, with_every_seed
from meetmix_assets.study.metrics import DEFAULT_METRIC
from meetmix_assets.study.service import LIVE_SYSTEM
from meetmix_assets.study.stopping import AUTO, AUTO_SEEDS, FIRST_SEEDS, seed_in

LEAST_CHANCE = 0.1
"""A question is hopeless if all the seeds that are left are less likely than this to settle it."""


class Prospect(NamedTuple):
    """Some more seeds for one question."""

    systems: frozenset[str]
    chance: float
    """How likely they are to give a verdict that the question lacks."""


@dataclass(frozen=True)
class QuestionStatus:
    """Where one question stands."""

    comparison: Comparison
    state: Literal["settled", "open", "hopeless", "unscored"]
    seeds: int = 0
    gaps: Sequence[Gap] = ()
    """In the domains that were asked about, or else at the decision's weights."""
    prospects: Sequence[Prospect] = ()
    """With one more seed, two more, and so on up to the limit."""
    max_loss: float | None = None
    """What choosing the leader may lose, where that closes the question although its gap has no verdict."""


@dataclass(frozen=True)
class Allowance:
    hours_left: float = math.inf
    """Under the cap, once all the work that is already planned is done."""
    hours_of: Callable[[Collection[str]], float] = lambda _systems: 0.0
    """What it would take to train and score these systems."""


@dataclass(frozen=True)
class InterimAnalysis:
    """All that is known at one moment. It covers every seed that the study may come to."""

    board: Scoreboard
    comparisons: Sequence[Comparison]
    allowance: Allowance = Allowance()


@dataclass(frozen=True)
class SeedChoice:
    systems: frozenset[str]
    questions: Sequence[QuestionStatus]
    allowance: Allowance


def looks_of(study: Study) -> dict[str, int]:
    """Looks that were taken still count after max_seeds is lowered."""
    automatic = automatic_systems(study)
    most = max((AUTO_SEEDS.index(seed_in(key)) + 1 for key in automatic), default=0)
    return dict.fromkeys(automatic, most - FIRST_SEEDS + 1)


def deciding_metric(study: Study) -> str:
    """It is never another metric that happens to be scored, or the seeds would depend on the order of the work."""
    return study.decision.metric or DEFAULT_METRIC


def choose_seeds(study: Study, analyse: Callable[[frozenset[str]], InterimAnalysis]) -> SeedChoice:
    """Add seeds, a round at a time. `analyse` gets the systems so far, and scores those that it can and must."""
    chosen = frozenset(systems_of(study.with_recorded(added_systems=())))
    while True:
        analysis = analyse(chosen)
        found = list(question_statuses(study, analysis, chosen))
        # Seeds that were paid for under other settings join last, so that they change no earlier choice.
        scored = {system for scores in analysis.board.scores.values() for system in scores}
        added = _next_round(found, analysis.allowance) or scored - chosen
        if not added:
            return SeedChoice(chosen, found, analysis.allowance)
        chosen |= added


def question_statuses(study: Study, analysis: InterimAnalysis, chosen: frozenset[str]) -> Iterator[QuestionStatus]:
    board, questions = analysis.board.only(chosen), _questions(study, analysis.comparisons)
    if not board.scores:
        yield from (QuestionStatus(comparison, "unscored") for comparison in questions)
        return
    goal, loss = goal_for(board, study.decision, Options(metric=deciding_metric(study))), None
    if goal.margin and not all(question.is_named for question in questions.values()):
        systems = (s for s in systems_of(with_every_seed(study)).values() if not _is_in_service(study, s.key))
        context, recipes = ComparisonContext(board, goal), recipes_of(systems)
        loss = ruling_on(context, compared_with_first(context, ranked(context, recipes))).max_loss
    for comparison, question in questions.items():
        yield _status(board, goal, comparison, question, chosen, loss)


class _Question(NamedTuple):
    domains: tuple[str | None, ...] = ()
    """None stands for the weighted mean."""
    is_named: bool = False
    """Whether a grid lists it. If none does, it only serves the choice of a system."""


def _questions(study: Study, comparisons: Sequence[Comparison]) -> dict[Comparison, _Question]:
    """Return the comparisons that automatic seeds serve."""
    asked: dict[Comparison, _Question] = {}
    for grid in (grid for grid in study.grid if grid.seeds == AUTO):
        adapters = {system.key for system in possible_systems(study, grid) if system.mixture}
        for comparison in comparisons:
            is_by_default = not (grid.questions or any(_is_in_service(study, key) for key in comparison.systems))
            # Each pair of the question `domains` is one of `schemes` too.
            is_wanted = (is_by_default and not comparison.left_out) or comparison.question in grid.questions
            if is_wanted and not adapters.isdisjoint(comparison.systems):
                so_far = asked.get(comparison, _Question())
                places = [*so_far.domains, *grid.domains, *([] if grid.domains else [None])]
                asked[comparison] = _Question(tuple(dict.fromkeys(places)), so_far.is_named or bool(grid.questions))
    return asked


def _is_in_service(study: Study, system: str) -> bool:
    """The gate compares one seed with it, so more would be wasted. After a promotion it is even one of those seeds."""
    return bool(study.service) and system == LIVE_SYSTEM


def _status(
    board: Scoreboard,
    goal: Goal,
    comparison: Comparison,
    question: _Question,
    chosen: frozenset[str],
    loss: float | None,
) -> QuestionStatus:
    """`loss` is the decision's `max_loss`. A question that a grid names closes on the loss between its own two arms."""
    domains = question.domains
    scores = board.scores.get(goal.metric.name, {})
    contrast = headline_of(board, comparison, goal.metric.name)
    if contrast is None or any(system in chosen and system not in scores for system in comparison.systems):
        return QuestionStatus(comparison, "unscored")

    pairing = contrast.pairing(board, goal.metric.name)
    by_domain = {gap.domain: gap for gap in pairing.by_domain()} if any(domains) else {}
    weights = goal.weights_over(pairing.represented)
    asked = [(by_domain[domain], board.panel.only(domain)) for domain in domains if domain in by_domain]
    if None in domains or not asked:
        asked.append((pairing.weighted(goal.weighting, weights), weights))
    gaps = [gap for gap, _ in asked]
    if not any(gap.verdict in UNDECIDED for gap in gaps):
        return QuestionStatus(comparison, "settled", contrast.seeds, gaps)
    # The arms of rq5 are means over budgets, which nobody can choose.
    may_choose = not (question.is_named and comparison.question == "rq5")
    if question.is_named:
        mean = pairing.mean(weights) if may_choose and _is_noise(gaps[-1]) else None
        loss = max_loss([replace(mean, value=abs(mean.value))]) if mean else None
    if goal.margin and loss is not None and loss <= goal.margin:
        asked = [(gap, row) for gap, row in asked if gap.domain in by_domain]
        if not any(gap.verdict in UNDECIDED for gap, _ in asked):
            return QuestionStatus(comparison, "settled", contrast.seeds, gaps, max_loss=loss)

    # Holm's adjustment shares the 5% among the domains that have no verdict yet.
    sharing = sum(gap.verdict in UNDECIDED for gap in by_domain.values())
    seeds, prospects = contrast.seeds, []
    for more, systems in enumerate(_further_seeds(contrast, chosen), start=1):
        chances = (
            _chance(pairing, gap, row, seeds, more, *((sharing, False) if gap.domain in by_domain else (1, may_choose)))
            for gap, row in asked
        )
        prospects.append(Prospect(systems, max(chances)))
    has_hope = any(prospect.chance >= LEAST_CHANCE for prospect in prospects)
    return QuestionStatus(comparison, "open" if has_hope else "hopeless", seeds, gaps, prospects)


def _further_seeds(contrast: Contrast, chosen: frozenset[str]) -> Iterator[frozenset[str]]:
    """Yield the systems to add for one more seed, for two more, and so on. The arm with fewer seeds catches up."""
    comparison = contrast.comparison
    arms = list(zip((comparison.a, comparison.b), comparison.planned_runs, strict=True))
    for seeds in range(contrast.seeds + 1, max(len(runs) for _, runs in arms) + 1):
        if systems := {system for arm, runs in arms for run in runs[:seeds] for system in arm.systems(run)} - chosen:
            yield frozenset(systems)


def _is_noise(gap: Gap) -> bool:
    return gap.verdict == CANNOT_TELL and gap.limited_by != "judge"


def _chance(pairing: Pairing, gap: Gap, weights: Floats, seeds: int, more: int, tests: int, may_choose: bool) -> float:
    mean, margin = pairing.mean(weights), pairing.board.margins.get(pairing.metric, 0.0)
    if mean is None or not _is_noise(gap):
        return 0.0
    return mean.chance_of_verdict(seeds, more, margin, tests, may_choose)


def best_prospect(status: QuestionStatus, allowance: Allowance) -> Prospect:
    """Return the number of seeds that gives the most chance of a verdict for an hour."""
    return max(status.prospects, key=lambda prospect: _worth(prospect, allowance))


def _worth(prospect: Prospect, allowance: Allowance) -> float:
    return prospect.chance / max(allowance.hours_of(prospect.systems), 1e-9)


def _next_round(found: Sequence[QuestionStatus], allowance: Allowance) -> frozenset[str]:
    """Give each open question one more seed. Under a cap, the most promising ones first reserve what they will need."""
    still_open = [status for status in found if status.state == "open"]
    still_open.sort(key=lambda status: -_worth(best_prospect(status, allowance), allowance))
    added: frozenset[str] = frozenset()
    reserved: frozenset[str] = frozenset()
    for status in still_open:
        first = status.prospects[0].systems
        affordable = [
            prospect
            for prospect in status.prospects
            if prospect.chance >= LEAST_CHANCE
            and allowance.hours_of(reserved | prospect.systems) <= allowance.hours_left
        ]
        if affordable:
            reserved |= max(affordable, key=lambda prospect: _worth(prospect, allowance)).systems
        if affordable or not allowance.hours_of(first):
            added |= first
    return added
