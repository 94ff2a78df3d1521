"""The entailment models that MeetMix recommends, and the settings that were chosen for each."""

from typing import NamedTuple

BEST = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
QUICK = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


class Doubt(NamedTuple):
    """A fact with a close sentence counts from `most` upwards, and from `least` if it also passes backwards."""

    least: float
    most: float


class Tuning(NamedTuple):
    threshold: float = 0.05
    """The default suits a model with a class for "neutral", which takes most of the probability of a paraphrase."""
    passage_tokens: int = 160
    tries_one_sentence: bool = False
    """Whether a fact is also checked against the closest sentence of minutes alone, where no other can distract."""
    doubt: Doubt | None = None
    """How a fact can count below the threshold, if most of its words are in one sentence of minutes."""


def tuning_of(model: str) -> Tuning:
    """A folder is known by its name. Changing a value here outdates that model's stored verdicts."""
    by_name = {name.partition("/")[2]: tuning for name, tuning in _TUNED.items()}
    return by_name.get(model.rpartition("/")[2], Tuning())


# From `benchmarks.judge_accuracy` and `benchmarks.planted_errors`, with `--tuning`.
_TUNED = {BEST: Tuning(0.7, 256, True, Doubt(0.05, 0.3)), QUICK: Tuning(0.25, 256, True, Doubt(0.02, 0.25))}
