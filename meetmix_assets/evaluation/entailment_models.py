"""The entailment models that MeetMix recommends, and the settings that were chosen for each."""

from typing import NamedTuple

BEST = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
QUICK = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


class KindThresholds(NamedTuple):
    """The least probabilities of the hypotheses that give a fact its kind."""

    decision: float = 0.7
    action_item: float = 0.75
    promise: float = 0.9
    figure: float = 0.85
    sure_decision: float = 0.975
    vote: float | None = 0.975
    """None for a model that takes almost anything for a vote."""


class Tuning(NamedTuple):
    threshold: float = 0.05
    """The default suits a model with a class for "neutral", which takes most of the probability of a paraphrase."""
    passage_tokens: int = 160
    sentence_threshold: float | None = None
    """What suffices from the closest statement of minutes alone, where no other can lend a name or a figure."""
    kinds: KindThresholds = KindThresholds()
    minutes_threshold: float | None = None
    """What a passage of minutes needs, if that is more than a passage of a transcript does."""


def tuning_of(model: str, threshold: float | None = None) -> Tuning:
    """A folder is known by its name. `threshold` is the user's own, and replaces all of the model's."""
    by_name = {name.partition("/")[2]: tuning for name, tuning in _TUNED.items()}
    tuned = by_name.get(model.rpartition("/")[2], Tuning())
    if threshold is None:
        return tuned
    return tuned._replace(
        threshold=threshold, sentence_threshold=tuned.sentence_threshold and threshold, minutes_threshold=None
    )


# From the tuning data of `judge_accuracy`, `planted_errors`, `fact_cases` and `fact_kinds` in benchmarks/. A change
# outdates the model's stored verdicts or kinds.
_TUNED = {
    BEST: Tuning(0.7, 256, 0.05),
    QUICK: Tuning(0.25, 256, 0.1, KindThresholds(0.2, 0.5, 0.97, 0.3)),
    MULTILINGUAL: Tuning(kinds=KindThresholds(0.9, 0.9, 0.7, 0.9, 0.9, None), minutes_threshold=0.25),
}
