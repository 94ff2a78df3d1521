"""`meetmix advise`: the advice, in words and tables or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from meetmix_assets.analysis.advice import CANNOT_TELL, Advice, advise
from meetmix_assets.analysis.deployment import Deployment, metric_named
from meetmix_assets.analysis.published import TEST_SIZES, published_advice, published_scores
from meetmix_assets.analysis.recipes import recipes_of
from meetmix_assets.analysis.scoreboard import LIKELIHOOD, METRIC_TITLES
from meetmix_assets.cli.console import print_table
from meetmix_assets.errors import MeetMixError, some_of
from meetmix_assets.evaluation.entailment_judge import ENTAILMENT_CAUTION
from meetmix_assets.evaluation.judge import DIMENSIONS
from meetmix_assets.pipeline.comparing import scoreboard
from meetmix_assets.pipeline.plan import Planner
from meetmix_assets.pipeline.probing import judge_cautions
from meetmix_assets.pipeline.workspace import Workspace
from meetmix_assets.progress import printable
from meetmix_assets.store.outputs import Partition
from meetmix_assets.study.grid import WHOLE_STUDY

_ROWS_SHOWN = 8


def advice_from_paper(metric: str, weights: Sequence[str], floors: Sequence[str]) -> Advice:
    known = published_scores()["metric"].unique(maintain_order=True)
    return published_advice(metric_named(metric, known), Deployment.parse(weights, floors, TEST_SIZES))


def advice_from_study(workspace: Workspace, metric: str, weights: Sequence[str], floors: Sequence[str]) -> Advice:
    planner = Planner(workspace)
    board = scoreboard(planner.job(Partition("contrasts", WHOLE_STUDY)))
    if not board.scores:
        raise MeetMixError(
            f"The study '{workspace.study.name}' has no current scores in {workspace.folder.root}. Build them with "
            "`meetmix run`, or ask for the paper's advice with --published."
        )
    metric = metric_named(metric, board.scores)
    deployment = Deployment.parse(weights, floors, board.panel.meetings_by_domain, metric)
    advice = advise(board, recipes_of(workspace.systems.values()), metric, deployment)
    planned = workspace.likelihood_systems if metric == LIKELIHOOD else list(workspace.systems)
    unscored = [system for system in planned if system not in board.scores[metric]]
    how = "judged" if metric in DIMENSIONS else "scored, or outdated"
    notes = [f"Left out, as not {how}: {some_of(unscored)}." if unscored else "", workspace.study.notice]
    if without := [system for system in workspace.systems if system not in planned]:
        notes.insert(0, f"Models behind an API and minutes made elsewhere have no likelihood: {some_of(without)}.")
    if metric in DIMENSIONS and workspace.study.judges_by_entailment:
        notes.insert(0, ENTAILMENT_CAUTION)
    unreliable, unprobed = judge_cautions(workspace, planner)
    if metric in unreliable:
        reason = f"These {metric} scores are UNRELIABLE: {unreliable[metric]}. Choose another judge or --metric."
        advice = replace(advice, verdict=CANNOT_TELL, limited_by="judge", reason=reason, unreliable=True)
    notes += [unprobed or ""] * (metric in DIMENSIONS)
    return replace(advice, notes=[*advice.notes, *filter(None, notes)])


def print_advice_as_json(advice: Advice) -> None:
    fields = {
        "metric": advice.metric,
        **asdict(advice.deployment),
        "verdict": advice.verdict,
        "unreliable": advice.unreliable,
        "best": asdict(advice.leader) if advice.leader else None,
        "domains": _domain_rows(advice),
        "limited_by": advice.limited_by,
        "reason": advice.reason,
        "ranking": list(map(asdict, advice.ranking)),
        "notes": advice.notes,
    }
    print(json.dumps(fields, indent=2))


def print_advice(advice: Advice) -> None:
    print(printable(_headline(advice)), end="\n\n")
    shown = advice.ranking[:_ROWS_SHOWN]
    shown += [base for base in [advice.zero_shot] if base and base not in shown]
    columns: dict[str, list[Any]] = {
        "system": [candidate.name for candidate in shown],
        "seeds": [len(candidate.systems) if candidate.condition and candidate.systems else None for candidate in shown],
        "score": [candidate.score for candidate in shown],
        "95% interval": [None if c.ci_low is None else f"{c.ci_low:.4f} to {c.ci_high:.4f}" for c in shown],
        # Resampling is overconfident with few meetings or seeds, which is just when the test cannot tell.
        "wins": [None if c.win_rate is None or advice.verdict == CANNOT_TELL else f"{c.win_rate:.1%}" for c in shown],
        "p against the first": [candidate.p_value for candidate in shown],
        "floors": [("met" if c.meets_floors else "not met") if advice.deployment.floors else None for c in shown],
    }
    _print_columns(columns, f"Weighted {METRIC_TITLES[advice.metric]}: {len(shown)} of {len(advice.ranking)} systems")
    rows = _domain_rows(advice)
    by_column = {name.replace("_", " "): [row[name] for row in rows] for name in rows[0]}
    _print_columns(by_column, f"What {advice.ranking[0].name} costs each domain")
    cure = {
        "seeds": "More seeds would do more than more test meetings.",
        "meetings": "More test meetings would do most.",
    }
    for line in filter(
        None, [" ".join(filter(None, [cure.get(advice.limited_by or ""), advice.reason])), *advice.notes]
    ):
        print(printable(line))


def _headline(advice: Advice) -> str:
    if (leader := advice.leader) is None:
        return "No system meets the floors."
    wins = "" if leader.win_rate is None else f", and wins {leader.win_rate:.1%} of the resamples"
    if advice.verdict == CANNOT_TELL:
        return f"Cannot tell. {leader.name} leads with {leader.score:.4f}, but that may be noise."
    untrained = " It needs no fine-tuning." if leader.scheme == "zero-shot" else ""
    basis = ", by the paper's point estimates" if leader.win_rate is None else ""
    return f"Best{basis}: {leader.name}. It scores {leader.score:.4f}{wins}.{untrained}"


def _domain_rows(advice: Advice) -> list[dict[str, Any]]:
    """`cost` is how far the first system lies under the one that is best in that domain."""
    first, base, rows = advice.ranking[0], advice.zero_shot, []
    for domain, weight in advice.deployment.weights.items():
        best = advice.best_in(domain)
        score, top = first.by_domain[domain], best.by_domain[domain]
        rows.append(
            {
                "domain": domain,
                "weight": weight,
                "floor": advice.deployment.floors.get(domain),
                "score": score,
                "zero_shot": base.by_domain[domain] if base else None,
                "cost": None if score is None or top is None else top - score,
                "best_there": best.name,
            }
        )
    return rows


def _print_columns(columns: dict[str, list[Any]], title: str) -> None:
    filled = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    rows = [["" if cell is None else cell for cell in row] for row in zip(*filled.values(), strict=True)]
    print_table(list(filled), rows, title)
    print()
