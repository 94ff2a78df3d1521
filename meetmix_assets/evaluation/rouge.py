"""ROUGE F1, computed by rouge-score-rs.

Against an English reference it is exactly rouge-score's, with Porter stemming. That reads only a-z and 0-9, so in any
other language whole words are counted, unstemmed.
"""

from collections.abc import Sequence

from rouge_score_rs.rouge_scorer import RougeScorer

from meetmix_assets.core.language import ENGLISH, is_mostly_not_english_letters, split_sentences, words_of
from meetmix_assets.study.metrics import ROUGE_METRICS


def rouge_scores(
    minutes: Sequence[str], references: Sequence[Sequence[str]], language: str = ENGLISH
) -> list[dict[str, float]]:
    """For each meeting, each metric's maximum over that meeting's references, which are in `language`."""
    spell = _Spelling(language)
    targets = [spell(reference) for texts in references for reference in texts]
    candidates = [text for text, texts in zip(map(spell, minutes), references, strict=True) for _ in texts]
    results = iter(RougeScorer(list(ROUGE_METRICS), use_stemmer=spell.is_stemmed).score_batch(targets, candidates))
    by_meeting = ([next(results) for _ in texts] for texts in references)
    return [{metric: max(pair[metric].fmeasure for pair in pairs) for metric in ROUGE_METRICS} for pairs in by_meeting]


def defining_rouge_scores(minutes: str, references: Sequence[str], language: str = ENGLISH) -> dict[str, float]:
    """Compute one meeting's scores like `rouge_scores`, but with rouge-score itself, which can take seconds a pair."""
    from rouge_score.rouge_scorer import RougeScorer as DefiningScorer
    from rouge_score.tokenizers import DefaultTokenizer

    spell = _Spelling(language)
    # Without a tokenizer the scorer logs through absl, which installs a handler on the root logger.
    scorer = DefiningScorer(ROUGE_METRICS, tokenizer=DefaultTokenizer(use_stemmer=spell.is_stemmed))
    best = scorer.score_multi(list(map(spell, references)), spell(minutes))
    return {metric: float(best[metric].fmeasure) for metric in ROUGE_METRICS}


def lsum_recall(reference: str, candidate: str, language: str = ENGLISH) -> float:
    spell = _Spelling(language)
    scorer = RougeScorer(["rougeLsum"], use_stemmer=spell.is_stemmed)
    return float(scorer.score(spell(reference), spell(candidate))["rougeLsum"].recall)


def is_unseen_by_rouge(reference: str, language: str) -> bool:
    """Whether a reference counts as English, although most of its letters are ones that English ROUGE drops."""
    return language == ENGLISH and is_mostly_not_english_letters(reference)


class _Spelling:
    """Writes a text for rouge-score: a sentence on each line and, outside English, a number for each word."""

    def __init__(self, language: str) -> None:
        self._language, self.is_stemmed = language, language == ENGLISH
        self._numbers: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        sentences = (sentence for line in text.split("\n") for sentence in split_sentences(line, self._language))
        return "\n".join(sentences if self._language == ENGLISH else map(self._numbered, sentences))

    def _numbered(self, sentence: str) -> str:
        return " ".join(self._numbers.setdefault(word, str(len(self._numbers))) for word in words_of(sentence))
