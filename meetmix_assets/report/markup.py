"""Turning text into HTML. All of it is escaped first, so users' text stays text."""

import re
from collections.abc import Mapping, Sequence

from markupsafe import Markup, escape

from meetmix_assets.core.language import split_sentences, words_of
from meetmix_assets.core.text import for_study, named
from meetmix_assets.report.blocks import Cell, ReportTable

_LONGEST_WORD, _CHARACTERS_ACROSS_A_PAGE = 20, 100
_LONG_WORD = re.compile(rf"\S{{{_LONGEST_WORD + 1},}}")
# A long name may wrap after a separator. A part that is still too long has no better place, but a number is kept whole.
_PART = re.compile(rf"[^_/-]{{0,{_LONGEST_WORD}}}[_/-]|.{{1,{_LONGEST_WORD}}}[\d.,]{{0,{_LONGEST_WORD}}}")


class Typesetter:
    def __init__(self, names: Mapping[str, str], study_option: str) -> None:
        self._names, self._study_option = names, study_option

    def typeset(self, text: str, short: bool = True) -> Markup:
        """Set a text's commands as code, and its systems by their short names. A table's cell may be a bare key."""
        parts = for_study(named(text) if text in self._names else text, self._study_option).parts
        return Markup().join(self._part(kind, value, short) for kind, value in parts)

    def _part(self, kind: str, value: str, short: bool) -> Markup:
        if kind == "system" and short:
            return Markup('<span class="name" title="{}">{}</span>').format(value, wrappable(self.name(value)))
        return Markup("<code>{}</code>").format(wrappable(value)) if kind in ("command", "code") else wrappable(value)

    def name(self, key: str) -> str:
        return self._names.get(key, key)

    def split(self, table: ReportTable) -> list[ReportTable]:
        """Split a table that would not fit a printed page in 7 pt type, even with every cell wrapped."""

        def width(cell: Cell) -> int:
            words = f"{self.name(cell.text)} {cell.detail}".split()
            return min(max(map(len, words), default=0), _LONGEST_WORD + 2) + 2

        return table.split(width, _CHARACTERS_ACROSS_A_PAGE)


def wrappable(text: str) -> Markup:
    parts = enumerate(re.split(f"({_LONG_WORD.pattern})", text))
    return Markup().join(Markup("<wbr>").join(_PART.findall(part)) if n % 2 else part for n, part in parts)


def marked(text: str, passages: Sequence[str]) -> Markup:
    """Highlight the sentence or line that is most like each passage, which has its heading and lacks its markup."""
    lines = [line.strip() for line in text.splitlines()]
    words = {piece: set(words_of(piece)) for line in lines for piece in (line, *map(str.strip, split_sentences(line)))}
    wanted = (set(words_of(passage)) for passage in passages)
    sources = {max(words, key=lambda p: len(words[p] & its) / len(words[p] | its), default="") for its in wanted if its}
    if not any(sources):
        return escape(text)
    pattern = "|".join(map(re.escape, sorted(filter(None, sources), key=len, reverse=True)))
    parts = enumerate(re.split(f"({pattern})", text))
    return Markup().join(Markup("<mark>{}</mark>").format(part) if n % 2 else part for n, part in parts)
