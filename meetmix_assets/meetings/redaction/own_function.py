"""A user's own recogniser. Like a custom metric, it runs in a process of its own, so always as it is on disk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import regex

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.hashing import digest
from meetmix_assets.core.language import ENGLISH
from meetmix_assets.core.user_function import Answers, Stamps, UserFunction, UserFunctionError
from meetmix_assets.meetings.redaction import function_caller
from meetmix_assets.meetings.redaction.lexicon import UNSPACED, WORD
from meetmix_assets.meetings.redaction.recogniser import Text

_TRIAL = Text("Ana Ruiz: Good morning, Tom.", ENGLISH)
_LETTER = rf"[\p{{L}}--[{UNSPACED}]]"


@dataclass(frozen=True)
class OwnRecogniser:
    function: UserFunction
    stamps: Mapping[str, str | None]
    """From `stamps_of_files_read`."""

    @property
    def identity(self) -> str:
        return digest([self.function.name, sorted(map(str, self.stamps.values()))])

    def reads(self, language: str) -> bool:
        return True

    def name_starts(self, groups: Sequence[Sequence[Text]]) -> Iterator[list[set[int]]]:
        texts = [text for group in groups for text in group]
        answers = iter(_call(self.function, texts, are_private=True).values)
        return ([_starts(text, next(answers)) for text, _ in group] for group in groups)


def stamps_of_files_read(function: UserFunction) -> Stamps:
    """Try the function on one sentence, to learn which files it depends on, such as a list of the staff."""
    return _call(function, [_TRIAL], are_private=False).files_read


def _call(function: UserFunction, texts: Sequence[Text], are_private: bool) -> Answers:
    try:
        return function.call(function_caller, texts, are_private)
    except UserFunctionError as error:
        trial = "" if are_private else f' It was tried on a made-up line, "{_TRIAL.text}"'
        raise MeetMixError(f"privacy.redact: {function} {error}{trial}") from None


def _starts(text: str, names: list[str | list[int]]) -> set[int]:
    spans = [tuple(name) for name in names if isinstance(name, list)]
    for name in {name for name in names if isinstance(name, str) and name.strip()}:
        spelling = r"\s+".join(map(regex.escape, name.split()))
        edges = [rf"(?!(?<={_LETTER}){_LETTER})"] * 2
        spans += (found.span() for found in regex.finditer("(?V1)" + spelling.join(edges), text))
        # Given "mark", every "Mark" is meant too. Given "Mark", not every "mark" is.
        spans += (f.span() for f in regex.finditer("(?V1i)" + spelling.join(edges), text) if not f[0].islower())
    covered = {position for start, end in spans for position in range(start, end)}
    return {word.start() for word in WORD.finditer(text) if not covered.isdisjoint(range(*word.span()))}
