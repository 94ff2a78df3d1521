"""How often the gate promotes an adapter that is worse than the baseline by more than the margin. The aim is 5%.

    python -m benchmarks.gate

Scores are drawn as in `benchmarks.false_positives`. Every candidate is truly worse by just over the margin, which is
the worst case, and a study counts if any of them is promoted. With several, the gate picks the one that looks best.
The power is how often it promotes when every candidate is as good as the baseline.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from benchmarks.false_positives import METRIC, SERIES, SHAPES, Case, meeting_sd, paper_case, plain_case
from benchmarks.measuring import options_parser, show
from meetmix_assets.decision.gate import GateRules, pass_through_gate
from meetmix_assets.decision.goal import goal_for
from meetmix_assets.decision.recipes import recipes_of
from meetmix_assets.decision.scoreboard import Scoreboard
from meetmix_assets.study import System
from meetmix_assets.study.decision import DecisionSettings

TRIALS = 1000
MARGIN = 0.05
CANDIDATES = (1, 2, 6)


def cases() -> dict[str, Case]:
    found = {f"{shape}, {n} meetings": plain_case(shape, 1, (0, 0), n) for shape, n in product(SHAPES, (8, 40))}
    for name in ("ami", "unequal"):
        found[f"series, {name}"] = Case("series", {name: SERIES[name]}, 1, correlation=0.3)
    return found | {"the paper's test sets": replace(paper_case(8_000_000, 1, 0.3), luck={})}


def promotion_rate(case: Case, trials: int, candidates: int, margin: float | None, worse_by: float, role: int) -> float:
    """The scores of a case have two shapes. `role` is the one that the baseline has, and the candidates the other."""
    adapters = [System(f"new-{n}", "model", f"scheme-{n}", 1000, "pruned", 42) for n in range(candidates)]
    baseline, *_ = recipes = recipes_of([System("live", "model", "frozen", frozen="live"), *adapters])
    promoted = 0
    for scores, _luck in case.studies(trials, 2 * candidates):
        new = {adapter.key: row - worse_by for adapter, row in zip(adapters, scores[1 - role :: 2, 0], strict=True)}
        board = Scoreboard(case.panel, {METRIC: {"live": scores[role, 0], **new}})
        goal = goal_for(board, DecisionSettings(margin=margin))
        gate = pass_through_gate(board, goal, recipes, dict.fromkeys(new), [baseline], GateRules(candidates))
        promoted += gate.verdict == "promote"
    return promoted / trials


def measured(name: str, case: Case, trials: int, candidates: int) -> dict[str, Any]:
    roles = (0, 1) if case.shape == "skewed" else (0,)
    return {
        "case": name,
        "candidates": candidates,
        "false_promotion": max(promotion_rate(case, trials, candidates, MARGIN, MARGIN + 1e-9, r) for r in roles),
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--trials", type=int, default=TRIALS)
    options = parser.parse_args()
    rows = [measured(name, case, options.trials, k) for (name, case), k in product(cases().items(), CANDIDATES)]
    power = {
        f"{n} meetings": promotion_rate(plain_case("like ROUGE", 1, (0, 0), n), options.trials, 1, MARGIN, 0, 0)
        for n in (20, 50, 100, 200)
    }
    worst = {k: max(row["false_promotion"] for row in rows if row["candidates"] == k) for k in CANDIDATES}
    spread = float(np.sqrt(2) * meeting_sd("like ROUGE"))
    show({"cases": rows, "worst_by_candidates": worst, "power": power, "sd_of_differences": spread}, options)


if __name__ == "__main__":
    main()
