"""How the entailment judge's own time grows with the minutes' length, and how many questions it puts to its model.

    python -m benchmarks.judge_scaling

The minutes are made from a template. No model runs: every answer is no, which leads to the most questions.
"""

import time
from collections.abc import Sequence
from typing import Any

from benchmarks.measuring import options_parser, show
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.evaluation.entailment_models import BEST, tuning_of
from meetmix_assets.llm.engine import Answer, Request

_SENTENCES = (60, 600, 1800)


class _Refuser:
    questions = 0

    def answer(self, requests: Sequence[Request], label: str) -> list[Answer]:
        self.questions += len(requests)
        return [Answer("0.0", 0, 0, "stop")] * len(requests)


def measure(sentences: int) -> dict[str, Any]:
    reference, minutes = (
        "\n".join(f"- Member {n} will {verb} the report on site {n + 7} by Friday." for n in range(sentences))
        for verb in ("send", "read")
    )
    engine, started = _Refuser(), time.process_time()
    judge = EntailmentJudge(engine, lambda texts: [len(text.split()) for text in texts], tuning_of(BEST))
    [facts] = judge.facts([reference])
    judge.kinds([(reference, facts.items)])
    judge.verdicts("completeness", [(minutes, facts.items)])
    judge.contradictions([(minutes, facts.items)])
    return {"cpu_seconds": round(time.process_time() - started, 3), "questions": engine.questions}


def main() -> None:
    options = options_parser(__doc__, rounds=None).parse_args()
    measure(_SENTENCES[0])  # The first use loads the rules for sentences.
    show({f"{sentences} sentences": measure(sentences) for sentences in _SENTENCES}, options)


if __name__ == "__main__":
    main()
