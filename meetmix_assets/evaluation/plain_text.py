"""Reads the layout of text that was typed, or taken from a Word file, and writes it as Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from meetmix_assets.core.language import ENDS_A_SENTENCE, has_words, words_of

COLONS = (":", "\uff1a")
LABEL = re.compile(r"[^:.!?\u3002]{1,40}: |[^:.!?\u3002\uff0c]{1,20}\uff1a|\(PERSON\d+\) ")
"""A name, or a word such as `Decision:`, at the start of a line of minutes."""

_WRAPPED_LINE_CHARACTERS = range(55, 101)
_NUMBER = r"(?:\d{1,3}(?:\.\d\d?){0,3}[.)](?! \d\d?\. )|[a-z][.)]|[IVX]{2,4}[.)]|I[.)]|\((?:\d\d?|[a-z])\))\s"
_BULLET = r"[*+\u2013\u2014]\s|-++(?![\d.>$\u00a3\u20ac])|[\u00b7\u2022\u25a0-\u25ff\u2610-\u2612\u30fb]|\[[ xX]\]\s"
_MARKERS = re.compile(rf"(?:{_NUMBER}|{_BULLET})\s*(?:(?:{_BULLET})\s*)*+|#+ ")
_HEADING_LINE = re.compile(r"#+ .*|(\*\*|__).*\1:?|[^\s:]+(?: [^\s:]+){0,3}:")
_QUOTE_OR_FENCE = re.compile(r"^(?: *>(?= |$) ?)+|^\s*```\w*\s*$")
# The parser would drop what is nested more deeply.
_MOST_INDENT = 40
_MOST_COLUMNS = 50
_MOST_WORDS_IN_A_COLUMN_HEADING = 4


def unwrapped(lines: Iterable[str], marker: re.Pattern[str]) -> Iterator[str]:
    """Join each line that was only wrapped at the margin to the next. A line that starts with `marker` is a new one."""
    parts: list[str] = []
    goes_on = False
    for written in lines:
        line = " ".join(written.split())
        if parts and (not line or marker.match(line) or LABEL.match(line) or not (goes_on or line[0].islower())):
            yield " ".join(parts)
            parts = []
        if line:
            parts.append(line if parts else written[: len(written) - len(written.lstrip())] + line)
        goes_on = len(line) in _WRAPPED_LINE_CHARACTERS and not line.endswith((*ENDS_A_SENTENCE, *COLONS))
    if parts:
        yield " ".join(parts)


def as_markdown(minutes: str) -> str:
    """Give each line a block of its own, since Markdown would run a heading or a vote into the list item above it."""
    if all(re.search(rf"^{letter}[.)] ", minutes, re.MULTILINE) for letter in "AB"):  # One alone is an initial.
        minutes = re.sub(r"^[A-Z](?=[.)] )", "1", minutes, flags=re.MULTILINE)
    lines = [_QUOTE_OR_FENCE.sub("", line) for line in re.sub(r"<br ?/?>", " ", minutes).splitlines()]
    blocks: list[str] = []
    for has_cells, run in groupby(_whole_rows(lines), key=lambda line: 1 < len(_cells(line)) <= _MOST_COLUMNS):
        rows = list(run)
        blocks += [_table(rows)] if has_cells and len(rows) > 1 else map(_block, unwrapped(_apart(rows), _MARKERS))
    return "\n\n".join(blocks)


def _apart(lines: list[str]) -> Iterator[str]:
    """Put an empty line where the text cannot have been wrapped: around a heading, and where a list ends."""
    for last, line in pairwise(["", *lines]):
        is_a_heading = _HEADING_LINE.fullmatch(line.strip()) and not line[0].islower()
        if is_a_heading or _HEADING_LINE.fullmatch(last.strip()) or (_MARKERS.match(last) and line[:1].isupper()):
            yield ""
        yield line


def _block(line: str) -> str:
    text = line.lstrip()
    markers = _MARKERS.match(text)
    if not markers or text.startswith("#"):
        return _escaped(text)
    dashes = len(text) - len(text.lstrip("-"))  # `--` is under `-`.
    indent = len(line[: -len(text)].expandtabs(4)) + 2 * max(0, dashes - 1)
    return (
        " " * min(indent, _MOST_INDENT) + ("1. " if re.match(_NUMBER, text) else "- ") + _escaped(text[markers.end() :])
    )


def _escaped(text: str) -> str:
    """A year or a date starts no list."""
    return re.sub(r"^(\d+)([.)])", r"\1\\\2", text)


def _cells(line: str) -> list[str]:
    text = line.strip()
    if "|" in text:
        text = text[1:-1] if text[0] == text[-1] == "|" else text
        return [cell.strip() for cell in re.split(r"(?<!\\)\|", text)]
    return line.rstrip().split("\t") if "\t" in text and not _MARKERS.match(text) else [text]


def _whole_rows(lines: list[str]) -> Iterator[str]:
    """Put a row of Word's on one line again, where a cell has several paragraphs."""
    width, row = 0, ""
    for line in lines:
        cells, more = _cells(row), _cells(line)
        is_open = 1 < len(cells) < width and len(cells) + len(more) - 1 <= width
        if is_open and row.endswith(ENDS_A_SENTENCE) and more[0].endswith(ENDS_A_SENTENCE):
            row += f" {line}"
            continue
        yield row
        width, row = (max(width, len(more)) if len(more) > 1 else 0), line
    yield row


def _table(lines: list[str]) -> str:
    """Word's tables have no line under the header, and may have no header."""
    if lines[0].rstrip().endswith("|"):  # A row may lack its last border. In Word's, a first one follows an empty cell.
        lines = [f"{line.rstrip().removesuffix('|')}|" for line in lines]
    if not (rows := [cells for cells in map(_cells, lines) if has_words("".join(cells))]):
        return ""
    has_header = len(rows) > 1 and has_words(lines[0]) and (not has_words(lines[1]) or _is_a_header(rows[0]))
    header, body = (rows[0], rows[1:]) if has_header else ([], rows)
    width = max(map(len, rows))
    counts_rows = all(re.fullmatch(rf"[A-Z#]?0?{number}\.?", row[0]) for number, row in enumerate(body, start=1))
    skipped = has_header and width > 2 and counts_rows and len(header[0].strip("*")) <= len("Item")
    padded = (row + [""] * (width - len(row)) for row in (header, ["-"] * width, *body))
    return "\n".join(f"| {' | '.join(row[skipped:])} |" for row in padded)


def _is_a_header(cells: list[str]) -> bool:
    """Two columns are often names and their values, as in `Chair | Ana Ruiz`."""
    if len(cells) == 2 and (max(len(words_of(cell)) for cell in cells) > 2 or cells[1].partition(" ")[2].istitle()):
        return False
    has_a_value = any(re.search(r"\b\d|[:\uff1a]$| .*\.$", cell) for cell in cells)
    return not has_a_value and all(len(words_of(cell)) <= _MOST_WORDS_IN_A_COLUMN_HEADING for cell in cells)
