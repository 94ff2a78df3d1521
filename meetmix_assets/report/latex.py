"""Writing a table as LaTeX. The output needs the package booktabs, and a report's tables need longtable too."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from meetmix_assets.core.progress import printable
from meetmix_assets.report.blocks import MINUS, Cell, ReportTable

_MOST_ROWS_ON_A_PAGE, _CHARACTERS_ACROSS_A_PAGE = 30, 130

_LINES_IN_A_FLOAT, _CHARACTERS_IN_A_LINE_OF_A_CELL = 40, 64
_CHARACTERS_ACROSS_A_COLUMN, _CHARACTERS_IN_SMALL_TYPE, _MOST_CHARACTERS_OF_LABELS = 42, 90, 100
_FLOATS_THAT_LATEX_CAN_HOLD = 10

_SPELLINGS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # At the start of a row, LaTeX would read these two as options of the line break that ends the previous row.
        "[": "{[}",
        "*": "{*}",
        MINUS: "$-$",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≠": r"$\neq$",
        "≈": r"$\approx$",
        "∞": r"$\infty$",
        "\N{EN DASH}": "--",
        '"': r"\textquotedbl{}",
        "▲": r"$\uparrow$",
        "▼": r"$\downarrow$",
        "\N{REPLACEMENT CHARACTER}": "?",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_BEYOND_LATIN_1 = re.compile(r"[^\x00-\xff\u2014\u2018\u2019\u201c\u201d\u2022\u2026\u20ac]")
_NOT_IN_OT1 = re.compile(r"\\textquotedbl|[\xab\xbb\u201a\u201e\u2039\u203a\u0328ÐðÞþĐđĦħŊŋ]")
_T1_IF_NEEDED = (
    r"\expandafter\ifx\csname\encodingdefault\string\textquotedbl\endcsname\relax"
    r"\def\encodingdefault{T1}\fontencoding{T1}\selectfont\fi% The default font encoding lacks a character below."
)
_GREEK = "alpha beta gamma delta epsilon kappa lambda mu rho sigma tau chi Delta Sigma".split()  # noqa: SIM905


def escape(text: str) -> str:
    lines = re.split(r"\s*\n\s*", printable(unicodedata.normalize("NFC", text).replace("\r\n", "\n")).strip())
    return r" \newline ".join(_SUPERSCRIPT.sub(_raised, _spelt(line)) for line in lines)


def _spelt(line: str) -> str:
    """TeX would join `--` into a dash, and two commas or apostrophes into a quotation mark."""
    parts = _LIGATURE.sub("\\1\n", line).split("\n")
    return "{}".join(part.translate(_SPELLINGS) for part in parts)


def _raised(superscript: re.Match[str]) -> str:
    return rf"\textsuperscript{{{unicodedata.normalize('NFKC', superscript[0]).translate(_SPELLINGS)}}}"


def characters_that_need_a_font(latex: str) -> list[str]:
    found = sorted(set(_BEYOND_LATIN_1.findall(latex)))
    return [c for c in found if not (unicodedata.name(c, "").startswith("LATIN") or _greek_command(c))]


def _greek_command(character: str) -> str | None:
    """The letters that statistics uses as symbols."""
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA")
    case, _, letter = name.partition(" LETTER ")
    command = {"GREEK SMALL": letter.lower(), "GREEK CAPITAL": letter.title()}.get(case)
    return rf"\ensuremath{{\{command}}}" if command in _GREEK else None


def _stand_ins(lines: Sequence[str]) -> list[str]:
    """pdfLaTeX stops at a character that the document has not set up. These print its code point instead.

    They change nothing where it is set up, and LuaLaTeX and XeLaTeX do not use them.
    """
    text = "".join(lines)
    return [_T1_IF_NEEDED] * bool(_NOT_IN_OT1.search(unicodedata.normalize("NFD", text))) + [
        rf"\expandafter\providecommand\csname u8:\detokenize{{{c}}}\endcsname{{{_greek_command(c) or _code_point(c)}}}%"
        for c in sorted(set(_BEYOND_LATIN_1.findall(text)))
    ]


def _code_point(character: str) -> str:
    return rf"{{[}}U+{ord(character):04X}]\allowbreak"


def to_floats(table: ReportTable) -> str:
    """Write a table for a paper. One that is too wide or too long for a page becomes several.

    All are floats, because longtable fails in a paper with two columns.
    """
    rows = [list(map(Cell, table.header)), *(row for group in table.cells for row in group)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    labels = max(n for n in range(table.label_columns + 1) if sum(widths[:n]) <= _MOST_CHARACTERS_OF_LABELS)
    parts = replace(table, label_columns=labels).split(
        _width, max(_CHARACTERS_ACROSS_A_PAGE, sum(widths[:labels]) + 60)
    )
    pages = [(part, body) for part in parts for body in _pages(part)]
    floats = []
    for number, (part, body) in enumerate(pages, start=1):
        caption = f"{table.caption} (Part {number} of {len(pages)}.)" if len(pages) > 1 else table.caption
        name = f"{table.name}_part{number}" if number > 1 else table.name
        floats.append(_float(replace(part, name=name, caption=caption), body))
        floats += ["\\clearpage\n"] * (number % _FLOATS_THAT_LATEX_CAN_HOLD == 0)
    return "\n".join(floats)


def _lines_of(cell: Cell) -> list[str]:
    lines = (textwrap.wrap(line, _CHARACTERS_IN_A_LINE_OF_A_CELL) for line in cell.text.splitlines())
    return [line for wrapped in lines for line in wrapped]


def _width(cell: Cell) -> int:
    return max(map(len, _lines_of(cell)), default=0) + 3


def _pages(table: ReportTable) -> Iterator[list[str]]:
    """Yield the body of each float. A row that is taller than a page goes on in the next."""
    body: list[str] = []
    height = 0
    for group in table.cells:
        for position, row in enumerate(group):
            cells = [(_lines_of(cell), cell.style == "best") for cell in row]
            for start in range(0, max(1, *(len(lines) for lines, _ in cells)), _LINES_IN_A_FLOAT):
                shown = [(lines[start : start + _LINES_IN_A_FLOAT], is_best) for lines, is_best in cells]
                needed = max(1, *(len(lines) for lines, _ in shown))
                if height + needed > _LINES_IN_A_FLOAT:
                    yield body
                    body, height = [], 0
                body += [r"\midrule"] * bool(body and not position and not start)
                body.append(" & ".join(_stacked(*cell) for cell in shown) + r" \\")
                height += needed
    yield body


def _stacked(lines: Sequence[str], is_best: bool = False) -> str:
    text = r"\\".join(rf"\textbf{{{escape(line)}}}" if is_best else escape(line) for line in lines)
    return text if len(lines) < 2 else rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{text}\end{{tabular}}"


def _float(table: ReportTable, body: Sequence[str]) -> str:
    header = list(map(Cell, table.header))
    columns = list(zip(header, *(row for group in table.cells for row in group), strict=True))
    width = sum(max(map(_width, column)) for column in columns)
    alignment = "".join("r" if any(cell.style in ("number", "best") for cell in column) else "l" for column in columns)
    head = [r"\toprule", " & ".join(_stacked(_lines_of(cell)) for cell in header) + r" \\", r"\midrule"]
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
    environment = "table" if width <= _CHARACTERS_ACROSS_A_COLUMN else "table*"
    if environment == "table*":
        shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        tabular = [r"\providecommand{\resizebox}[3]{#3}% With graphicx, the table shrinks to fit.", shrink, *tabular]
        tabular[-1] += "}"
    size = r"\small" if width <= _CHARACTERS_IN_SMALL_TYPE else r"\scriptsize"
    lines = [_caption(table), size, *tabular]
    return "\n".join(
        [rf"\begin{{{environment}}}", r"\centering", *_stand_ins(lines), *lines, rf"\end{{{environment}}}", ""]
    )


def _caption(table: ReportTable) -> str:
    return rf"\caption{{{escape(' '.join(table.caption.split()))}}}\label{{tab:{table.name.replace('_', '-')}}}"


def to_latex(table: ReportTable) -> str:
    """A table that is too wide for a page in 7 pt type becomes several."""
    parts = table.split(lambda cell: max(len(cell.text), len(cell.detail)) + 3, _CHARACTERS_ACROSS_A_PAGE)
    return "\n".join(map(_table, parts))


def _table(table: ReportTable) -> str:
    width = len(table.header)
    prose = rf"p{{\dimexpr{1 / width:.3f}\linewidth-2\tabcolsep}}" * width
    columns = prose if table.is_prose else "l" * table.label_columns + "r" * (width - table.label_columns)
    caption = _caption(table)
    head = [r"\toprule", " & ".join(map(escape, table.header)) + r" \\", r"\midrule"]
    groups = (
        "\n".join(" & ".join(_cell(cell, table, n) for n, cell in enumerate(row)) + r" \\" for row in group)
        for group in table.cells
    )
    body = ["\n\\midrule\n".join(groups), r"\bottomrule"]
    if table.is_prose or sum(map(len, table.groups)) > _MOST_ROWS_ON_A_PAGE:
        lines = [
            r"{\scriptsize",
            rf"\begin{{longtable}}{{{columns}}}",
            caption + r" \\",
            *head,
            r"\endhead",
            *body,
            r"\end{longtable}}",
        ]
    else:
        tabular = [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}"]
        lines = [r"\begin{table*}", r"\centering\scriptsize", caption, *tabular, r"\end{table*}"]
    return "\n".join([lines[0], *_stand_ins(lines), *lines[1:]]) + "\n"


def _cell(cell: Cell, table: ReportTable, column: int) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.style == "best" else escape(cell.text)
    if not cell.detail:
        return text
    detail = escape(cell.detail)
    if table.is_prose:
        return rf"{text} \newline {detail}"
    side = "l" if column < table.label_columns else "r"
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\{detail}\end{{tabular}}"
