"""Time ROUGE-1, 2, L and Lsum against rouge-score, on real minutes. Both sides use the same sentence splitting.

python -m benchmarks.rouge
"""

from benchmarks.measuring import options_parser, race, require, show
from benchmarks.real_meetings import extract, real_meetings
from meetmix_assets.evaluation.rouge import defining_rouge_scores, rouge_scores

MEETINGS = 60


def main() -> None:
    options, meetings = options_parser(__doc__).parse_args(), real_meetings(MEETINGS)
    minutes, references = [extract(m, 0) for m in meetings], [list(m.references.values()) for m in meetings]

    def ours() -> object:
        return rouge_scores(minutes, references)

    def peer() -> object:
        return list(map(defining_rouge_scores, minutes, references))

    require(ours() == peer(), "a value")
    show(race({"ours": ours, "rouge-score": peer}, options.rounds) | {"meetings": MEETINGS}, options)


if __name__ == "__main__":
    main()
