"""Breaking minutes into atomic facts (the paper's Appendix K)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from meetmix_assets.core.language import ENGLISH, has_words, split_sentences, with_spaces
from meetmix_assets.llm.engine import Answerer, Request
from meetmix_assets.llm.prompt import Prompt
from meetmix_assets.llm.questions import BadAnswerError, ask, halves_of, object_schema

# The facts of a longer passage would seldom fit one answer, even after halving it twice.
_PASSAGE_WORDS = 600
_MAX_FACT_CHARACTERS = 500
# A fact starts with a word, which may be opened as in [PERSON4] or #12. A model that wants an empty list would
# otherwise write `]}` into one, and ramble on.
_FACT = rf'^[\[(<\x27#@+-]?[A-Za-z0-9$\u00a1-\ud7ff][^"\\\n]{{0,{_MAX_FACT_CHARACTERS - 1}}}$'


@dataclass(frozen=True)
class Facts:
    """All of a text's facts, or none if there was a problem, because a partial list would be mistaken for the whole."""

    items: tuple[str, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class _Passage:
    prompt: Prompt
    whole_text: str
    sentences: Sequence[str]
    max_new_tokens: int

    @property
    def _bound(self) -> int:
        """The schema's limit on the number of facts, which is more than any faithful list would have."""
        return _words(self.sentences) // 2 + 4

    def request(self) -> Request:
        fact = {"type": "string", "pattern": _FACT}
        schema = object_schema({"facts": {"type": "array", "items": fact, "minItems": 1, "maxItems": self._bound}})
        chat = self.prompt.chat(minutes="".join(self.sentences).strip())
        return Request(chat, self.max_new_tokens, schema, source=self.whole_text)

    def parse(self, answer: dict[str, Any]) -> list[str]:
        facts = answer.get("facts")
        if not isinstance(facts, list) or not facts or not all(isinstance(f, str) and has_words(f) for f in facts):
            raise BadAnswerError("the answer has no list of facts")
        # If a limit was reached, the schema cut off the list or the fact before the model had finished.
        if len(facts) >= self._bound or max(map(len, facts)) >= _MAX_FACT_CHARACTERS:
            raise BadAnswerError("the list of facts ran into the schema's bounds")
        return [" ".join(fact.split()) for fact in facts]

    def halves(self) -> list[Self]:
        return [replace(self, sentences=half) for half in halves_of(self.sentences) if has_words("".join(half))]


def extract_facts(
    engine: Answerer, prompt: Prompt, texts: Sequence[str], max_new_tokens: int, language: str = ENGLISH
) -> list[Facts]:
    """Extract the facts of each text. A text with no words has no facts, and is not sent to the model."""
    passages = [_short_passages(_Passage(prompt, text, _sentences(text, language), max_new_tokens)) for text in texts]
    extracted = []
    for replies in ask(engine, passages, "facts"):
        problem = next((reply.problem for reply in replies if reply.problem), None)
        extracted.append(Facts(problem=problem) if problem else Facts(tuple(f for r in replies for f in r.value)))
    return extracted


def _sentences(text: str, language: str) -> list[str]:
    """Split the text into sentences that join back into it. A line's end also ends a sentence, as in a bullet list."""
    return [sentence for line in text.splitlines(keepends=True) for sentence in split_sentences(line, language)]


def _short_passages(passage: _Passage) -> list[_Passage]:
    if _words(passage.sentences) > _PASSAGE_WORDS and (halves := passage.halves()):
        return [short for half in halves for short in _short_passages(half)]
    return [passage] if has_words("".join(passage.sentences)) else []


def _words(sentences: Sequence[str]) -> int:
    return sum(len(with_spaces(sentence).split()) for sentence in sentences)
