"""Writing a report table as LaTeX. The output needs the packages booktabs and longtable."""

import re

from meetmix_assets.core.progress import printable
from meetmix_assets.report.blocks import MINUS, Cell, ReportTable

_MOST_ROWS_ON_A_PAGE, _CHARACTERS_ACROSS_A_PAGE = 30, 130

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
        "▲": r"$\uparrow$",
        "▼": r"$\downarrow$",
        "\N{REPLACEMENT CHARACTER}": "?",
    }
)


def escape(text: str) -> str:
    lines = (line.translate(_SPELLINGS) for line in re.split(r"\s*\n\s*", printable(text).strip()))
    return r" \newline ".join(lines)


def to_latex(table: ReportTable) -> str:
    """A table that is too wide for a page in 7 pt type becomes several."""
    parts = table.split(lambda cell: max(len(cell.text), len(cell.detail)) + 3, _CHARACTERS_ACROSS_A_PAGE)
    return "\n".join(map(_table, parts))


def _table(table: ReportTable) -> str:
    width = len(table.header)
    prose = rf"p{{\dimexpr{1 / width:.3f}\linewidth-2\tabcolsep}}" * width
    columns = prose if table.is_prose else "l" * table.label_columns + "r" * (width - table.label_columns)
    caption = rf"\caption{{{escape(table.caption)}}}\label{{tab:{table.name.replace('_', '-')}}}"
    head = [r"\toprule", " & ".join(map(escape, table.header)) + r" \\", r"\midrule"]
    groups = (
        "\n".join(" & ".join(_cell(cell, table, n) for n, cell in enumerate(row)) + r" \\" for row in group)
        for group in table.cells
    )
    body = ["\n\\midrule\n".join(groups), r"\bottomrule"]
    if table.is_prose or sum(map(len, table.groups)) > _MOST_ROWS_ON_A_PAGE:
        lines = [
            rf"{{\scriptsize\begin{{longtable}}{{{columns}}}",
            caption + r" \\",
            *head,
            r"\endhead",
            *body,
            r"\end{longtable}}",
        ]
    else:
        tabular = [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}"]
        lines = [r"\begin{table*}", r"\centering\scriptsize", caption, *tabular, r"\end{table*}"]
    return "\n".join(lines) + "\n"


def _cell(cell: Cell, table: ReportTable, column: int) -> str:
    text = rf"\textbf{{{escape(cell.text)}}}" if cell.style == "best" else escape(cell.text)
    if not cell.detail:
        return text
    detail = escape(cell.detail)
    if table.is_prose:
        return rf"{text} \newline {detail}"
    side = "l" if column < table.label_columns else "r"
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\{detail}\end{{tabular}}"
