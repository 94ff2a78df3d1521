"""What a verdict leaves out, how to bring that back, and whatever else a reader must know to rely on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from meetmix_assets.core.text import Text, command, joined, named, some_joined, some_named
from meetmix_assets.decision.gaps import EQUIVALENT, Gap, better_and_worse
from meetmix_assets.decision.ranking import ComparisonContext, Entry
from meetmix_assets.decision.recipes import Recipe, recipe_named
from meetmix_assets.decision.result import Loss
from meetmix_assets.decision.scoreboard import MissingScores, Scoreboard
from meetmix_assets.decision.statistics.significance import is_significant
from meetmix_assets.study.metrics import BUILT_IN_METRICS, FACT_METRICS, KIND_METRICS, LIKELIHOOD, ROUGE_METRICS

_NO_WRITTEN_MINUTES = "no test meeting there has minutes that a person wrote"
_RUN, _NOT_JUDGED = command("run"), "Left out, as not judged"
_HOW_TO_BRING_BACK = {
    "missing": ("not scored yet", "Run " + _RUN),
    "outdated": ("outdated by a change since scoring", "Run " + _RUN + ", which retrains nothing"),
    "adapter outdated": (
        "outdated by a change that affects training",
        "Undo the change, or run " + command("run --rebuild"),
    ),
}
COLLAPSE = 0.25
"""A run has collapsed if it clearly falls short of its recipe's best seed by more than this share of that score."""


def cautions_on(
    context: ComparisonContext,
    recipes: Sequence[Recipe],
    entries: Sequence[Entry],
    losses: Sequence[Loss],
    collapsed: Mapping[str, Gap],
) -> list[str]:
    board, metric = context.board, context.goal.metric.name
    systems = [system for recipe in recipes for system in recipe.systems.values()]
    return [
        *_collapses(collapsed),
        *_losses(board, entries, losses),
        *_systems_left_out(context, systems, entries),
        *_coverage(context, entries),
        *_domains_left_out(context),
        *_metrics_left_out(board, metric, systems),
        *_facts_unchecked(context, entries),
        *_judged_sample(board),
        *(board.judge_cautions if any(judged in board.scores for judged in FACT_METRICS) else []),
        *_rubrics(board),
        *_one_seed(context, entries),
    ]


def collapsed_runs(context: ComparisonContext, entries: Sequence[Entry]) -> dict[str, Gap]:
    """Return each collapsed system's gap to the best seed of its recipe."""
    board, metric, found = context.board, context.goal.metric, {}
    on_adapters = replace(context, is_about_recipes=False)
    for entry in (entry for entry in entries if len(entry.candidate.systems) > 1):
        weights = context.goal.weights_over(board.represented(metric.name, entry.meetings))
        [rows] = board.pooled(metric.name, entry.candidate.systems).filled_terms
        means = board.panel.sums(rows) / np.maximum(entry.meetings, 1) @ weights
        scores = dict(zip(entry.candidate.systems, metric.sign * means, strict=True))
        best = max(scores, key=scores.__getitem__)
        for system in (
            system for system, score in scores.items() if scores[best] - score > COLLAPSE * abs(scores[best])
        ):
            run, sibling = (recipe_named(key, [entry.recipe]) for key in (system, best))
            pairing = on_adapters.pairing(run, sibling, metric.name)
            if pairing and is_significant((gap := context.weighted_gap(pairing)).p_value):
                found[system] = gap
    return found


def _collapses(collapsed: Mapping[str, Gap]) -> Iterator[str]:
    if which := [
        named(system) + f" ({gap.score_a:.3f} against {gap.score_b:.3f})" for system, gap in collapsed.items()
    ]:
        yield Text(
            "Far worse than another seed of the same recipe: " + some_joined(which, 3),
            ". Read the minutes and the training curve. Where runs can collapse, a few seeds can show a gap that is "
            "not real.",
        )


def not_scored(lacking: Iterable[MissingScores], what: str = "Left out, as") -> list[str]:
    """Return a sentence for each reason that these scores are not current, with the command that builds them."""
    systems: dict[str, dict[str, None]] = {}
    for missing in lacking:
        systems.setdefault(missing.why, {})[missing.system] = None
    return [
        Text(f"{what} {state}: ", some_named(list(systems[why])), ". ", cure, ".")
        for why, (state, cure) in _HOW_TO_BRING_BACK.items()
        if why in systems
    ]


def untrusted(board: Scoreboard) -> list[str]:
    """Return a sentence for each kind of score that is stored, but is in no verdict."""
    said = [
        f"{board.metrics[metric].title} is UNRELIABLE: {why}. It is left out of every verdict until a judge passes."
        for metric, why in board.unreliable.items()
        if metric in board.scores
    ]
    if board.unread:
        counts = board.panel.count(np.any(list(board.unread.values()), axis=0))
        where = [
            f"{count:,} of the {size:,} meetings in {domain}"
            for (domain, size), count in zip(board.panel.meetings_by_domain.items(), counts, strict=True)
            if count
        ]
        said.append(
            f"References that count as English are in another script in {', '.join(where)}, so those ROUGE scores "
            "from an earlier release are left out of every mean and verdict. Run " + _RUN + " to score them again."
        )
    return said


def _losses(board: Scoreboard, entries: Sequence[Entry], losses: Sequence[Loss]) -> Iterator[str]:
    by_domain: dict[str, dict[str, list[str]]] = {}
    for loss in losses:
        size = f"{board.metrics[loss.metric].title} by {abs(loss.gap.difference or 0):.3f}"
        by_domain.setdefault(loss.gap.domain, {}).setdefault(loss.rival, []).append(size)
    for domain, by_rival in by_domain.items():
        than = joined((named(rival) + f" ({', '.join(sizes)})" for rival, sizes in by_rival.items()), " and than ")
        where = f"In {domain}" if domain in board.panel.names else "Overall"
        yield Text(f"{where}, ", named(entries[0].name), " is clearly worse than ", than, ".")


def _systems_left_out(context: ComparisonContext, systems: Sequence[str], entries: Sequence[Entry]) -> Iterator[str]:
    board, metric = context.board, context.goal.metric
    lacking = [missing for missing in board.lacking if metric.name in missing.metrics and missing.system in systems]
    yield from not_scored(lacking)

    accounted = {missing.system for missing in lacking} | {s for entry in entries for s in entry.candidate.systems}
    scores, comparable = board.scores.get(metric.name, {}), next(iter(board.comparable(metric.name)), [])
    others: dict[str, list[str]] = {}
    for system in (system for system in systems if system not in accounted):
        if system in comparable:
            why = f"Not ranked, with no usable {metric.title} score in any domain that you weighted"
        elif system in scores:
            why = "Left out, since likelihood compares only systems that share a tokenizer"
        elif metric.name == LIKELIHOOD:
            why = "Left out, since models behind an API and minutes made elsewhere have no likelihood"
        else:
            why = _NOT_JUDGED
        others.setdefault(why, []).append(system)
    cure = {_NOT_JUDGED: " Add them to judge.systems, and run " + _RUN + "."}
    yield from (Text(f"{why}: ", some_named(names), ".", cure.get(why)) for why, names in others.items())


def _coverage(context: ComparisonContext, entries: Sequence[Entry]) -> Iterator[str]:
    """Yield a sentence for each candidate that lacks some of the scores that others have."""
    board, metric = context.board, context.goal.metric.name
    weights = context.weights_for(metric)
    tested = board.meetings_for(metric)
    if metric in ROUGE_METRICS and board.unread:  # `untrusted` speaks of the meetings that ROUGE reads for nobody.
        tested = board.panel.count(board.scored_meetings(metric))
    total = int(tested[weights > 0].sum())
    better, worse = better_and_worse(board, metric)
    on_those = {better: "is clearly better", worse: "is clearly worse", EQUIVALENT: "is within the margin"}
    short = [entry for entry in entries if entry.candidate.meetings < total]
    for entry in short[:5]:
        said = (
            named(entry.name) + f" has a usable score on only {entry.candidate.meetings:,} of {total:,} test meetings"
        )
        if absent := [d for d, w, n in zip(board.panel.names, weights, entry.meetings, strict=True) if w and not n]:
            said += f", and on none in {', '.join(absent)}"
        said += ". It is compared with each system on the meetings that both have"
        if entry.candidate.is_partial and entry.candidate.gap:
            outcome = on_those.get(entry.candidate.gap.verdict, "cannot be told from it")
            said += ", and there " + named(entries[0].name) + f" {outcome}"
        yield said + ". The column meeting_scores.caveat says why it has none on the other meetings."
    if rest := [entry.name for entry in short[5:]]:
        yield "These lack some scores too: " + some_named(rest) + "."


def _domains_left_out(context: ComparisonContext) -> Iterator[str]:
    board, goal = context.board, context.goal
    if goal.untested and board.scores:
        yield f"Left out, as having no test meetings: {', '.join(goal.untested)}."
    explained = [
        *board.domains_for(goal.metric.name),
        *(board.unread_domains if goal.metric.name in ROUGE_METRICS else []),
    ]
    unscored = [domain for domain, weight in goal.weights.items() if weight and domain not in explained]
    applying = dict(zip(board.panel.names, board.meetings_for(goal.metric.name), strict=True)) if board.applies else {}
    if without := [domain for domain in unscored if goal.metric.name in board.applies and not applying[domain]]:
        lack = (
            f"their references have no {goal.metric.name}" if goal.metric.name in KIND_METRICS else _NO_WRITTEN_MINUTES
        )
        yield f"Left out, as {lack}: {', '.join(without)}."
        unscored = [domain for domain in unscored if domain not in without]
    if unscored and goal.metric.name in board.scores:
        yield (
            f"No system has a {goal.metric.title} score in {', '.join(unscored)}, which is left out. The column "
            "meeting_scores.caveat says why."
        )


def _metrics_left_out(board: Scoreboard, deciding: str, systems: Sequence[str]) -> Iterator[str]:
    yield from untrusted(board)
    said = {missing.system for missing in board.lacking if deciding in missing.metrics}
    by_metrics: dict[str, list[MissingScores]] = {}
    for missing in board.lacking:
        if missing.system in systems and missing.system not in said:
            titles = ", ".join(board.metrics[metric].title for metric in missing.metrics)
            by_metrics.setdefault(titles, []).append(missing)
    for titles, lacking in by_metrics.items():
        yield from not_scored(lacking, f"{titles}: left out where")


def _facts_unchecked(context: ComparisonContext, entries: Sequence[Entry]) -> Iterator[str]:
    board = context.board
    if len(entries) < 2:
        return
    judged = [metric for metric in ("completeness", "faithfulness") if metric in board.usable_metrics]
    unjudged = [
        entry.name for entry in entries if not any(entry.recipe.systems_in(board.scores[metric]) for metric in judged)
    ]
    is_wording = context.goal.metric.name in BUILT_IN_METRICS and context.goal.metric.name not in FACT_METRICS
    what = "Only wording was compared" if is_wording else "The facts were not compared"
    risk = "minutes that reverse a decision can score well"
    if entries[0].name in unjudged or len(unjudged) == len(entries) - 1:
        if context.goal.metric.name not in FACT_METRICS:
            yield f"{what}, and {risk}. To check the facts, list the systems in judge.systems, with a reliable judge."
    elif unjudged:
        yield f"{what} with " + some_named(unjudged) + ", which the judge has not scored."


def _judged_sample(board: Scoreboard) -> Iterator[str]:
    if np.max(board.stands_for.get("faithfulness", 1)) > 1:
        judged, tested = board.meetings_for("faithfulness").sum(), len(board.panel.meetings)
        yield f"The judge scored a sample of {judged:,} of the {tested:,} test meetings. Its intervals allow for that."


def _rubrics(board: Scoreboard) -> Iterator[str]:
    for metric in (metric for name, metric in board.metrics.items() if metric.rubric_model and name in board.scores):
        said = (
            f"{metric.title} is a rubric that {metric.rubric_model} scores, and nobody has validated it: MeetMix has "
            "not tested it on known answers or against people's ratings. Its intervals do not allow for that model's "
            "bias."
        )
        if np.max(board.stands_for.get(metric.name, 1)) > 1:
            rated, tested = board.meetings_for(metric.name).sum(), len(board.panel.meetings)
            said += f" It scored a sample of {rated:,} of the {tested:,} test meetings."
        yield said


def _one_seed(context: ComparisonContext, entries: Sequence[Entry]) -> Iterator[str]:
    lone = [entry.name for entry in entries if entry.recipe.is_trained and len(entry.candidate.systems) == 1]
    if lone and len(entries) > 1:
        said = "With one seed, a verdict describes that adapter and not its recipe: " + some_named(lone, 3)
        yield said + ". Another seed may do better or worse."
