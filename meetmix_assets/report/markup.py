"""Turning text into HTML. All of it is escaped first, so users' text stays text."""

import re
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup, escape

from meetmix_assets.core.language import split_sentences, words_of
from meetmix_assets.report.blocks import ReportTable
from meetmix_assets.report.names import pattern_of

_LONGEST_WORD = 20
_LONG_WORD = re.compile(rf"\S{{{_LONGEST_WORD + 1},}}")
# A long name may wrap after a separator. A part that is still too long has no better place, but a number is kept whole.
_PART = re.compile(rf"[^_/-]{{0,{_LONGEST_WORD}}}[_/-]|.{{1,{_LONGEST_WORD}}}[\d.,]{{0,{_LONGEST_WORD}}}")


class Typesetter:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names, self._pattern = names, pattern_of(names)

    def sentence(self, text: str) -> Markup:
        """Set what is between backticks as code, and shorten the names of systems outside it."""
        return with_code(text, self._named)

    def label(self, text: str) -> Markup:
        return wrappable(self._names.get(text, text))

    def characters_across(self, table: ReportTable) -> int:
        """Return about how many characters wide the table is with every cell wrapped, so that a print can fit it."""
        rows = [[f"{cell.text} {cell.detail}" for cell in row] for group in table.cells for row in group]
        longest = (
            max(map(len, " ".join(column).split()), default=0) for column in zip(table.header, *rows, strict=False)
        )
        return sum(min(word, _LONGEST_WORD + 2) + 2 for word in longest)

    def _named(self, text: str) -> Markup:
        parts = enumerate(self._pattern.split(text))
        span = Markup('<span class="name" title="{}">{}</span>')
        return Markup().join(span.format(part, self.label(part)) if n % 2 else wrappable(part) for n, part in parts)


def with_code(text: str, of_the_rest: Callable[[str], Markup] = escape) -> Markup:
    parts = enumerate(re.split(r"`([^`]+)`", text))
    return Markup().join(Markup("<code>{}</code>").format(wrappable(p)) if n % 2 else of_the_rest(p) for n, p in parts)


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
