"""Recommending the best system for a deployment, and saying how certain that choice is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from meetmix_assets.analysis.bootstrap import interval, resample
from meetmix_assets.analysis.deployment import Deployment
from meetmix_assets.analysis.detectable import Settling
from meetmix_assets.analysis.panel import Floats, Quantity, weighted
from meetmix_assets.analysis.recipes import Recipe
from meetmix_assets.analysis.scoreboard import Scoreboard
from meetmix_assets.analysis.significance import ALPHA, Significance, least_p_value, limited_by, significance
from meetmix_assets.core.errors import MeetMixError, some_of

CLEAR, CANNOT_TELL, POINT_ESTIMATE, NONE_MEETS_FLOORS = (
    "clear",
    "cannot tell",
    "point estimate",
    "none meets the floors",
)


@dataclass(frozen=True)
class Candidate:
    """One recipe in the ranking, averaged over those of its seeds that are scored."""

    name: str
    model: str
    scheme: str
    budget_tokens: int | None
    condition: str | None
    systems: list[str]
    score: float
    by_domain: dict[str, float | None]
    meets_floors: bool
    ci_low: float | None = None
    ci_high: float | None = None
    win_rate: float | None = None
    """The share of resamples in which this candidate scores highest among those that meet the floors."""
    floor_rate: float | None = None
    """The share of resamples in which this candidate meets the floors."""
    p_value: float | None = None
    """The p-value of the gap between this candidate and the leader."""


@dataclass(frozen=True)
class Advice:
    metric: str
    deployment: Deployment
    ranking: list[Candidate]
    """The candidates, best first. Those that meet the floors come before those that do not."""
    verdict: str
    limited_by: str | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    unreliable: bool = False
    """Whether the metric comes from a judge that failed its probes."""
    lower_is_better: bool = False
    """If true, the ranking starts at the lowest score, and a floor is the highest score that a domain may have."""
    to_settle: Settling | None = None
    """For an open verdict on a study's own scores, the seeds or meetings that would settle it, and their cost."""

    @property
    def leader(self) -> Candidate | None:
        return self.ranking[0] if self.ranking[0].meets_floors else None

    @property
    def is_undecided(self) -> bool:
        return self.verdict == CANNOT_TELL

    @property
    def zero_shot(self) -> Candidate | None:
        """The zero-shot candidate of the leader's base model if there is one, or else the best zero-shot candidate."""
        bases = [candidate for candidate in self.ranking if candidate.scheme == "zero-shot"]
        return min(bases, key=lambda base: base.model != self.ranking[0].model, default=None)

    def best_in(self, domain: str) -> Candidate:
        sign = -1 if self.lower_is_better else 1
        return max(self.ranking, key=lambda c: -np.inf if (score := c.by_domain[domain]) is None else sign * score)


def candidate_of(name: str, recipe: Recipe, systems: list[str], means: Floats, deployment: Deployment) -> Candidate:
    """Build a candidate from `means`, which holds its mean score in each domain, in the deployment's order."""
    score, meets_floors = _score_and_floors(means[:, None], deployment)
    return Candidate(
        *(name, recipe.model, recipe.scheme, recipe.budget_tokens, recipe.condition, systems),
        score=float(score[0]),
        by_domain={
            d: None if np.isnan(mean) else float(mean) for d, mean in zip(deployment.weights, means, strict=True)
        },
        meets_floors=bool(meets_floors[0]),
    )


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Sort the candidates, best first. If scores are equal, the one that costs least to train comes first."""
    return sorted(
        candidates, key=lambda c: (not c.meets_floors, -c.score, c.scheme != "zero-shot", c.budget_tokens or 0)
    )


def advise(board: Scoreboard, recipes: Sequence[Recipe], metric: str, deployment: Deployment) -> Advice:
    if not board.is_lower_better(metric):
        return _advise_on_highest(board, recipes, metric, deployment)
    # The lowest score is the highest of the negated scores.
    negated = replace(board, scores={metric: {system: -scores for system, scores in board.scores[metric].items()}})
    floors = {domain: -floor for domain, floor in deployment.floors.items()}
    advice = _advise_on_highest(negated, recipes, metric, replace(deployment, floors=floors))
    return replace(advice, deployment=deployment, ranking=list(map(_negated, advice.ranking)), lower_is_better=True)


def _negated(candidate: Candidate) -> Candidate:
    def minus(score: float | None) -> float | None:
        return None if score is None else 0.0 - score  # Unlike -score, this never gives -0.0.

    return replace(
        candidate,
        score=0.0 - candidate.score,
        by_domain={domain: minus(score) for domain, score in candidate.by_domain.items()},
        ci_low=minus(candidate.ci_high),
        ci_high=minus(candidate.ci_low),
    )


def _advise_on_highest(board: Scoreboard, recipes: Sequence[Recipe], metric: str, deployment: Deployment) -> Advice:
    comparable, *others = board.comparable(metric)
    scored = {
        _name(recipe, systems): (recipe, systems) for recipe in recipes if (systems := _scored(recipe, comparable))
    }
    by_seed, notes = _on_shared_meetings(board, {name: keys for name, (_, keys) in scored.items()}, metric, deployment)
    if apart := [system for group in others for system in group]:
        notes.append(f"Left out, since {metric} compares only systems that share a tokenizer: {some_of(apart)}.")
    quantities = [Quantity((rows,)) for rows in by_seed.values()]
    varies = all(board.panel.sizes(quantities[0])[1][_weights(deployment)[0] > 0] > 1)
    resampled = resample(board.panel, quantities, board.resamples, board.seed, list(by_seed))

    candidates, contenders = [], []
    for name, draws in zip(by_seed, resampled, strict=True):
        candidate = candidate_of(name, *scored[name], draws.means[:, 0], deployment)
        totals, meets_floors = _score_and_floors(draws.means, deployment)
        contenders.append(np.where(meets_floors & ~np.isnan(totals), totals, -np.inf)[1:])
        low, high = interval(totals) if varies else (None, None)
        floor_rate = float(meets_floors[1:].mean()) if deployment.floors else None
        candidates.append(replace(candidate, ci_low=low, ci_high=high, floor_rate=floor_rate))

    wins = (np.array(contenders) == np.max(contenders, axis=0)) & np.isfinite(contenders)
    rates = (wins / np.maximum(wins.sum(axis=0), 1)).mean(axis=1)  # A tie is shared.
    ranking = ranked([replace(c, win_rate=float(rate)) for c, rate in zip(candidates, rates, strict=True)])
    seeds = {name: len(systems) for name, (recipe, systems) in scored.items() if recipe.is_trained}
    return _with_verdict(Advice(metric, deployment, ranking, NONE_MEETS_FLOORS, notes=notes), board, by_seed, seeds)


def _on_shared_meetings(
    board: Scoreboard, systems: dict[str, list[str]], metric: str, deployment: Deployment
) -> tuple[dict[str, Floats], list[str]]:
    """Return each recipe's scores by seed on the meetings that every recipe has scores for, and notes for the user.

    Only shared meetings count, so that a system cannot gain from having no score on the hard ones.
    """

    def covers_the_weights(rows: Floats) -> bool:
        return all(board.panel.sizes(Quantity((rows,)))[0][_weights(deployment)[0] > 0])

    by_seed, notes = {}, []
    for name, keys in systems.items():
        rows = np.array([board.scores[metric][system] for system in keys])
        if not covers_the_weights(rows):
            notes.append(f"{name} is left out: it has no {metric} score in a domain that has weight.")
            continue
        by_seed[name] = rows
        if unscored := int((~Quantity((rows,)).is_scored).sum()):
            notes.append(
                f"{name} has no {metric} score on {unscored} of {len(board.panel.meetings)} meetings, so those "
                "meetings count for no system."
            )
    if not by_seed or not covers_the_weights(everything := np.vstack(list(by_seed.values()))):
        raise MeetMixError(
            f"In a domain that has weight, the systems have no meeting with a {metric} score in common. Choose other "
            "domains with --weights, or another --metric."
        )
    is_shared = Quantity((everything,)).is_scored
    return {name: np.where(is_shared, rows, np.nan) for name, rows in by_seed.items()}, notes


def _with_verdict(advice: Advice, board: Scoreboard, by_seed: dict[str, Floats], seeds: dict[str, int]) -> Advice:
    """Add the verdict, its reason and the p-values to the advice.

    The leader is clear only if it beats every rival, so the largest p-value decides and needs no adjustment.
    """
    if (leader := advice.leader) is None:
        return advice
    # A system that misses a floor by no more than noise may really meet it, so it still counts as a rival.
    rivals = {
        c.name: c
        for c in advice.ranking[1:]
        if c.meets_floors or not _clearly_under_a_floor(c, by_seed[c.name], board, advice.deployment)
    }
    gaps = [Quantity((by_seed[leader.name], -by_seed[rival])) for rival in rivals]
    results = significance(board.panel, gaps, board.seed, lambda _sizes: _weights(advice.deployment), board.test)
    tests = {rival: test for rival, (test,) in zip(rivals, results, strict=True)}
    p_values = {rival: test.p_value if test else 1.0 for rival, test in tests.items()}
    advice = replace(advice, ranking=[replace(c, p_value=p_values.get(c.name)) for c in advice.ranking])

    if leader.floor_rate is not None and leader.floor_rate < 1 - ALPHA:
        reason = f"It meets the floors in only {leader.floor_rate:.0%} of the resamples."
        return replace(advice, verdict=CANNOT_TELL, limited_by="meetings", reason=reason)
    if better := [name for name, candidate in rivals.items() if candidate.score > leader.score]:
        direction = "lower" if board.is_lower_better(advice.metric) else "higher"
        reason = f"{better[0]} scores {direction}, and misses a floor by so little that this may be noise."
        return replace(advice, verdict=CANNOT_TELL, limited_by="meetings", reason=reason)
    if not rivals:
        if len(advice.ranking) > 1:
            return replace(advice, verdict=CLEAR, reason="No other system meets the floors.")
        return replace(advice, verdict=CANNOT_TELL, reason="It is the only system that is scored.")
    rival = next((rival for rival in rivals if p_values[rival] > ALPHA), next(iter(rivals)))
    fewest = min((seeds[name] for name in (leader.name, rival) if name in seeds), default=0)
    test, is_clear = tests[rival], p_values[rival] <= ALPHA
    meetings, scored = len(board.panel.meetings), int(gaps[list(rivals).index(rival)].is_scored.sum())
    if (test is None or test.least_p > ALPHA) and scored < meetings and least_p_value(meetings, board.test) <= ALPHA:
        reason = (
            f"Only {scored} of the {meetings} test meetings have a score for both it and {rival}. The other scores are "
            "NULL, because minutes are missing or empty, or the judge failed: meeting_scores.caveat says which."
        )
        return replace(advice, verdict=CANNOT_TELL, limited_by="scores", reason=reason)
    return replace(
        advice,
        verdict=CLEAR if is_clear else CANNOT_TELL,
        limited_by=limited_by(test, fewest, is_clear),
        reason=_reason(rival, test, fewest),
    )


def _clearly_under_a_floor(candidate: Candidate, by_seed: Floats, board: Scoreboard, deployment: Deployment) -> bool:
    floors = np.array([deployment.floors.get(domain, np.nan) for domain, _ in board.panel.meetings])
    [tests] = significance(board.panel, [Quantity((by_seed - floors,))], board.seed, method=board.test)
    return any(
        test.p_value <= ALPHA and score < deployment.floors[domain]
        for (domain, score), test in zip(candidate.by_domain.items(), tests, strict=False)
        if test and score is not None
    )


def _reason(rival: str, test: Significance | None, seeds: int) -> str:
    if test is None or test.least_p > ALPHA:
        return f"There are too few test meetings for any gap to {rival} to be significant."
    margin = f"the test meetings leave a margin of ±{test.meeting_margin:.3f}, most of all in {test.noisiest_domain}"
    if test.seed_margin:
        margin += f", and the seeds leave a margin of ±{test.seed_margin:.3f}"
    return f"On its gap to {rival}, {margin}." + " A recipe with one seed may have been lucky or unlucky." * (
        seeds == 1
    )


def _scored(recipe: Recipe, scored: Sequence[str]) -> list[str]:
    return [recipe.systems[run] for run in recipe.runs_in(scored)]


def _name(recipe: Recipe, systems: list[str]) -> str:
    return systems[0] if len(systems) == 1 else recipe.name()


def _weights(deployment: Deployment) -> Floats:
    return np.array([list(deployment.weights.values())])


def _score_and_floors(means: Floats, deployment: Deployment) -> tuple[Floats, np.ndarray]:
    """Return the weighted score of each column of `means`, and whether that column meets the floors.

    `means` has a row for each domain. A floor on a domain with no score is not met.
    """
    rows = dict(zip(deployment.weights, means, strict=True))
    met = [np.ones(means.shape[1], bool), *(rows[domain] >= floor for domain, floor in deployment.floors.items())]
    return weighted(_weights(deployment), means)[0], np.all(met, axis=0)
