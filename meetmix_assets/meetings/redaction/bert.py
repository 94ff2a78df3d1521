"""The built-in recogniser: BERT, fine-tuned on CoNLL-2003's English names."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import regex

from meetmix_assets.core.language import ENGLISH, split_sentences
from meetmix_assets.llm.hub import ModelSource
from meetmix_assets.meetings.redaction.lexicon import (
    INTERJECTIONS,
    ROLES,
    WORD,
    is_common_name,
    is_given_name,
    is_ordinary,
    key_of,
)
from meetmix_assets.meetings.redaction.recogniser import Text

# With other revisions, other words would be replaced and the adapters outdated.
CASED = ModelSource("dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc")
UNCASED = ModelSource("dslim/bert-base-NER-uncased", "301540b48433e31000058882c971ddd7bc726547")
"""It reads what has no capitals to go by, such as automatic captions, in which the other finds almost no name."""
_VERSION = 1

# The least probability that a word is a person's name. They were chosen on AMI's training and dev meetings.
_FOR_AN_ORDINARY_WORD, _FOR_A_RARE_WORD, _FOR_A_GIVEN_NAME = 0.5, 0.05, 0.001
_MOST_TOKENS, _OVERLAP, _BATCH_TOKENS = 128, 16, 768
_CAPITALISED = regex.compile(r"\p{Lu}\p{Ll}")
_LABEL_OR_LINE = regex.compile(r"^[^:\n]{1,60}: |.+", regex.MULTILINE)

_Chances = dict[int, float]
"""For each token, by where it starts, the probability that it is in a person's name."""


class BertRecogniser:
    identity = f"{CASED.identity} and {UNCASED.identity}, version {_VERSION}"

    def reads(self, language: str) -> bool:
        return language == ENGLISH

    def name_starts(self, groups: Sequence[Sequence[Text]]) -> Iterator[list[set[int]]]:
        try:
            for group in groups:
                texts = [list(_sentences(text)) for text, _ in group]
                names = _names_in(list(dict.fromkeys(sentence for text in texts for _, sentence in text)))
                yield [{start + offset for start, sentence in text for offset in names[sentence]} for text in texts]
        finally:
            _model.cache_clear()


def _sentences(text: str) -> Iterator[tuple[int, str]]:
    for line in _LABEL_OR_LINE.finditer(text):
        start = line.start()
        for sentence in split_sentences(line[0]):
            yield start, sentence
            start += len(sentence)


def _names_in(sentences: list[str]) -> dict[str, set[int]]:
    """The models read only the sentences with a word that could be a name, which are a tenth of a meeting."""
    names: dict[str, set[int]] = {sentence: set() for sentence in sentences}
    for source, candidates_in in ((CASED, _capitalised_candidates), (UNCASED, _caseless_candidates)):
        candidates = {sentence: found for sentence in sentences if (found := candidates_in(sentence))}
        for sentence, chances in zip(candidates, _chances(source, list(candidates)), strict=True):
            names[sentence] |= {at for at, least in candidates[sentence].items() if chances.get(at, 0) > least}
    return names


def _capitalised_candidates(sentence: str) -> dict[int, float]:
    """Return where each word starts that could be a name, and the probability that it needs."""
    candidates = {}
    for number, word in enumerate(WORD.finditer(sentence)):
        key = key_of(word[0])
        if not word[0][0].isupper() or word[0].isupper() or key in INTERJECTIONS or key in ROLES:
            continue
        if number or not _is_a_word(key) or is_given_name(key):
            candidates[word.start()] = _least_chance(key)
    return candidates


def _caseless_candidates(sentence: str) -> dict[int, float]:
    words = {word.start(): word[0] for word in WORD.finditer(sentence) if len(word[0]) > 2}
    caseless = {at: key_of(word) for at, word in words.items() if word.islower() or word.isupper()}
    rare = {at: key for at, key in caseless.items() if not _is_a_word(key)}
    common = {at: key for at, key in caseless.items() if is_common_name(key) and key not in INTERJECTIONS}
    # Among capitals, a word in lower case is a name only by a slip, and one in upper case is mostly an acronym.
    if _CAPITALISED.search(sentence) and not any(map(is_given_name, rare.values())):
        return {}
    if not rare and not any(map(is_given_name, common.values())):
        return {}
    return {at: _least_chance(key) for at, key in (rare | common).items()}


def _least_chance(key: str) -> float:
    return _FOR_AN_ORDINARY_WORD if _is_a_word(key) else _FOR_A_GIVEN_NAME if is_given_name(key) else _FOR_A_RARE_WORD


def _is_a_word(key: str) -> bool:
    """The cased model's vocabulary has the frequent words, and has a name in lower case only if it is one of them."""
    return is_ordinary(key) or key in _vocabulary()


def _chances(source: ModelSource, sentences: list[str]) -> list[_Chances]:
    if not sentences:
        return []
    import torch

    tokenizer, model = _tokenizer(source), _model(source)
    person = [number for number, label in model.config.id2label.items() if label.endswith("PER")]
    options = {"max_length": _MOST_TOKENS, "stride": _OVERLAP, "truncation": True, "return_overflowing_tokens": True}
    windows = tokenizer(sentences, return_offsets_mapping=True, **options)
    waiting = sorted(range(len(windows["input_ids"])), key=lambda n: -len(windows["input_ids"][n]))
    chances: list[_Chances] = [{} for _ in sentences]
    while waiting:
        size = _BATCH_TOKENS // len(windows["input_ids"][waiting[0]])
        batch, waiting = waiting[:size], waiting[size:]
        inputs = tokenizer.pad([{"input_ids": windows["input_ids"][n]} for n in batch], return_tensors="pt")
        with torch.inference_mode():
            rows = model(**inputs).logits.softmax(-1)[..., person].sum(-1).tolist()
        for n, row in zip(batch, rows, strict=True):
            found = chances[windows["overflow_to_sample_mapping"][n]]
            for (start, end), chance in zip(windows["offset_mapping"][n], row, strict=False):
                if end:
                    found[start] = max(chance, found.get(start, 0))
    return chances


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(_tokenizer(CASED).get_vocab())


@cache
def _tokenizer(source: ModelSource) -> Any:
    from transformers import AutoTokenizer

    return source.load(AutoTokenizer, split_special_tokens=True)


@cache
def _model(source: ModelSource) -> Any:
    """It stays on the CPU, because a corpus is read without a lock on any GPU."""
    import torch
    from transformers import AutoModelForTokenClassification

    from meetmix_assets.llm.cpu_linear import speed_up_linear_layers

    model = source.load(AutoModelForTokenClassification, dtype=torch.float32).eval()
    speed_up_linear_layers(model, small_batches=False)
    return model
