"""Making the decision: rank the systems, rule on the first, and find what it gains and loses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from meetmix_assets.core.text import Text, joined
from meetmix_assets.decision.baseline import against_baseline
from meetmix_assets.decision.cautions import cautions_on, collapsed_runs
from meetmix_assets.decision.gaps import EQUIVALENT, better_and_worse
from meetmix_assets.decision.goal import Goal, Options, goal_for
from meetmix_assets.decision.ranking import ComparisonContext, Entry, ranked
from meetmix_assets.decision.recipes import Recipe, recipe_named, recipes_of
from meetmix_assets.decision.result import (
    CLEAR,
    NONE_MEETS_FLOORS,
    Candidate,
    Decision,
    Gains,
    Loss,
    zero_shot_in,
)
from meetmix_assets.decision.rivals import compared_with_first, with_equivalents
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.verdict import Ruling, ruling_on
from meetmix_assets.study import Study, systems_of
from meetmix_assets.study.metrics import BERTSCORE_PARTS


def decide_study(study: Study, board: Scoreboard, options: Options | None = None) -> Decision:
    """Decide which of all the study's systems to use."""
    recipes = recipes_of(systems_of(study).values())
    baseline = recipe_named(study.baseline, recipes) if study.baseline else None
    return decide(board, recipes, goal_for(board, study.decision, options), baseline)


def decide(
    board: Scoreboard,
    recipes: Sequence[Recipe],
    goal: Goal,
    baseline: Recipe | None = None,
    is_about_recipes: bool = False,
) -> Decision:
    """Decide which of `recipes` to use.

    By default, the question is which system to deploy, and a recipe with one seed stands for its one adapter. With
    `is_about_recipes`, such a recipe gets no verdict.
    """
    context = ComparisonContext(replace(board, margins=goal.margins), goal, is_about_recipes)
    entries = with_equivalents(context, compared_with_first(context, ranked(context, recipes)))
    ruling = ruling_on(context, entries)
    ranking = [entry.candidate for entry in entries]
    has_leader = bool(entries) and ruling.verdict != NONE_MEETS_FLOORS
    losses = _losses(context, entries) if has_leader else []
    domains, meetings = _scope(context)
    rival = ruling.rival or (entries[1] if len(entries) > 1 else None)
    seen = [domain for domain in domains if domain in board.seen_series]
    collapsed, is_decided = collapsed_runs(context, entries), ruling.verdict in (CLEAR, EQUIVALENT)
    return Decision(
        goal=goal,
        metrics=board.usable_metrics,
        domains=domains,
        meetings=meetings,
        ranking=ranking,
        leader=ranking[0] if has_leader else None,
        verdict=ruling.verdict,
        headline=_headline(goal, domains, ruling, recipes, entries),
        reason=joined([ruling.reason, _on_series(board, seen)]) or None,
        max_loss=ruling.max_loss,
        baseline=against_baseline(context, recipes, baseline, entries, is_decided) if baseline else None,
        rival=rival.candidate if rival and has_leader else None,
        seen_series=seen,
        collapsed=list(collapsed),
        limited_by=ruling.limited_by,
        open_rival=rival.candidate if rival and ruling.is_noise else None,
        unreliable=goal.metric.name in board.unreliable,
        cheapest=_cheapest(goal, ruling, entries),
        gains=list(_gains(context, entries, rival, baseline)) if has_leader else [],
        losses=losses,
        cautions=cautions_on(context, recipes, entries, losses, collapsed),
    )


def _on_series(board: Scoreboard, seen: list[str]) -> str | None:
    sizes, counts = board.panel.meetings_by_domain, board.seen_series
    where = ", ".join(
        d if counts[d] == sizes[d] else f"{d} ({counts[d]:,} of {sizes[d]:,} test meetings)" for d in seen
    )
    said = f"In {where}, this is about new meetings of the series that training also has, and not new series."
    return said if seen else None


def _cheapest(goal: Goal, ruling: Ruling, entries: Sequence[Entry]) -> Candidate | None:
    if not goal.margin or ruling.max_loss is None or ruling.max_loss > goal.margin:
        return None
    usable = [entries[0].candidate, *(entry.candidate for entry in entries if entry.candidate.is_equivalent)]
    priced = [(c.cost.money, c) for c in usable if c.cost and c.cost.money is not None]
    return min(priced, key=lambda pair: pair[0])[1] if priced else None


def _scope(context: ComparisonContext) -> tuple[list[str], int]:
    """Return the domains that have both weight and scores, and the number of their scored meetings."""
    board, metric = context.board, context.goal.metric.name
    if not board.panel.meetings:
        return [], 0
    has_weight = context.weights_for(metric) > 0
    domains = [domain for domain, counts in zip(board.panel.names, has_weight, strict=True) if counts]
    return domains, int(board.panel.count(board.scored_meetings(metric))[has_weight].sum())


def _headline(
    goal: Goal, domains: list[str], ruling: Ruling, recipes: Sequence[Recipe], entries: Sequence[Entry]
) -> str:
    if not entries:
        return f"No system can be recommended: {ruling.claim}."
    if goal.untested or domains != [domain for domain, weight in goal.weights.items() if weight]:
        opening = f"Over {', '.join(domains)} alone"
    elif goal.weighting == "weighted":
        opening = "With the weights " + ", ".join(f"{domain} {goal.weights[domain]:.0%}" for domain in domains)
    else:
        opening = f"If all {'meetings' if goal.weighting == 'micro' else 'domains'} matter equally"
    planned = sum(len(recipe.systems) for recipe in recipes)
    scored = sum(len(entry.candidate.systems) for entry in entries)
    if scored < planned:
        opening += f", and of only {scored} of the {planned} systems"
    return Text(f"{opening}, ", ruling.claim, ".")


def _gains(
    context: ComparisonContext, entries: Sequence[Entry], rival: Entry | None, baseline: Recipe | None
) -> Iterator[Gains]:
    leader, deciding = entries[0], context.goal.metric.name
    by_name = {entry.name: entry for entry in entries}
    untrained = zero_shot_in([entry.candidate for entry in entries])
    roles = {
        "the baseline": baseline,
        "the runner-up": entries[1].recipe if len(entries) > 1 else None,
        "zero-shot": by_name[untrained.name].recipe if untrained else None,
        "the closest rival": rival and rival.recipe,
    }
    others = [(role, recipe) for role, recipe in roles.items() if recipe]
    others.sort(key=lambda other: not rival or other[1].systems != rival.recipe.systems)
    shown = set(leader.recipe.systems.values())
    for n, (role, recipe) in enumerate(others):
        metric = leader.judge_losses[0].metric if leader.judge_losses and n == 0 else deciding
        if shown.isdisjoint(recipe.systems.values()) and (contrast := context.contrast(leader.recipe, recipe, metric)):
            shown |= set(recipe.systems.values())
            name, pairing = contrast.names[1], contrast.pairing(context.board, metric)
            by_domain = {g.domain: g for g in pairing.by_domain() if g.domain in context.board.domains_for(metric)}
            overall = by_name[name].gap if name in by_name and metric == deciding else context.weighted_gap(pairing)
            is_partial = any(entry.recipe == recipe and entry.candidate.is_partial for entry in entries)
            yield Gains(name, role, metric, by_domain, overall, is_partial)


def _losses(context: ComparisonContext, entries: Sequence[Entry]) -> list[Loss]:
    """Return the leader's largest clear loss in each domain, on each metric that can be trusted."""
    largest: dict[tuple[str, str], Loss] = {}
    for metric in context.board.usable_metrics:
        if metric in BERTSCORE_PARTS and metric != context.goal.metric.name:
            continue  # Longer minutes gain on one and lose on the other.
        worse = better_and_worse(context.board, metric)[1]
        found = []
        for rival in entries[1:]:
            if contrast := context.contrast(entries[0].recipe, rival.recipe, metric):
                pairing = contrast.pairing(context.board, metric)
                gaps = pairing.by_domain()
                # Gaps that are each within noise can add up to a clear one.
                if metric != context.goal.metric.name and all(gap.verdict != worse for gap in gaps):
                    gaps = [context.weighted_gap(pairing)]
                found += [Loss(metric, contrast.names[1], gap) for gap in gaps if gap.verdict == worse]
        for loss in sorted(found, key=lambda loss: -abs(loss.gap.difference or 0)):
            largest.setdefault((loss.gap.domain, metric), loss)
    return sorted(largest.values(), key=lambda loss: loss.gap.domain)
