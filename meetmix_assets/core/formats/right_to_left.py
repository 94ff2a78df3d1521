"""The text of a PDF's page in Hebrew, Arabic or another script that is written from right to left.

A PDF holds glyphs where they are drawn, and readers guess their order. PDFium's guess turns some Arabic words round,
and pypdf's the parts of a line, so the order is taken from the glyphs' places.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

# A glyph's kind is R (right to left), L (left to right), a digit, what may stand within a number, or anything else.
_KINDS = {"R": "R", "AL": "R", "L": "L", "EN": "0", "AN": "0", "CS": ",", "ES": ",", "ET": "%"}
_LEFT_TO_RIGHT_RUN = re.compile(r"L(?:[^R]*[L0])?%?|0(?:,?0)*%?(?:L(?:[^R]*[L0])?)?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_PRESENTATION_FORMS = re.compile(r"[\ufb1d-\ufdff\ufe70-\ufefc]+")
_BRACKETS = {bracket: pair for pair in ("()", "[]", "{}") for bracket in pair}
_BRACKET = re.compile(r"(?P<opens>(?<!\S)[][(){}](?=\w))|(?<=\S)[][(){}](?!\w)")
_CHARACTER = re.compile(r"[\ud800-\udbff][\udc00-\udfff]|[\udc00-\udfff][\ud800-\udbff]|.", re.DOTALL)
_STOPS = (".", "?", "!", "\N{ARABIC QUESTION MARK}")
_NUMBER_OF_AN_ITEM = re.compile(r" \d{1,2}\.$")
_NARROWEST_SPACE = 0.2  # Of the line's height.
_LAM = "\N{ARABIC LETTER LAM}"


class _Glyph(NamedTuple):
    text: str
    left: float
    right: float
    height: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and "R" in _kinds(list(set(text)))


def page_text(page: Any) -> str:
    """Return the lines of a page of pypdfium2, each in the order in which it is read."""
    lines = [list(_as_drawn(line)) for line in _lines(page.get_textpage())]
    kinds = _kinds([glyph for line in lines for glyph in line])
    return "\n".join(_as_read(line, kinds.count("R") >= kinds.count("L")) for line in lines)


def _characters(text: Any) -> Iterator[tuple[int, str]]:
    """PDFium counts in units of UTF-16, of which an emoji takes two, and it may have turned those round."""
    from pypdfium2.raw import FPDFText_GetUnicode

    units = "".join(chr(FPDFText_GetUnicode(text, index)) for index in range(text.count_chars()))
    for found in _CHARACTER.finditer(units):
        yield found.start(), "".join(sorted(found[0])).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _lines(text: Any) -> Iterator[list[_Glyph]]:
    for ends_a_line, line in groupby(_characters(text), key=lambda found: found[1] in "\r\n"):
        if not ends_a_line:
            boxes = ((character, text.get_charbox(index, loose=True)) for index, character in line)
            yield [_Glyph(character, left, right, top - bottom) for character, (left, bottom, right, top) in boxes]


def _as_drawn(line: Sequence[_Glyph]) -> Iterator[str]:
    """Yield the glyphs from left to right, each with its vowel marks, and a space for each gap."""
    letters = [g for g in line if not unicodedata.combining(g.text) and (g.text.strip() or g.right > g.left)]
    # The two letters of the ligature lam-alef have one place.
    letters.sort(key=lambda glyph: (glyph.middle, glyph.text == _LAM))
    texts = [glyph.text for glyph in letters]
    for mark in (glyph for glyph in line if letters and unicodedata.combining(glyph.text)):
        texts[min(range(len(letters)), key=lambda n: abs(letters[n].middle - mark.middle))] += mark.text
    space = _NARROWEST_SPACE * max(glyph.height for glyph in line)
    for before, glyph, text in zip([*letters[:1], *letters], letters, texts, strict=False):
        if glyph.left - before.right > space:
            yield " "
        yield text


def _as_read(drawn: Sequence[str], is_page_right_to_left: bool) -> str:
    kinds, is_right_to_left = _kinds(drawn), _runs_right_to_left(drawn, is_page_right_to_left)
    glyphs = list(drawn)
    for start, end in [(0, len(kinds))] if is_right_to_left else map(re.Match.span, _RIGHT_TO_LEFT_RUN.finditer(kinds)):
        for run in _LEFT_TO_RIGHT_RUN.finditer(kinds, start, end):
            glyphs[run.start() : run.end()] = reversed(glyphs[run.start() : run.end()])
        glyphs[start:end] = reversed(glyphs[start:end])
    text = _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), "".join(glyphs))
    # Some programs store a bracket as it is read, and others as it is drawn.
    return _BRACKET.sub(lambda found: _BRACKETS[found[0]][not found["opens"]], " ".join(text.split()))


def _runs_right_to_left(drawn: Sequence[str], is_page_right_to_left: bool) -> bool:
    """A line runs towards its full stop, or else as the script that it starts in, ends in and mostly has."""
    shown, letters = "".join(drawn).strip(), re.sub("[^LR]", "", _kinds(drawn))
    if shown.startswith(_STOPS) != shown.endswith(_STOPS) and not _NUMBER_OF_AN_ITEM.search(shown):
        return shown.startswith(_STOPS)
    if letters and letters[0] == letters[-1] and 2 * letters.count(letters[0]) > len(letters):
        return letters[0] == "R"
    return is_page_right_to_left


def _kinds(glyphs: Sequence[str]) -> str:
    return "".join(_KINDS.get(unicodedata.bidirectional(glyph[0]), " ") for glyph in glyphs)
