"""ROUGE F1 with Porter stemming, as rouge-score defines it and rouge-score-rs computes it."""

from collections.abc import Sequence

from rouge_score_rs.rouge_scorer import RougeScorer

from meetmix_assets.core.sentences import split_sentences
from meetmix_assets.study.metrics import ROUGE_METRICS


def rouge_scores(minutes: Sequence[str], references: Sequence[Sequence[str]]) -> list[dict[str, float]]:
    """For each meeting, each metric's maximum over that meeting's references."""
    targets = [_sentence_per_line(reference) for texts in references for reference in texts]
    candidates = [text for text, texts in zip(map(_sentence_per_line, minutes), references, strict=True) for _ in texts]
    results = iter(RougeScorer(list(ROUGE_METRICS), use_stemmer=True).score_batch(targets, candidates))
    by_meeting = ([next(results) for _ in texts] for texts in references)
    return [{metric: max(pair[metric].fmeasure for pair in pairs) for metric in ROUGE_METRICS} for pairs in by_meeting]


def defining_rouge_scores(minutes: str, references: Sequence[str]) -> dict[str, float]:
    """Compute one meeting's scores like `rouge_scores`, but with rouge-score itself, which can take seconds a pair."""
    from rouge_score.rouge_scorer import RougeScorer as DefiningScorer
    from rouge_score.tokenizers import DefaultTokenizer

    # Without a tokenizer the scorer logs through absl, which installs a handler on the root logger.
    scorer = DefiningScorer(ROUGE_METRICS, tokenizer=DefaultTokenizer(use_stemmer=True))
    best = scorer.score_multi(list(map(_sentence_per_line, references)), _sentence_per_line(minutes))
    return {metric: float(best[metric].fmeasure) for metric in ROUGE_METRICS}


def lsum_recall(reference: str, candidate: str) -> float:
    scorer = RougeScorer(["rougeLsum"], use_stemmer=True)
    return float(scorer.score(_sentence_per_line(reference), _sentence_per_line(candidate))["rougeLsum"].recall)


def is_unseen_by_rouge(text: str) -> bool:
    """Whether most of the text's letters are ones that ROUGE ignores. ROUGE drops everything but a-z and 0-9."""
    if text.isascii():
        return False
    letters = [character for character in text if character.isalpha()]
    return 2 * sum(letter.isascii() for letter in letters) < len(letters)


def _sentence_per_line(text: str) -> str:
    """Put each sentence on a separate line, because ROUGE-Lsum treats each line as a sentence."""
    return "\n".join(sentence for line in text.split("\n") for sentence in split_sentences(line))
