"""Time the entailment judge beside transformers and beside 8-bit weights, and compare their answers on people's labels.

    python -m benchmarks.judge_precision --sample 30 --peers transformers int8

The labels and their halves are those of `judge_accuracy`. Every contender judges the same facts, taking turns, with
an empty cache. Changes are from MeetMix's own pass in float32, and the interval is over resampled meetings.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import torch
from sklearn.metrics import roc_auc_score
from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic
from transformers import AutoModelForSequenceClassification

from benchmarks.judge_accuracy import Meeting, add_label_options, halves, labelled, read_labels, resamples, sampled
from benchmarks.measuring import options_parser, show
from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.evaluation.entailment_judge import EntailmentJudge
from meetmix_assets.evaluation.entailment_models import BEST, tuning_of
from meetmix_assets.llm.cache import CachedEngine
from meetmix_assets.llm.deberta import DebertaClassifier
from meetmix_assets.llm.entailment_engine import EntailmentEngine, entailment_request
from meetmix_assets.llm.hub import ModelSource, resolve_commit

_TURNS = 4


class TransformersPeer(EntailmentEngine):
    """transformers' own forward pass in float32, on the same batches."""

    @cached_property
    def _classify(self) -> Callable[[list[Any]], Any]:
        model = self._source.load(AutoModelForSequenceClassification, dtype=torch.float32).eval()
        return lambda pairs: model(**self._tokenizer.pad(pairs, return_tensors="pt")).logits


class Int8Peer(EntailmentEngine):
    """MeetMix's forward pass with torch's dynamic quantisation, and a scale for each output channel."""

    @cached_property
    def _classify(self) -> Callable[[list[Any]], Any]:
        model = self._source.load(AutoModelForSequenceClassification, dtype=torch.float32).eval()
        classifier = DebertaClassifier(model)
        quantize_dynamic(model.deberta.encoder, {torch.nn.Linear: per_channel_dynamic_qconfig}, inplace=True)
        return lambda pairs: classifier([pair["input_ids"] for pair in pairs])


_PEERS = {"transformers": TransformersPeer, "int8": Int8Peer}


def compared(rows: pl.DataFrame, found: pl.DataFrame, in_float32: pl.DataFrame) -> dict[str, Any]:
    supported, new, old = rows["supported"].to_numpy(), found["support"].to_numpy(), in_float32["support"].to_numpy()
    changes = [roc_auc_score(supported[s], new[s]) - roc_auc_score(supported[s], old[s]) for s in resamples(rows)]
    return {
        "auc_change": round(changes[0], 4),
        "auc_change_interval": np.percentile(changes[1:], [2.5, 97.5]).round(4).tolist(),
        "probability_change": {
            "mean": round((new - old).mean(), 5),
            "mean_size": round(abs(new - old).mean(), 5),
            "largest": round(abs(new - old).max(), 5),
        },
        "verdicts_turned_to_yes": (found["verdict"] & ~in_float32["verdict"]).sum(),
        "verdicts_turned_to_no": (~found["verdict"] & in_float32["verdict"]).sum(),
    }


def measure(
    model: str, engines: Mapping[str, EntailmentEngine], meetings: list[Meeting], dimension: str
) -> dict[str, Any]:
    checks = [(meeting["transcript"], [row["text"] for row in meeting["sentences"]]) for meeting in meetings]
    seconds = dict.fromkeys(engines, 0.0)
    answers: dict[str, list[tuple[float | None, bool | None]]] = defaultdict(list)
    for engine in engines.values():  # Loading the model is not timed.
        list(engine.generate([entailment_request("It is loaded.", "It is ready.")]))
    per_turn = -(-len(checks) // _TURNS)
    with TemporaryDirectory() as folder:
        for turn in (checks[start : start + per_turn] for start in range(0, len(checks), per_turn)):
            for name, engine in engines.items():
                judge = EntailmentJudge(CachedEngine(engine, Path(folder, name)), engine.count_tokens, tuning_of(model))
                started = time.process_time()
                verdicts = judge.verdicts(dimension, turn)
                seconds[name] += time.process_time() - started
                answers[name] += zip(chain(*judge.support(dimension, turn)), chain(*verdicts), strict=True)
    rows = labelled(meetings)
    found = {name: pl.DataFrame(its, ["support", "verdict"], orient="row") for name, its in answers.items()}
    return {"model": model, "dimension": dimension, "facts": len(rows)} | {
        name: {
            "cpu_seconds_a_fact": round(seconds[name] / len(rows), 3),
            "auc": round(roc_auc_score(rows["supported"], its["support"]), 4),
            **({} if name == "float32" else compared(rows, its, found["float32"])),
        }
        for name, its in found.items()
    }


def main() -> None:
    parser = options_parser(__doc__, rounds=None)
    parser.add_argument("--model", default=BEST, help="a DeBERTa-v3 entailment model on the hub")
    parser.add_argument("--peers", nargs="+", choices=list(_PEERS), default=[], help="other contenders")
    add_label_options(parser)
    options = parser.parse_args()
    try:
        for_tuning, held_out = halves(read_labels(options))
        meetings = for_tuning if options.tuning else held_out
        meetings = sampled(meetings, options.sample) if options.sample else meetings
        source = ModelSource(options.model, resolve_commit(options.model, None))
        engines = {"float32": EntailmentEngine(source)} | {name: _PEERS[name](source) for name in options.peers}
        show(measure(options.model, engines, meetings, options.dimension), options)
    except MeetMixError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
