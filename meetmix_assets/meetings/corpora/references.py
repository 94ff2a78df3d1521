"""One training reference for a meeting that has several (the paper's Appendix H)."""

from statistics import fmean

from rouge_score_rs.rouge_scorer import RougeScorer

from meetmix_assets.core.language import ENGLISH, split_sentences, words_of


def consolidate(references: dict[str, str], language: str = ENGLISH) -> str:
    """The reference that covers the others best: the highest mean ROUGE-Lsum recall against them."""
    texts = list(references.values())
    if len(texts) == 1:
        return texts[0]
    scorer, encoded = RougeScorer(["rougeLsum"], use_stemmer=language == ENGLISH), _encoded(texts, language)

    def coverage(position: int) -> float:
        others = encoded[:position] + encoded[position + 1 :]
        return fmean(scorer.score(other, encoded[position])["rougeLsum"].recall for other in others)

    return texts[max(range(len(texts)), key=coverage)]


def _encoded(texts: list[str], language: str) -> list[str]:
    """Put a sentence on each line and, outside English, a number for each word.

    This does not follow the scores' tokenisation, because another choice of reference would outdate adapters.
    """
    numbers: dict[str, str] = {}

    def numbered(sentence: str) -> str:
        return " ".join(numbers.setdefault(word, str(len(numbers))) for word in words_of(sentence))

    split = ([each for line in text.split("\n") for each in split_sentences(line, language)] for text in texts)
    return ["\n".join(sentences if language == ENGLISH else map(numbered, sentences)) for sentences in split]
