"""How each system compares with the one in use, for a study that names a baseline."""

from collections.abc import Sequence

from meetmix_assets.core.text import Text, joined, named, some_joined
from meetmix_assets.decision.contrasts import headline_of
from meetmix_assets.decision.gaps import (
    CANNOT_TELL,
    EQUIVALENT,
    HIGHER,
    LOWER,
    NEEDS_SEEDS,
    UNDECIDED,
    better_and_worse,
)
from meetmix_assets.decision.questions import against_the_baseline
from meetmix_assets.decision.ranking import WHAT_THE_JUDGE_FINDS, ComparisonContext, Entry
from meetmix_assets.decision.recipes import Recipe
from meetmix_assets.decision.result import BaselineResult, Challenger
from meetmix_assets.decision.rivals import contenders_in
from meetmix_assets.decision.statistics.significance import holm, is_significant

_MOST_NAMED = 3


def against_baseline(
    context: ComparisonContext,
    recipes: Sequence[Recipe],
    baseline: Recipe,
    ranking: Sequence[Entry] = (),
    is_decided: bool = False,
) -> BaselineResult | None:
    """Return the result on the goal's metric, or None if nothing can be compared.

    A pair that is in the `ranking` takes its verdict from there. If the choice `is_decided`, it is adjusted no further.
    """
    board, goal, metric = context.board, context.goal, context.goal.metric.name
    contrasts = list(filter(None, (headline_of(board, c, metric) for c in against_the_baseline(recipes, baseline))))
    if not contrasts:
        return None
    (better, worse), partial = better_and_worse(board, metric), context.partial_among(recipes)
    pairings = [contrast.pairing(board, metric) for contrast in contrasts]
    gaps, is_partial = list(map(context.weighted_gap, pairings)), [c.comparison.a.recipe in partial for c in contrasts]
    # Of many systems that are no better than the baseline, one would often seem to beat it by chance. Partial systems
    # are adjusted among themselves, so that they change no other system's verdict.
    adjusted = {
        family: holm([gap.p_value if flag == family else None for gap, flag in zip(gaps, is_partial, strict=True)])
        for family in (False, True)
    }
    challengers, ranked = [], _ranked_verdicts(ranking, baseline)
    for n, (contrast, pairing, gap) in enumerate(zip(contrasts, pairings, gaps, strict=True)):
        name, recipe = contrast.names[0], contrast.comparison.a.recipe
        verdict, is_final = ranked.get(name, gap.verdict), is_decided and name in ranked
        is_chance = verdict in (HIGHER, LOWER) and not is_final and not is_significant(adjusted[is_partial[n]][n])
        challengers.append(
            Challenger(
                name=name,
                gap=gap,
                verdict=CANNOT_TELL if is_chance else verdict,
                worse_in=[found.domain for found in pairing.by_domain() if found.verdict == worse],
                is_trained=recipe.is_trained,
                is_partial=is_partial[n],
                judged_worse=[loss.metric for loss in context.judge_losses(recipe, [baseline])],
            )
        )
    challengers.sort(key=lambda c: (not c.is_trained, c.is_partial, c.verdict != better, -context.lead(c.gap)))

    name = contrasts[0].names[1]
    meetings = int(board.panel.count(board.scored_meetings(metric))[[w > 0 for w in goal.weights.values()]].sum())
    groups = [[c for c in challengers if c.is_trained == is_trained] for is_trained in (True, False)]
    said = [_group_in_words(group, better, worse, meetings) for group in groups if group]
    against = f"On {goal.weighting} {goal.metric.label}, against the baseline " + named(name)
    sentence = Text(against, ": ", joined(said, ". Of the others: "), ".")
    verdicts = {challenger.verdict for challenger in challengers}
    is_open = better not in verdicts and not verdicts.isdisjoint(UNDECIDED)
    return BaselineResult(name, meetings, challengers, sentence, is_open)


def _ranked_verdicts(ranking: Sequence[Entry], baseline: Recipe) -> dict[str, str]:
    if ranking and ranking[0].recipe.systems == baseline.systems:
        return {
            e.name: {HIGHER: LOWER, LOWER: HIGHER}.get(e.gap.verdict, e.gap.verdict) for e in contenders_in(ranking)
        }
    found = next((entry for entry in contenders_in(ranking) if entry.recipe.systems == baseline.systems), None)
    return {ranking[0].name: found.gap.verdict} if found else {}


def _group_in_words(group: Sequence[Challenger], better: str, worse: str, meetings: int) -> str:
    most = _MOST_NAMED + (len(group) == _MOST_NAMED + 1)  # One name is shorter than its count.
    said = some_joined([_in_words(challenger, better, worse, meetings) for challenger in group], most, "; ")
    unnamed = ["partial" if challenger.is_partial else challenger.verdict for challenger in group[most:]]
    kinds = {better: "clearly better", worse: "clearly worse", "partial": "partial"}
    counts = ", ".join(f"{unnamed.count(kind)} {words}" for kind, words in kinds.items() if kind in unnamed)
    return said + f" ({counts})" if counts else said


def _in_words(challenger: Challenger, better: str, worse: str, meetings: int) -> str:
    gap, verdict = challenger.gap, challenger.verdict
    if gap.difference is None:
        return named(challenger.name) + " has too few scores to compare"
    outcome = {
        better: "is clearly better",
        worse: "is clearly worse",
        EQUIVALENT: "is within the margin",
        CANNOT_TELL: "cannot be told from it",
        NEEDS_SEEDS: "needs more seeds",
    }.get(verdict, f"has {verdict} to tell")
    size = f"{gap.difference:+z.3f}"
    if verdict == CANNOT_TELL and gap.ci_low is not None and gap.ci_high is not None:
        size += f", 95% interval {gap.ci_low:z.3f} to {gap.ci_high:z.3f}"
        if gap.ci_low > 0 or gap.ci_high < 0:
            size += ", before allowing for the number of systems"
    if gap.n < meetings:
        size += f", {'partial: ' if challenger.is_partial else ''}on {gap.n:,} of the {meetings:,} test meetings"
    against = [f"it is worse in {', '.join(challenger.worse_in)}"] if challenger.worse_in else []
    if challenger.judged_worse:
        against.append(f"the judge finds it clearly {WHAT_THE_JUDGE_FINDS[challenger.judged_worse[0]]}")
    but = f", but {' and '.join(against)}" if against and verdict != worse else ""
    return named(challenger.name) + f" {outcome} ({size}){but}"
