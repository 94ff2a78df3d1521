"""The gate: should one of the study's adapters replace the baseline?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from meetmix_assets.decision.gaps import EQUIVALENT, Gap
from meetmix_assets.decision.goal import Goal
from meetmix_assets.decision.ranking import WHAT_THE_JUDGE_FINDS, ComparisonContext, Entry, FloorStatus, entry_of
from meetmix_assets.decision.recipes import Recipe, recipe_named
from meetmix_assets.decision.scoreboard import MissingScores, Scoreboard
from meetmix_assets.decision.statistics.significance import Mean
from meetmix_assets.study.metrics import DEFAULT_METRIC

Verdict = Literal["promote", "undecided", "keep"]
Reason = Literal[
    "better",
    "within the margin",
    "cannot tell",
    "flawed meetings",
    "not audited",
    "not judged",
    "requirement unchecked",
    "partial",
    "not scored",
    "worse",
    "judged worse",
    "misses a requirement",
    "failed a check",
    "undone",
    "promoted before",
    "passed over",
]
VERDICTS: dict[Reason, Verdict] = {
    **dict.fromkeys(("better", "within the margin"), "promote"),
    **dict.fromkeys(("cannot tell", "flawed meetings", "not audited", "not judged"), "undecided"),
    **dict.fromkeys(("requirement unchecked", "partial", "not scored"), "undecided"),
    **dict.fromkeys(("worse", "judged worse", "misses a requirement", "failed a check"), "keep"),
    **dict.fromkeys(("undone", "promoted before", "passed over"), "keep"),
}


class Ground(NamedTuple):
    reason: Reason
    about: Sequence[str] = ()
    """The names of the checks, metrics, systems or versions that the reason concerns. It never quotes a meeting."""


@dataclass(frozen=True)
class Evaluation:
    """How one adapter stands to the baseline."""

    system: str
    reason: Reason
    about: Sequence[str] = ()
    gap: Gap | None = None
    """The adapter minus the baseline, at the goal's weights and on the meetings that both have."""
    by_domain: Sequence[Gap] = ()
    max_loss: float | None = None
    """With 95% confidence, it is at most this much worse than the baseline. This allows for the other candidates."""
    lacking: Sequence[MissingScores] = ()

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[self.reason]


@dataclass(frozen=True)
class Gate:
    goal: Goal
    baseline: str
    evaluations: Sequence[Evaluation]
    """The first is the one that the verdict is about."""
    candidates: int
    """How many adapters the bounds allow for."""
    meetings: Mapping[str, int]
    """The test meetings in each domain that has weight."""

    @property
    def first(self) -> Evaluation:
        return self.evaluations[0]

    @property
    def verdict(self) -> Verdict:
        return self.first.verdict


@dataclass(frozen=True)
class GateRules:
    """What the gate knows apart from the scores."""

    candidates: int
    """How many adapters had the chance to be promoted on these scores."""
    is_judged: bool = False
    """Whether the study has any adapter judged. The judge must then be heard on the one that is promoted."""
    doubt: Ground | None = None
    """What is wrong with the meetings, or not known of them. Nothing is promoted meanwhile."""


def pass_through_gate(
    board: Scoreboard,
    goal: Goal,
    recipes: Sequence[Recipe],
    adapters: Mapping[str, Ground | None],
    baselines: Sequence[Recipe],
    rules: GateRules,
) -> Gate:
    """Compare each adapter with the best of `baselines`. `adapters` has what already speaks against each."""
    context = ComparisonContext(replace(board, margins=goal.margins), goal)
    # The seeds of one recipe would otherwise be equal to each other.
    alone = {key: replace(recipe_named(key, recipes), only_system=key) for key in adapters}
    scores, partial = board.scores.get(goal.metric.name, {}), context.partial_by_metric([*alone.values(), *baselines])

    def entry(recipe: Recipe) -> Entry | None:
        systems = recipe.systems_in(scores)
        return entry_of(context, recipe, systems, partial) if systems else None

    def strength(recipe: Recipe) -> float:
        found = entry(recipe)
        return goal.metric.sign * found.candidate.score if found else float("inf")

    baseline = max(baselines, key=strength)
    versus = _Versus(context, baseline, entry(baseline), rules)
    evaluations = [versus.evaluate(recipe, entry(recipe), adapters[key]) for key, recipe in alone.items()]

    def precedence(found: Evaluation) -> tuple[int, bool, float, int]:
        lead = context.lead(found.gap) if found.gap else 0
        verdicts = list(dict.fromkeys(VERDICTS.values()))
        return verdicts.index(found.verdict), found.gap is None, -lead, list(VERDICTS).index(found.reason)

    meetings = {domain: size for domain, size in board.panel.meetings_by_domain.items() if goal.weights[domain]}
    name = baseline.name() if len(baseline.systems) > 1 else next(iter(baseline.systems.values()))
    return Gate(goal, name, sorted(evaluations, key=precedence), rules.candidates, meetings)


@dataclass(frozen=True)
class _Versus:
    """Only the baseline's scores count. Its own checks and requirements never keep it in service."""

    context: ComparisonContext
    baseline: Recipe
    baseline_entry: Entry | None
    rules: GateRules

    def evaluate(self, recipe: Recipe, entry: Entry | None, known: Ground | None) -> Evaluation:
        if known and known.reason == "passed over":
            again = self.evaluate(recipe, entry, None)
            return again if again.reason == "better" else Evaluation(again.system, *known)
        context, key, metric = self.context, recipe.name(), self.context.goal.metric.name
        lacking = self._lacking(key)
        if known and known.reason != "failed a check":
            return Evaluation(key, *known, lacking=lacking if known.reason == "not scored" else ())
        pairing = context.pairing(recipe, self.baseline, metric)
        if not (entry and self.baseline_entry and pairing):
            return Evaluation(key, *(known or Ground("not scored")), lacking=lacking)

        lead, gap = context.tested_lead(entry, self.baseline_entry), context.weighted_gap(pairing)
        loss = max(0.0, lead.margin_among(self.rules.candidates) - lead.value) if lead else None
        ground = known or self._veto(entry) or self._by_the_gap(entry, lead, gap)
        if VERDICTS[ground.reason] == "promote":
            ground = self._doubt(entry, lacking) or ground
        by_domain = [found for found in pairing.by_domain() if context.goal.weights[found.domain]]
        return Evaluation(key, *ground, gap, by_domain, loss, lacking if ground.reason == "not scored" else ())

    def _by_the_gap(self, entry: Entry, lead: Mean | None, gap: Gap) -> Ground:
        if entry.candidate.is_partial:
            return Ground("partial")
        if lead is None:
            return Ground("cannot tell", [gap.limited_by])
        error, margin = lead.margin_among(self.rules.candidates), self.context.goal.margin
        if lead.value > error and gap.verdict != EQUIVALENT:  # As in `advise`, a gap within the margin does not matter.
            return Ground("better")
        if margin and error - lead.value <= margin:
            return Ground("within the margin")
        return Ground("worse") if lead.value < -error else Ground("cannot tell", ["meetings"])

    def _veto(self, entry: Entry) -> Ground | None:
        if entry.worst_limit and entry.status >= FloorStatus.MISSED:
            return Ground("misses a requirement", [entry.worst_limit.label])
        losses = self.context.judge_losses(entry.recipe, [self.baseline])
        return Ground("judged worse", [loss.metric for loss in losses]) if losses else None

    def _doubt(self, entry: Entry, lacking: Sequence[MissingScores]) -> Ground | None:
        """Return what has to be known before an adapter that scores well enough may ship."""
        board = self.context.board
        if lacking:
            return Ground("not scored")
        if entry.worst_limit and entry.status == FloorStatus.UNKNOWN:
            return Ground("requirement unchecked", [entry.worst_limit.label])
        judged = [board.scores.get(m, {}) for m in ("faithfulness", "completeness") if m not in board.unreliable]
        unjudged = [r.name() for r in (entry.recipe, self.baseline) if not any(map(r.systems_in, judged))]
        return Ground("not judged", unjudged) if self.rules.is_judged and judged and unjudged else self.rules.doubt

    def _lacking(self, key: str) -> list[MissingScores]:
        board, goal = self.context.board, self.context.goal
        compared = {goal.metric.name, *(metric for metric in WHAT_THE_JUDGE_FINDS if metric not in board.unreliable)}
        # Likelihood needs no minutes. ROUGE does, so with it the checks of the adapter's minutes have run.
        own = {*compared, *goal.require, DEFAULT_METRIC}
        needed = dict.fromkeys(self.baseline.systems.values(), compared) | {key: own}
        return [missing for missing in board.lacking if needed.get(missing.system, set()) & set(missing.metrics)]
