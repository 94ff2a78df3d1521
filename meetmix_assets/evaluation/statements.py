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

# In minutes, an indent marks no code, and `[PERSON1]: text` defines no link. A tree of inline markup could be too deep.
_BLOCKS = MarkdownIt("js-default").disable(["code", "fence", "blockquote", "reference", "inline"])
_INLINE = MarkdownIt("js-default")
# A part is under the last one with a lower level. Markdown's headings have 1 to 6, and lists go deeper than `_TEXT`.
_TITLE, _TEXT = 7, 8
_FEW_WORDS, _MOST_WORDS_IN_A_TITLE, _MOST_CHARACTERS_IN_A_HEADING, _MOST_JOINED = 4, 8, 200, 8
_FIELD_LABEL = re.compile(r"(?:^|(?<=[.;,\d] ))[^\s:\uff1a]{1,20}(?: [^\s:\uff1a]{1,20})?(?:: |\uff1a)")
# A line such as CARRIED has the layout of a heading, and only the word shows that it belongs to the motion above it.
_VOTE_RESULT = re.compile(
    r"(?:\w+: )?(?:the )?(?:(?:motion|amendment|resolution) (?:was |is )?(?:approved|adopted|rejected|withdrawn)"
    r"|(?:motion|amendment|resolution) did not (?:carry|pass)|vote: ?\d[^.]{0,60}"
    r"|(?:(?:motion|amendment|resolution) (?:was |is )?)?(?:carrie[ds]|defeated|lost|passe[ds]|fail(?:ed|s)))"
    r"(?: unanimously|\W|\d|\bto\b|\bby\b|votes?)*+"
    r"|(?:(?:result|outcome): \w+|\w+ unanimously|unanimously \w+)\W*"
    r"|(?:\w+:? ){1,3}\(?\d{1,3} ?[-\u2013] ?\d{1,3}\W*|(?:(?:ayes|yeas|nays|noes|for|against|absta\w+): ?\d+\W*)++",
    re.IGNORECASE,
)
_MOVERS = re.compile(
    r"(?:(?i:moved|proposed|seconded|mover|seconder)(?: by|:)(?: [^\sa-z][^\s,;]{0,30}){1,3}(?:[,;]| and)? ?)++"
    r"|(?:\S+ ){1,3}seconded\."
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
    joined: int = 0

    @property
    def length(self) -> int:
        return len(words_of(self.text))


def statements_of(minutes: str, language: str = ENGLISH) -> list[Statement]:
    """Return a statement for each sentence, list item and table row."""
    parts: list[_Part] = []
    for part in _parts(SyntaxTreeNode(_BLOCKS.parse(as_markdown(minutes))), _TEXT, language):
        _append(parts, part)
    statements: list[Statement] = []
    above: list[_Part] = []
    for part, following in pairwise([*parts, _Part(0, "")]):
        is_a_title, has_items = _is_a_title(part, following), following.level > max(part.level, _TEXT)
        is_a_parent = has_items and (part.level > _TEXT or part.text.endswith(COLONS))
        above = [outer for outer in above if outer.level < (_TITLE if is_a_title else part.level)]
        if not (part.level < _TITLE or is_a_title or is_a_parent) or _may_state_something(part, following):
            count = 2 if sum(outer.length for outer in above[-2:]) <= _MOST_WORDS_IN_A_TITLE else 1
            statements.append(Statement(part.text, ": ".join(outer.text for outer in above[-count:])))
            is_a_title = False  # It ends the section before it, and heads no other.
        if part.level < _TITLE or is_a_title or is_a_parent:
            level = _TITLE if is_a_title and not has_items else part.level  # The title of a list ends with the list.
            above.append(_Part(level, part.text[:_MOST_CHARACTERS_IN_A_HEADING].rstrip(":\uff1a. ")))
    return statements or [Statement(part.text.rstrip(":\uff1a")) for part in parts]


def with_full_stop(text: str) -> str:
    return text if _is_a_sentence(text) or text.endswith(COLONS) else f"{text}."


def _is_a_sentence(text: str) -> bool:
    return text.rstrip("\"')\u201d\u2019").endswith(ENDS_A_SENTENCE)


def _is_a_title(part: _Part, following: _Part) -> bool:
    """Typed minutes mark no headings, so a short line without a full stop is taken for one, if text follows it."""
    if part.level != _TEXT or _is_a_sentence(part.text) or not part.starts_a_line:
        return False
    if part.text.endswith(COLONS) or (part.is_set_apart and following.level >= _TEXT):
        return part.length <= 2 * _MOST_WORDS_IN_A_TITLE
    is_text = following.is_set_apart or _is_a_sentence(following.text) or bool(LABEL.match(following.text))
    leads_text = following.level > _TEXT or (following.level == _TEXT and is_text)
    return leads_text and part.length <= _MOST_WORDS_IN_A_TITLE and not LABEL.match(part.text)


def _may_state_something(heading: _Part, following: _Part) -> bool:
    """Whether a heading, a title or a parent item must be checked as a fact too, so that no claim is lost."""
    if _is_a_sentence(heading.text):
        return True
    if heading.level >= _TEXT and heading.text.endswith(COLONS):
        return following.level < _TEXT and heading.length > _FEW_WORDS  # The minutes were cut off after it.
    if heading.level < _TITLE:
        return following.level <= heading.level and heading.length > 2  # Nothing is under it.
    if heading.level > _TEXT:
        return heading.length >= _FEW_WORDS
    is_marked = heading.is_set_apart and not (LABEL.match(heading.text) or re.search(r"\d", heading.text))
    return heading.length > _FEW_WORDS and following.level == _TEXT and not is_marked


def _parts(parent: SyntaxTreeNode, level: int, language: str) -> Iterator[_Part]:
    for node in parent.children:
        if node.type == "heading":
            yield _Part(int(node.tag[1]), _text(node))
        elif node.type == "table":
            header, *rows = ([_text(cell) for cell in row.children] for row in node.walk() if row.type == "tr")
            yield from (_Part(level + 1, _row(header, row)) for row in rows)
        elif node.type == "paragraph":
            is_bold = bool(re.fullmatch(r"(\*\*|__)[^*_]+\1:?", node[0].content))
            is_numbered = parent.type == "list_item" and level == _TEXT
            for position, text in enumerate(_sentences(_text(node), language)):
                yield _Part(level, text, is_bold or is_numbered, starts_a_line=not position)
        elif node.type == "list_item" and node.info and len(parent.children) == len(node.children) == 1:
            yield from _parts(node, level - (level == _TEXT + 1), language)  # A number among paragraphs makes no list.
        else:
            yield from _parts(node, level + node.type.endswith("_list"), language)


def _text(node: SyntaxTreeNode) -> str:
    """Return a block's text without its markup and what is struck out. An asterisk between digits is a product."""
    pieces, struck = [], 0
    for token in _INLINE.parseInline(re.sub(r"(?<=\d)\*(?=\d)", r"\\*", node[0].content))[0].children or ():
        struck += token.nesting * (token.tag == "s")
        pieces.append("" if struck else token.content)
    return " ".join("".join(pieces).split())


def _row(header: list[str], cells: list[str]) -> str:
    filled = [(name.rstrip(":"), cell.rstrip(":.")) for name, cell in zip(header, cells, strict=True) if cell]
    if not any(header):
        return f"{': '.join(cell for _, cell in filled)}."
    return " ".join(f"{name}: {cell}." if name else f"{cell}." for name, cell in filled)


def _sentences(line: str, language: str) -> list[str]:
    """A label such as `Bram:` holds for the whole line."""
    if _field_values(line):
        return [line]
    first, *rest = map(str.strip, split_sentences(line, language))
    if rest and not any(map(str.isalpha, first)):  # A date such as `5. Mai` has a full stop.
        first = f"{first} {rest.pop(0)}"
    label = found[0] if (found := LABEL.match(first)) and len(words_of(found[0])) < _FEW_WORDS else ""
    return [first, *(text if LABEL.match(text) or _is_a_fragment(text) else label + text for text in rest)]


def _append(parts: list[_Part], part: _Part) -> None:
    """Add the part, or join it to the one before if it means nothing alone, as with `Owner: Bram` or `Carried`."""
    if not has_words(part.text):
        return
    if parts and parts[-1].joined < _MOST_JOINED and part.level >= _TEXT and _belongs_to(parts[-1], part):
        parts[-1].text = f"{with_full_stop(parts[-1].text)} {with_full_stop(part.text)}"
        parts[-1].joined += 1
    else:
        parts.append(part)


def _belongs_to(last: _Part, part: _Part) -> bool:
    if _VOTE_RESULT.fullmatch(part.text) or (last.level >= _TEXT and _MOVERS.fullmatch(part.text)):
        return True
    is_a_child = part.level > last.level > _TEXT
    if last.level < _TEXT or not (part.level == _TEXT or is_a_child or not part.starts_a_line):
        return False
    if not (values := _field_values(part.text)):
        return _is_a_fragment(part.text) and not (is_a_child and part.starts_a_line)
    if last.length <= 2 or _field_values(last.text):  # It is a title, or one of several amounts.
        return False
    is_a_record = last.joined or LABEL.match(last.text) or not _is_a_sentence(last.text)
    return bool(is_a_child or is_a_record or not part.starts_a_line or values[0].strip(". ").isalpha())


def _is_a_fragment(text: str) -> bool:
    is_one_word = len(words_of(text)) == 1 and text.endswith(ENDS_A_SENTENCE)
    is_an_aside = text.startswith("(") and text.rstrip(".").endswith(")")
    is_of_a_vote = bool(_VOTE_RESULT.fullmatch(text) or _MOVERS.fullmatch(text))
    return is_one_word or is_an_aside or is_of_a_vote or not any(map(str.isalpha, text))


def _field_values(text: str) -> list[str]:
    """Return the values, if the text has only labels with a word, a name or a date after each."""
    before, *values = _FIELD_LABEL.split(text)
    are_short = all(0 < len(words_of(value)) <= _FEW_WORDS for value in values)
    is_a_clause = any(word.islower() for value in values for word in value.split()[1:])
    return values if are_short and not before and not is_a_clause else []
