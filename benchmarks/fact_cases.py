"""How often the judge tells right minutes from wrong ones, in the forms that people write.

    python -m benchmarks.fact_cases [--cases FILE] [--study FILE]

A case is a line of {"id", "metric", "language", "reference", "right", "wrong"}. `right` says what the reference says
in other words, and `wrong` keeps its words or its layout but changes an owner, an outcome or a figure. A case is won if
`right` scores at least 0.6 on the metric, and more than `wrong`. It is lost if no fact has the metric's kind.

The bundled cases are model-written. Choose settings on cases/tuning.jsonl, and quote the default, cases/held_out.jsonl.
By default each case has the judge that `meetmix init` chooses on a CPU for its language.
"""

import sys
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.judging import CPU_JUDGE, MULTILINGUAL_JUDGE, facts_counting_for, judge_of, missing_facts, read_rows
from benchmarks.measuring import options_parser, show
from meetmix_assets.assets.workspace import Workspace
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.evaluation.judge import Judge
from meetmix_assets.study.metrics import KIND_METRICS

Case = dict[str, Any]

_LEAST_RIGHT_SCORE = 0.6
_SIDES = ("right", "wrong")


def scores_of(judge: Judge, case: Case) -> dict[str, float | None]:
    facts = facts_counting_for(judge, case["metric"], case["reference"])
    return {side: 1 - len(missing_facts(judge, facts, case[side])) / len(facts) if facts else None for side in _SIDES}


def is_listed(judge: Judge, case: Case, side: str) -> bool:
    """Whether the judge lists a contradiction in these minutes."""
    missing = missing_facts(judge, facts_counting_for(judge, case["metric"], case["reference"]), case[side])
    return any(judge.contradictions([(case[side], missing)])[0])


def is_won(right: float | None, wrong: float | None) -> bool:
    return right is not None and wrong is not None and right >= _LEAST_RIGHT_SCORE and right > wrong


def measure(cases: list[Case], study: str | None = None) -> dict[str, Any]:
    if unknown := sorted({repr(case["metric"]) for case in cases if case["metric"] not in KIND_METRICS}):
        raise MeetMixError(f"A case's metric must be one of {', '.join(KIND_METRICS)}, and not {', '.join(unknown)}.")
    scored, listed = [], dict.fromkeys(_SIDES, 0)
    for language, of_language in groupby(sorted(cases, key=lambda c: c["language"]), key=lambda c: c["language"]):
        workspace = Workspace.open(study or (CPU_JUDGE if language == ENGLISH else MULTILINGUAL_JUDGE))
        with judge_of(workspace, language) as judge:
            for case in of_language:
                scored.append((case, scores_of(judge, case)))
                listed = {side: count + is_listed(judge, case, side) for side, count in listed.items()}
    won: dict[str, list[bool]] = {}
    for case, scores in scored:
        for group in ("all", case["metric"], "English" if case["language"] == ENGLISH else "other languages"):
            won.setdefault(group, []).append(is_won(**scores))
    return {
        **{group: {"cases": len(its), "won": sum(its), "share": round(fmean(its), 3)} for group, its in won.items()},
        "minutes with a listed contradiction": listed,
        "lost": {case["id"]: scores for case, scores in scored if not is_won(**scores)},
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--cases", type=Path, default=Path(__file__).parent / "cases/held_out.jsonl")
    parser.add_argument("--study", help="a preset or a study file, whose judge is used for every case")
    options = parser.parse_args()
    try:
        cases = read_rows(options.cases, "id", "metric", "language", "reference", "right", "wrong")
        show(measure(cases, options.study), options)
    except MeetMixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
