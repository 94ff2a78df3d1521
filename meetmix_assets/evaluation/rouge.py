"""ROUGE F1, computed by rouge-score-rs.

On English it is exactly rouge-score's, with Porter stemming. That reads only a-z and 0-9, so each word of another
script or language is given to it as a code.
"""

from collections.abc import Sequence

from rouge_score_rs.rouge_scorer import RougeScorer

from meetmix_assets.core.language import ENGLISH, split_sentences, words_of
from meetmix_assets.core.orthography import NON_LATIN_LANGUAGES, folded, replace_other_scripts
from meetmix_assets.study.metrics import ROUGE_METRICS

# In a language of another script, the words in a-z are mostly English.
_STEMMED = NON_LATIN_LANGUAGES | {ENGLISH}


def rouge_scores(
    minutes: Sequence[str], references: Sequence[Sequence[str]], language: str = ENGLISH
) -> list[dict[str, float]]:
    """For each meeting, each metric's maximum over that meeting's references, which are in `language`."""
    targets = [_encoded(reference, language) for texts in references for reference in texts]
    encoded = (_encoded(text, language) for text in minutes)
    candidates = [text for text, texts in zip(encoded, references, strict=True) for _ in texts]
    results = iter(RougeScorer(list(ROUGE_METRICS), use_stemmer=language in _STEMMED).score_batch(targets, candidates))
    by_meeting = ([next(results) for _ in texts] for texts in references)
    return [{metric: max(pair[metric].fmeasure for pair in pairs) for metric in ROUGE_METRICS} for pairs in by_meeting]


def defining_rouge_scores(minutes: str, references: Sequence[str], language: str = ENGLISH) -> dict[str, float]:
    """Compute one meeting's scores like `rouge_scores`, but with rouge-score itself, which can take seconds a pair."""
    from rouge_score.rouge_scorer import RougeScorer as DefiningScorer
    from rouge_score.tokenizers import DefaultTokenizer

    # Without a tokenizer the scorer logs through absl, which installs a handler on the root logger.
    scorer = DefiningScorer(ROUGE_METRICS, tokenizer=DefaultTokenizer(use_stemmer=language in _STEMMED))
    best = scorer.score_multi([_encoded(text, language) for text in references], _encoded(minutes, language))
    return {metric: float(best[metric].fmeasure) for metric in ROUGE_METRICS}


def _encoded(text: str, language: str) -> str:
    """Write a text for rouge-score: a sentence on each line, and a code for each word that it would not read whole."""
    is_english = language == ENGLISH
    text = replace_other_scripts(text, lambda words: folded(words, language)) if is_english else folded(text, language)
    sentences = (sentence for line in text.split("\n") for sentence in split_sentences(line, language))
    return "\n".join(replace_other_scripts(each, _codes) if is_english else _codes(each) for each in sentences)


def _codes(text: str) -> str:
    """A code ends in a digit, so the stemmer leaves it alone."""
    return "".join(f" {w} " if w.isascii() and w.isalnum() else f" 0u{w.encode().hex()}0 " for w in words_of(text))
