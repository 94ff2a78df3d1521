"""Questions with known answers, made from a study's own meetings. They catch a model that is no better than chance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean

from meetmix_assets.core.hashing import seed_from, shuffled
from meetmix_assets.core.language import ENDS_A_SENTENCE, ENGLISH, WRITTEN_WITHOUT_SPACES, split_sentences, words_of
from meetmix_assets.core.lines import Lines
from meetmix_assets.core.turns import turns_in
from meetmix_assets.study.metrics import JUDGED_METRICS

MEETINGS = 10
PROBED_KINDS = ("decisions", "actions")
RELIABLE_ACCURACY = 0.75
"""On 20 yes and 20 no probes, random guessing reaches this accuracy about once in a thousand tries."""

_FEWEST_OF_AN_ANSWER = 4
_TRANSCRIPT_CHARACTERS = 6000
_EXCERPT_LINES = 8
_NUMBER_WORDS = "three four five six seven eight nine ten twelve twenty thirty forty fifty sixty".split()  # noqa: SIM905
_NUMBER = re.compile(rf"(?<![a-zA-Z\d_.,:/-])(?:\d{{1,6}}|{'|'.join(_NUMBER_WORDS)})(?![a-zA-Z\d_:/-]|[.,]\d)")
_QUESTION = re.compile("[?\uff1f\u061f]")
# Model-written. The first of two alternatives is in the minutes, and the second is the error.
_PLANTED = {
    ("decisions", "decision reversed"): (
        "The board (approved|rejected) the purchase of a second delivery van.",
        "The members voted (against|for) a higher entrance fee.",
        "It was decided (to close|not to close) the canteen on Saturdays.",
        "The proposal to rename the journal was (turned down|accepted).",
        "The committee (adopted|refused to adopt) the new travel policy.",
    ),
    ("actions", "owner changed"): (
        "(Priya|Tomas) will send the signed lease to the landlord.",
        "The (treasurer|secretary) is to ask the bank for a statement.",
        "(Okoro|Lindqvist) has to book a hall for the spring concert.",
        "(Mei|Rafael) was asked to draft a letter to the parents.",
        "The (caretaker|librarian) will replace the lock on the back door.",
    ),
}
_ALTERNATIVES = re.compile(r"\((.*)\|(.*)\)")
_FILLERS = ("Um, okay.", "Mm-hmm.", "Uh, right.", "Hmm, yeah.")
_SHORT_ANSWERS = (
    ("Is that settled, then?", "Yes."),
    ("Can it be done this week?", "No."),
    ("Which day is best?", "Friday."),
)


@dataclass(frozen=True)
class ProbeMeeting:
    domain: str
    meeting_id: str
    transcript: str
    summary: str
    language: str = ENGLISH


@dataclass(frozen=True)
class Probe:
    kind: str
    text: str
    expected: bool


@dataclass(frozen=True)
class ProbeSet:
    """The probes that are put to the model in one call."""

    task: str
    source: ProbeMeeting
    material: str
    probes: dict[int, Probe]
    """The probes by their position among the facts, or among the lines of the material."""


def choose_sources(by_domain: Sequence[Sequence[ProbeMeeting]]) -> list[ProbeMeeting]:
    """Choose up to `MEETINGS` meetings to make probes from, taking one from each domain in turn."""
    ranked = [
        (rank, source.domain, source)
        for meetings in by_domain
        for rank, source in enumerate(shuffled(meetings, "probes", key=lambda source: source.meeting_id)[:MEETINGS])
    ]
    return [source for *_, source in sorted(ranked, key=lambda entry: entry[:2])[:MEETINGS]]


def judge_probes(sources: Sequence[ProbeMeeting], window: int) -> Iterator[ProbeSet]:
    for task in JUDGED_METRICS:
        materials = [_material(task, source, window) for source in sources]
        sentences = [_statements(material, task, s.language) for material, s in zip(materials, sources, strict=True)]
        for position, (source, material, statements) in enumerate(zip(sources, materials, sentences, strict=True)):
            known = set(words_of(material))
            others = [s for n, theirs in enumerate(sentences) if n != position for s in theirs if _is_foreign(s, known)]
            changed = [text for sentence in statements if (text := _with_another_number(sentence, known))]
            changed = [] if task == "conciseness" else changed  # Its prompt does not ask whether a fact is true.
            foreign = [Probe("from another meeting", text, False) for text in shuffled(others, task, position)[:2]]
            false = [*(Probe("number changed", text, False) for text in changed[:1]), *foreign][:2]
            true = [
                Probe("from the text", text, True)
                for text in statements
                if not any(_same_but_numbers(text, p.text) for p in false)
            ]
            if probes := shuffled([*true[:2], *false], task, position, key=lambda probe: probe.text):
                yield ProbeSet(task, source, material, dict(enumerate(probes)))


def kind_probes(sources: Sequence[ProbeMeeting], window: int) -> Iterator[ProbeSet]:
    """Add a decision and an action to English references. Yield each, and a copy with another outcome or owner."""
    for (task, error), planted in _PLANTED.items():
        for source, sentence in zip((source for source in sources if source.language == ENGLISH), cycle(planted)):
            right, wrong = (_ALTERNATIVES.sub(choice, sentence) for choice in (r"\1", r"\2"))
            material = f"{right}\n\n{_material('completeness', source, window)}"
            # Each has a call of its own. Side by side, one would give the other away.
            yield ProbeSet(task, source, material, {0: Probe("from the text", right, True)})
            yield ProbeSet(task, source, material, {0: Probe(error, wrong, False)})


def pruner_probes(sources: Sequence[ProbeMeeting]) -> Iterator[ProbeSet]:
    """Yield an excerpt of each meeting's meaningful lines, with filler and a question with a short answer inserted."""
    for source in sources:
        lines, turn = Lines.of(turns_in(source.transcript)), seed_from(source.domain, source.meeting_id)
        real = [
            (text.strip(), said)
            for text, said in zip(lines.texts, lines.speech(), strict=True)
            if _is_statement(said, 400)
        ]
        real = real[:_EXCERPT_LINES]
        if len(real) < 2:
            continue
        first, second = (text.removesuffix(said.strip()) for text, said in real[:2])
        question, answer = _SHORT_ANSWERS[turn % len(_SHORT_ANSWERS)]
        excerpt: list[tuple[str, tuple[str, bool] | None]] = [
            (real[0][0], None),
            (second + _FILLERS[turn % len(_FILLERS)], ("pure filler", False)),
            (real[1][0], ("from the transcript", True)),
            (first + question, None),
            (second + answer, ("short answer", True)),
            *((text, None) for text, _ in real[2:]),
            (first + _FILLERS[(turn + 1) % len(_FILLERS)], ("pure filler", False)),
        ]
        probes = {n: Probe(known[0], text, known[1]) for n, (text, known) in enumerate(excerpt) if known}
        yield ProbeSet("pruning", source, "\n".join(text for text, _ in excerpt), probes)


def accuracy_of(results: Sequence[tuple[bool, bool | None]]) -> dict[str, float | None]:
    """Return the figures of `probe_results`, from each probe's expected and given answer. A failed call is wrong.

    The accuracy is the mean of that on yes probes and that on no probes, so a constant answer gets 0.5.
    """
    right = [[given is answer for expected, given in results if expected is answer] for answer in (True, False)]
    accuracy = fmean(map(fmean, right)) if min(map(len, right)) >= _FEWEST_OF_AN_ANSWER else None
    reliable = None if accuracy is None else accuracy >= RELIABLE_ACCURACY
    failed = sum(given is None for _, given in results)
    return {"n": len(results), "failed": failed, "accuracy": accuracy, "reliable": reliable}


def _material(task: str, source: ProbeMeeting, window: int) -> str:
    text = source.transcript if task == "faithfulness" else source.summary
    most = min(_TRANSCRIPT_CHARACTERS, 3 * window)
    if len(text.encode()) <= most:
        return text
    start = text.encode()[:most].decode(errors="ignore")  # Bytes follow tokens more closely than characters do.
    return start if source.language in WRITTEN_WITHOUT_SPACES else start.rpartition(" ")[0]


def _statements(material: str, task: str, language: str) -> list[str]:
    # Minutes may be hard-wrapped, and only a transcript's lines have speakers.
    lines = (
        Lines.of(turns_in(material), language).speech()
        if task == "faithfulness"
        else re.split(r"\n\s*\n|(?<=[.:\u3002\uff1a])\n|\n\s*[-*]", material)
    )
    sentences = (
        " ".join(sentence.split()) for line in lines for sentence in split_sentences(" ".join(line.split()), language)
    )
    return shuffled({s for s in sentences if _is_statement(s, 300) and _is_whole(s, language)}, "statements")


def _is_whole(sentence: str, language: str) -> bool:
    """Thai and Lao have no full stop."""
    return language in ("th", "lo") or (sentence.endswith(ENDS_A_SENTENCE) and not sentence.endswith("!"))


def _is_statement(text: str, most_characters: int) -> bool:
    return (
        len(text) <= most_characters
        and len(words_of(text)) >= 6
        and len(_long_words(text)) >= 2
        and not _QUESTION.search(text)
    )


def _long_words(text: str) -> set[str]:
    """Two characters of Chinese, Japanese or Korean say as much as five letters, and take as many bytes."""
    return {word for word in words_of(text) if len(word.encode()) > 4}


def _is_foreign(sentence: str, known: set[str]) -> bool:
    """Whether most of the sentence's longer words are absent from the material, which then cannot say the same."""
    words = _long_words(sentence)
    return 2 * len(words - known) > len(words)


def _with_another_number(sentence: str, known: set[str]) -> str | None:
    if not (number := _NUMBER.search(sentence)):
        return None
    # The new number is far from the original, because a rounded figure counts as supported.
    others = [str(3 * int(number[0]) + step) for step in range(7, 40)] if number[0].isdigit() else _NUMBER_WORDS[::-1]
    other = next((other for other in others if other not in known), None)
    return other and sentence[: number.start()] + other + sentence[number.end() :]


def _same_but_numbers(first: str, second: str) -> bool:
    return _NUMBER.sub("", first) == _NUMBER.sub("", second)
