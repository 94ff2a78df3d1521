"""The entailment models that MeetMix recommends, and the settings that were chosen for each."""

from typing import NamedTuple

BEST = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
QUICK = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


class Tuning(NamedTuple):
    threshold: float = 0.05
    """The default suits a model with a class for "neutral", which takes most of the probability of a paraphrase."""
    passage_tokens: int = 160
    sentence_threshold: float | None = None
    """What suffices from the closest statement of minutes alone, where no other can lend a name or a figure."""


def tuning_of(model: str, threshold: float | None = None) -> Tuning:
    """A folder is known by its name. `threshold` is the user's own, and replaces both of the model's."""
    by_name = {name.partition("/")[2]: tuning for name, tuning in _TUNED.items()}
    tuned = by_name.get(model.rpartition("/")[2], Tuning())
    return Tuning(threshold, tuned.passage_tokens, tuned.sentence_threshold and threshold) if threshold else tuned


# From `benchmarks.judge_accuracy` and `benchmarks.planted_errors`, with `--tuning`. A change outdates stored verdicts.
_TUNED = {BEST: Tuning(0.7, 256, 0.1), QUICK: Tuning(0.25, 256, 0.1)}
