"""Time BERTScore for ten systems with roberta-base, against the bert-score package called once for each system.

    python -m benchmarks.bertscore

bert-score runs at the fastest of three batch sizes. It is told to add RoBERTa's leading space, which it otherwise drops
under transformers 5.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from benchmarks.measuring import options_parser, race, require, show
from benchmarks.real_meetings import extract, from_hub, real_meetings, reference_of
from meetmix_assets.evaluation.bertscore import BertScorer

MEETINGS, SYSTEMS = 6, 10


def main() -> None:
    options, meetings = options_parser(__doc__).parse_args(), real_meetings(MEETINGS)
    from bert_score import BERTScorer

    source, references = from_hub("FacebookAI/roberta-base"), list(map(reference_of, meetings))
    systems = [[extract(meeting, system) for meeting in meetings] for system in range(SYSTEMS)]
    theirs = BERTScorer(model_type=source.location, num_layers=10, use_fast_tokenizer=True)
    theirs._tokenizer = source.load(AutoTokenizer, add_prefix_space=True)
    found = {}

    def ours() -> None:
        with tempfile.TemporaryDirectory() as cache:
            scorer = BertScorer(source, cache=Path(cache), whole=False)
            found["ours"] = [
                [scorer.score(t, [r]).f1 for t, r in zip(texts, references, strict=True)] for texts in systems
            ]

    def seconds_at(batch_size: int) -> float:
        started = time.perf_counter()
        theirs.score(systems[0], references, batch_size=batch_size)
        return time.perf_counter() - started

    best = min((64, 4, 1), key=seconds_at)

    def peer() -> None:
        found["peer"] = [theirs.score(texts, references, batch_size=best)[2].tolist() for texts in systems]

    ours()
    peer()
    require((gap := float(np.abs(np.subtract(found["ours"], found["peer"])).max())) < 1e-4, f"a score, by {gap}")
    about = {"meetings": MEETINGS, "systems": SYSTEMS, "peer_batch_size": best, "largest_difference": gap}
    show(race({"ours": ours, "bert-score": peer}, options.rounds) | about, options)


if __name__ == "__main__":
    main()
