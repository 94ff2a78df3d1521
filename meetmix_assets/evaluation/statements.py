"""Turns minutes into statements that can be understood alone, by their layout. What they mean is left to the judge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from meetmix_assets.core.language import ENDS_A_SENTENCE, ENGLISH, has_words, split_sentences, words_of
from meetmix_assets.evaluation.plain_text import COLONS, LABEL, as_markdown

# In minutes, an indent marks no code, and `[PERSON1]: text` defines no link.
_PARSER = MarkdownIt("js-default").disable(["code", "fence", "blockquote", "reference"])
# A block is under the last one with a lower level. Markdown's headings have 1 to 6, and lists go deeper than `_TEXT`.
_TITLE, _TEXT = 7, 8
_MOST_WORDS_IN_A_TITLE = 8
_MOST_WORDS_IN_A_VALUE = 4
_FIELD_LABEL = re.compile(r"(?:^|(?<=[.;,\d] ))[^\s:\uff1a]{1,20}(?: [^\s:\uff1a]{1,20})?(?:: |\uff1a)")
# A line such as CARRIED has the layout of a heading, and only the word shows that it belongs to the motion above it.
_VOTE_RESULT = re.compile(
    r"(?:\w+: )?(?:(?:the )?(?:motion|amendment|resolution|vote) (?:was |is )?\w+|carried|defeated|lost|passed|failed)"
    r"(?: unanimously|\W|\d|\bto\b|\bby\b|votes?)*+|(?:\w+:? ){1,3}\(?\d{1,3} ?[-\u2013] ?\d{1,3}\W*",
    re.IGNORECASE,
)


class Statement(NamedTuple):
    text: str
    heading: str = ""
    """The headings and list items that it is under, from the outer to the inner."""

    def __str__(self) -> str:
        """Write it as a fact, with its heading on a line of its own."""
        return f"{self.heading}:\n{self.text}" if self.heading else self.text

    @classmethod
    def of(cls, fact: str) -> Self:
        heading, _, text = fact.rpartition(":\n")
        return cls(text, heading)


@dataclass
class _Part:
    """A heading, a table's row, or a sentence of a paragraph or a list item."""

    level: int
    text: str
    is_set_apart: bool = False
    """Whether it is in bold or has a number of its own, as a title may."""
    starts_a_line: bool = True

    @property
    def is_a_sentence(self) -> bool:
        return self.text.rstrip("\"')\u201d\u2019").endswith(ENDS_A_SENTENCE)

    @property
    def length(self) -> int:
        return len(words_of(self.text))


def statements_of(minutes: str, language: str = ENGLISH) -> list[Statement]:
    """Return a statement for each sentence, list item and table row. A heading is none, unless it is a sentence."""
    parts: list[_Part] = []
    for part in _parts(SyntaxTreeNode(_PARSER.parse(as_markdown(minutes))), _TEXT, language):
        _append(parts, part)
    statements: list[Statement] = []
    above: list[_Part] = []
    for part, following in pairwise([*parts, _Part(0, "")]):
        is_a_title, has_items = _is_a_title(part, following), following.level > max(part.level, _TEXT)
        above = [outer for outer in above if outer.level < (_TITLE if is_a_title else part.level)]
        is_a_parent = has_items and (part.level > _TEXT or part.text.endswith(COLONS))
        is_a_topic = is_a_parent and (part.length < _MOST_WORDS_IN_A_VALUE or part.text.endswith(COLONS))
        if part.is_a_sentence or not (part.level < _TITLE or is_a_title or is_a_topic):
            statements.append(Statement(part.text, _heading(above)))
        if part.level < _TITLE or is_a_title or is_a_parent:
            level = _TITLE if is_a_title and not has_items else part.level  # The title of a list ends with the list.
            above.append(_Part(level, part.text.rstrip(":\uff1a. ")))
    return statements or [Statement(part.text.rstrip(":\uff1a")) for part in parts]


def _heading(above: list[_Part]) -> str:
    """Name the nearest heading, and the one above it if both are short."""
    count = 2 if sum(part.length for part in above[-2:]) <= _MOST_WORDS_IN_A_TITLE else 1
    return ": ".join(part.text for part in above[-count:])


def _parts(parent: SyntaxTreeNode, level: int, language: str) -> Iterator[_Part]:
    for node in parent.children:
        if node.type == "heading":
            yield _Part(int(node.tag[1]), _text(node))
        elif node.type == "table":
            header, *rows = ([_text(cell) for cell in row.children] for row in node.walk() if row.type == "tr")
            yield from (_Part(level + 1, _row(header, row)) for row in rows)
        elif node.type == "paragraph":
            is_bold = [child.type for child in node[0].children if _text(child).strip(":")] == ["strong"]
            is_numbered = parent.type == "list_item" and level == _TEXT
            for position, text in enumerate(_sentences(_text(node), language)):
                yield _Part(level, text, is_bold or is_numbered, starts_a_line=not position)
        elif node.type == "list_item" and node.info and len(parent.children) == len(node.children) == 1:
            yield from _parts(node, level - (level == _TEXT + 1), language)  # A number among paragraphs makes no list.
        else:
            yield from _parts(node, level + node.type.endswith("_list"), language)


def _text(node: SyntaxTreeNode) -> str:
    def pieces(inner: SyntaxTreeNode) -> str:
        return "" if inner.type == "s" else "".join(map(pieces, inner.children)) if inner.children else inner.content

    return " ".join(pieces(node).split())


def _row(header: list[str], cells: list[str]) -> str:
    filled = [(name.rstrip(":"), cell.rstrip(":.")) for name, cell in zip(header, cells, strict=True) if cell]
    if not any(header):
        return f"{': '.join(cell for _, cell in filled)}."
    return " ".join(f"{name}: {cell}." if name else f"{cell}." for name, cell in filled)


def _sentences(line: str, language: str) -> list[str]:
    """A label such as `Bram:` holds for the whole line."""
    if _is_fields(line):
        return [line]
    first, *rest = map(str.strip, split_sentences(line, language))
    label = found[0] if (found := LABEL.match(first)) and len(words_of(found[0])) < _MOST_WORDS_IN_A_VALUE else ""
    return [first, *(text if LABEL.match(text) or _needs_the_last(text) else label + text for text in rest)]


def _append(parts: list[_Part], part: _Part) -> None:
    """Add the part, or join it to the one before if it means nothing alone, as with `Owner: Bram` or `Carried`."""
    if not has_words(part.text):
        return
    last = parts[-1] if parts and part.level >= _TEXT else None
    if last and _VOTE_RESULT.fullmatch(part.text):
        if len(parts) > 1 and last.level == parts[-2].level and last.is_a_sentence and last.length <= 3:
            _join(parts[-2], parts.pop())  # The seconder.
        _join(parts[-1], part)
    elif (
        last
        and last.level >= _TEXT
        and (part.level == _TEXT or not part.starts_a_line or (part.level > last.level and ":" in part.text))
        and (_needs_the_last(part.text) or (_is_fields(part.text) and last.length > 2 and not _is_fields(last.text)))
    ):
        _join(last, part)
    else:
        parts.append(part)


def _join(last: _Part, part: _Part) -> None:
    last.text = f"{with_full_stop(last.text)} {with_full_stop(part.text)}"


def with_full_stop(text: str) -> str:
    return text if _Part(0, text).is_a_sentence or text.endswith(COLONS) else f"{text}."


def _needs_the_last(text: str) -> bool:
    is_one_word = len(words_of(text)) == 1 and text.endswith(ENDS_A_SENTENCE)
    is_an_aside = text.startswith("(") and text.rstrip(".").endswith(")")
    return is_one_word or is_an_aside or not any(map(str.isalpha, text)) or bool(_VOTE_RESULT.fullmatch(text))


def _is_fields(text: str) -> bool:
    """Whether the text has only labels with a word, a name or a date after each."""
    before, *values = _FIELD_LABEL.split(text)
    are_short = all(0 < len(words_of(value)) <= _MOST_WORDS_IN_A_VALUE for value in values)
    return not before and are_short and not any(word.islower() for value in values for word in value.split()[1:])


def _is_a_title(part: _Part, following: _Part) -> bool:
    """Typed minutes mark no headings, so a short line without a full stop is taken for one, if text follows it."""
    if part.level != _TEXT or part.is_a_sentence or not part.starts_a_line:
        return False
    if part.text.endswith(COLONS) or (part.is_set_apart and following.level >= _TEXT):
        return part.length <= 2 * _MOST_WORDS_IN_A_TITLE
    if following.level < _TEXT:
        return False
    leads_text = following.level > _TEXT or following.is_a_sentence or LABEL.match(following.text)
    return part.length <= (_MOST_WORDS_IN_A_TITLE if leads_text else 2) and not LABEL.match(part.text)
