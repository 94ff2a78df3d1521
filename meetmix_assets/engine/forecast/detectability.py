"""What the study as planned can detect, and what more seeds or meetings would cost."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meetmix_assets.assets.answers.comparing import scoreboard, system_of
from meetmix_assets.assets.registry import STEPS
from meetmix_assets.assets.splits import without_seen_series
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.wording import counted, duration
from meetmix_assets.decision.gaps import NEEDS_SEEDS, TOO_FEW
from meetmix_assets.decision.ranking import are_partial
from meetmix_assets.decision.recipes import UNTRAINED, Recipe, recipes_of
from meetmix_assets.decision.result import Candidate, Decision
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.decision.statistics.detectable import (
    ASSUMED_CORRELATION,
    ASSUMED_PAIRED_SD,
    ASSUMED_SEED_SD,
    USUAL_MORE_MINUTES,
    Design,
    Remedy,
    Settling,
    Variances,
    detectable_gap,
    most_useful_minutes,
    remedies_for,
)
from meetmix_assets.decision.statistics.panel import Panel, Quantity
from meetmix_assets.engine.forecast.estimate import Estimator
from meetmix_assets.engine.forecast.sizes import OfflineSizes, Sizes
from meetmix_assets.engine.plan import Planner
from meetmix_assets.engine.selection import all_partitions
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY
from meetmix_assets.study.metrics import LIKELIHOOD

_ASSUMED_METRIC = "rougeLsum"


@dataclass(frozen=True)
class DetectableGaps:
    """The smallest gaps in one metric that two recipes with this many seeds are likely to show."""

    metric: str
    seeds: int
    gaps: dict[str, float | None]
    """By domain, and then for `macro`. None where no gap can get a verdict."""
    basis: str
    why_none: str


def detectable_gaps(workspace: Workspace, sizes: Sizes) -> Iterator[DetectableGaps]:
    """Yield the gaps for each number of seeds that the grid has or may reach, in ROUGE-Lsum and likelihood."""
    recipes, study = recipes_of(workspace.systems.values()), workspace.study
    if len(recipes) < 2:
        return
    board = scoreboard(Planner(workspace).job(Partition("contrasts", WHOLE_STUDY)))
    panel = board.panel if board.scores else planned_panel(workspace, sizes)
    if not panel.domains:
        return
    trained = [recipe for recipe in recipes if recipe.is_trained]
    at_the_cap = [recipe for recipe in recipes_of(workspace.with_every_seed.systems.values()) if recipe.is_trained]
    meetings, series = panel.sizes()
    count = len(panel.domains)
    for metric in (_ASSUMED_METRIC, LIKELIHOOD):
        if not (found := variances_for(board, recipes, metric, panel)):
            continue
        for seeds in sorted({len(recipe.systems) for recipe in trained + at_the_cap} or {1}):
            design = Design(meetings, series, seeds, min(2, len(trained)), study.metrics.significance_test)
            gaps = {d: detectable_gap(found[0], design, np.eye(count)[n], count) for n, d in enumerate(panel.names)}
            macro = detectable_gap(found[0], design, np.full(count, 1 / count))
            in_order = {domain: gaps[domain] for domain in study.domains if domain in gaps} | {"macro": macro}
            yield DetectableGaps(metric, seeds, in_order, found[1], NEEDS_SEEDS if design.needs_seeds else TOO_FEW)


def planned_panel(workspace: Workspace, sizes: Sizes) -> Panel:
    groups = {
        (domain, name): group
        for domain in workspace.study.domains
        for name, group in without_seen_series(sizes.meetings(domain, "train", "test"), domain)[
            "meeting_id", "group_id"
        ].rows()
    }
    by_group = workspace.study.metrics.resample_by == "group"
    return Panel.of(groups, {meeting: group for meeting, group in groups.items() if group and by_group})


def variances_for(
    board: Scoreboard, recipes: Sequence[Recipe], metric: str, panel: Panel
) -> tuple[Variances, str] | None:
    """Return the variances and where they come from, or None if they can be neither measured nor assumed."""
    systems = next(iter(board.comparable(metric)), [])
    scored = {
        recipe: np.array([board.scores[metric][recipe.systems[run]] for run in runs])
        for recipe in recipes
        if (runs := recipe.runs_in(systems))
    }
    # A partial system would shrink the meetings that all have.
    if counts := [board.panel.count(np.isfinite(rows).all(axis=0)) for rows in scored.values()]:
        kept = zip(scored.items(), counts, are_partial(counts), strict=True)
        scored = {recipe: rows for (recipe, rows), n, is_partial in kept if n.any() and not is_partial}
    trained = [rows for recipe, rows in scored.items() if recipe.is_trained]
    chosen = trained if len(trained) > 1 else list(scored.values())
    of_seeds = f"a standard deviation of {ASSUMED_SEED_SD} between seeds"
    if len(chosen) > 1:
        variances = Variances.of(board.panel, chosen, ASSUMED_SEED_SD)
        if variances.has_measured_seeds or not any(recipe.is_trained for recipe in recipes):
            return variances, f"is based on the scores of {len(chosen)} recipes"
        basis = f"is based on the scores of {len(chosen)} recipes, and assumes {of_seeds}"
    else:
        variances = Variances.assumed(*panel.sizes())
        basis = f"assumes {of_seeds}, and of {ASSUMED_PAIRED_SD} between meetings' paired differences"
        if (panel.sizes()[1] < panel.sizes()[0]).any():
            basis += f", with a correlation of {ASSUMED_CORRELATION} within a series"
    return (variances, basis) if metric == _ASSUMED_METRIC else None


def settling(workspace: Workspace, board: Scoreboard, decision: Decision) -> Settling | None:
    """Say what would settle an open verdict, or return None unless noise in the gap is all that keeps it open."""
    leader, rival = decision.leader, decision.open_rival
    if leader is None or rival is None or rival.gap is None:
        return None
    gap = abs(rival.gap.difference or 0.0)
    pair = [np.array([board.scores[decision.metric][system] for system in c.systems]) for c in (leader, rival)]
    is_assumable = decision.metric.startswith("rouge")
    variances = Variances.of(board.panel, pair, ASSUMED_SEED_SD * is_assumable)
    trained = [c for c in (leader, rival) if c.scheme not in UNTRAINED]
    meetings, series = board.panel.sizes(Quantity((np.vstack(pair),)))
    seeds = min((len(candidate.systems) for candidate in trained), default=1)
    design = Design(meetings, series, seeds, len(trained), board.test)
    weights = decision.goal.weights_over(board.represented(decision.metric, meetings))
    notes = []
    if trained and not variances.has_measured_seeds:
        notes.append(
            f"With one seed, the standard deviation between seeds is assumed to be {ASSUMED_SEED_SD}."
            if is_assumable
            else "With one seed, the variation between seeds is unknown and is not counted. Add a second seed first."
        )
    remedies = [
        replace(remedy, hours=_hours(workspace, remedy, trained, len(board.panel.meetings)))
        for remedy in remedies_for(gap, variances, design, weights)
    ]
    more_minutes = most_useful_minutes(gap, variances, design, weights, board.panel.names)
    return Settling(rival.name, gap, detectable_gap(variances, design, weights), remedies, notes, more_minutes)


def what_would_sharpen(board: Scoreboard, decision: Decision, found: Settling | None) -> str | None:
    """Say in one sentence what would most sharpen the answer."""
    labelled = dict(zip(board.panel.names, board.meetings_for(_ASSUMED_METRIC), strict=True)) if board.scores else {}
    if without := [domain for domain, weight in decision.goal.weights.items() if weight and not labelled[domain]]:
        domain = max(without, key=decision.goal.weights.__getitem__)
        return (
            f"To sharpen this, write minutes for about {USUAL_MORE_MINUTES} test meetings in {domain}, where none has "
            "any."
        )
    if found is None:
        return None
    options, more = [_remedy_in_words(remedy) for remedy in found.remedies], found.more_minutes
    if more and more.would_settle:
        options.append(f"written minutes for about {more.meetings} more test meetings in {more.domain} alone")
    if options:
        said = (
            f"To sharpen this, add {', or '.join(options)}: if the true gap to {found.rival} is the {found.gap:.4f} "
            "seen so far, that would probably settle it."
        )
    else:
        said = f"The gap to {found.rival}, {found.gap:.4f}, is too small for any affordable study to settle"
        if decision.limited_by == "seeds":
            said += "; more seeds would lower the possible loss most"
        elif more:
            said += f"; written minutes for more test meetings in {more.domain} would lower the possible loss most"
        said += "."
    meetings, series = board.panel.sizes()
    in_series = [
        d for d, is_so in zip(board.panel.names, series < meetings, strict=True) if is_so and d in decision.domains
    ]
    if in_series and "meetings" in said:
        said += f" In {', '.join(in_series)}, added meetings must come from new series."
    return " ".join([said, *found.notes])


def _remedy_in_words(remedy: Remedy) -> str:
    needed = [f"{counted(remedy.more_seeds, 'more seed')} of each trained recipe of the two"] * bool(remedy.more_seeds)
    if remedy.more_meetings:
        needed.append(f"{remedy.more_meetings:,} more test meetings, for {remedy.meetings_times:g} times as many")
    return " and ".join(needed) + ("" if remedy.hours is None else f" (about {duration(remedy.hours)})")


def _hours(workspace: Workspace, remedy: Remedy, trained: Sequence[Candidate], meetings: int) -> float | None:
    """Return the remedy's hours, or None if it needs training that was done elsewhere or corpora that are not here."""
    if remedy.more_seeds and any(workspace.systems[c.systems[0]].external for c in trained):
        return None
    estimator, planned = Estimator(workspace, OfflineSizes(workspace), gpu=None), all_partitions(workspace)

    def hours_of(systems: Container[str], is_training: bool) -> float:
        chosen = [p for p in planned if system_of(p) in systems and bool(STEPS[p.asset].training) == is_training]
        return sum(stage.hours for stage in estimator.stages(chosen))

    growth, one_seed = remedy.more_meetings / meetings, [candidate.systems[0] for candidate in trained]
    try:
        # Every system of the study is scored on the added meetings.
        hours = growth * hours_of(workspace.systems, is_training=False)
        of_a_seed = hours_of(one_seed, is_training=True) + (1 + growth) * hours_of(one_seed, is_training=False)
    except MeetMixError:
        return None
    return hours + remedy.more_seeds * of_a_seed
