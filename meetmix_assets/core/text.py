"""Sentences that know which of their parts name a system or a command, so that no surface has to search them."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import PlainSerializer, PlainValidator


class Part(NamedTuple):
    kind: Literal["words", "system", "command", "code"]
    value: str


class Text(str):
    """As a string, it names systems by their keys. An f-string or `str.join` keeps the words and loses the parts."""

    parts: tuple[Part, ...]

    def __new__(cls, *pieces: str | Part | None) -> Self:
        parts = tuple(part for piece in pieces for part in parts_of(piece))
        text = super().__new__(cls, "".join(f"`{v}`" if kind in ("command", "code") else v for kind, v in parts))
        text.parts = parts
        return text

    def __add__(self, other: str) -> "Text":
        return Text(self, other)

    def __radd__(self, other: str) -> "Text":
        return Text(other, self)


def parts_of(piece: str | Part | None) -> tuple[Part, ...]:
    if isinstance(piece, Text):
        return piece.parts
    return (piece,) if isinstance(piece, Part) else (Part("words", piece),) if piece else ()


def named(key: str) -> Text:
    """A system's key, or a recipe's name."""
    return Text(Part("system", key))


def command(arguments: str) -> Text:
    """A command to run on the study at hand."""
    return Text(Part("command", f"meetmix {arguments}"))


def joined(pieces: Iterable[str | None], separator: str = " ") -> Text:
    """Join the pieces that are not empty."""
    return Text(*[part for piece in pieces if piece for part in (separator, piece)][1:])


def some_joined(pieces: Sequence[str], most: int = 5, separator: str = ", ") -> Text:
    """Join the first `most` pieces, and say how many more there are."""
    return joined([*pieces[:most], f"and {len(pieces) - most} more" if len(pieces) > most else None], separator)


def some_named(keys: Sequence[str], most: int = 5) -> Text:
    return some_joined(list(map(named, keys)), most)


def for_study(text: str, option: str) -> Text:
    """Give each command `--study`, without which it would act on the demo."""
    return Text(
        *(p._replace(value=f"{p.value} --study {option}") if p.kind == "command" else p for p in parts_of(text))
    )


Prose = Annotated[
    str,
    PlainValidator(lambda stored: stored if isinstance(stored, str) else Text(*map(Part._make, stored))),
    PlainSerializer(parts_of),
]
"""A field that may hold a `Text`, whose parts pydantic then stores."""
