"""The sheets that annotators fill in. They are blind: they do not show the model's labels."""

import io
import re
from collections.abc import Sequence
from itertools import groupby

from meetmix_assets.core.formats.spreadsheets import write_csv
from meetmix_assets.core.hashing import digest, short, shuffled
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.evaluation.validation.tasks import GENERAL_GUIDELINES, TASKS

COLUMNS = ("item", "annotator", "task", "meeting", "text", "material", "label", "reason")

_HEADINGS = {task: f"TASK: {task}" for task in TASKS}
_WIDTHS = (9, 10, 14, 9, 50, 90, 15, 35)
# Roughly the most text that fits in the tallest row that Excel allows.
_MOST_CHARACTERS_IN_A_CELL = 1800
_MOST_LINES_IN_A_CELL = 24
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def sheet_files(sample: Sample, annotators: Sequence[str], as_csv: bool) -> dict[str, bytes]:
    """Return the contents of every file for the annotators, by path.

    The model's labels affect which items were sampled, and nothing else in these files.
    """
    beside = {name: text for name, text in sample.materials.items() if sample.kind == "judge" and _is_long(text)}
    files = {_file_of(name): text.encode("utf-8-sig") for name, text in beside.items()}
    for annotator in annotators:
        rows = sheet_rows(sample, annotator)
        name = f"{sample.name}-{annotator}"
        files |= {f"{name}.csv": _csv(rows)} if as_csv else {f"{name}.xlsx": _workbook(rows, _guidelines(sample))}
    if as_csv:
        files[f"{sample.kind}-guidelines.txt"] = "\n\n".join(_guidelines(sample)).encode()
    return files


def sheet_rows(sample: Sample, annotator: str) -> list[list[str]]:
    """Return one annotator's rows, ordered by task.

    The judge's facts are grouped by meeting, so that the annotator reads each material only once.
    """
    items, name = sample.by_id, sample.name

    def meeting(item_id: str) -> str:
        return f"m{short(digest([name, items[item_id].domain, items[item_id].meeting_id]))[:5]}"

    def place(item_id: str) -> tuple[int, str]:
        order = digest([annotator, meeting(item_id)]) if sample.kind == "judge" else ""
        return list(TASKS).index(items[item_id].task), order

    rows = []
    for item_id in sorted(shuffled(items, "sheet", annotator), key=place):
        item = items[item_id]
        material = sample.materials[item.material]
        if sample.kind == "judge" and _is_long(material):
            material = _file_of(item.material)
        rows.append([item_id, annotator, item.task, meeting(item_id), item.text, material, "", ""])
    return rows


def _is_long(material: str) -> bool:
    return len(material) > _MOST_CHARACTERS_IN_A_CELL or material.count("\n") >= _MOST_LINES_IN_A_CELL


def _file_of(material: str) -> str:
    return f"materials/{material}.txt"


def _guidelines(sample: Sample) -> list[str]:
    tasks = (task for task in TASKS if any(item.task == task for item in sample.items))
    return [*GENERAL_GUIDELINES, *(line for task in tasks for line in (_HEADINGS[task], *TASKS[task].guidelines))]


def _csv(rows: list[list[str]]) -> bytes:
    file = io.StringIO()
    write_csv(file, COLUMNS, rows)
    return file.getvalue().encode("utf-8-sig")  # Without a byte order mark, Excel reads it as Windows-1252.


def _workbook(rows: list[list[str]], guidelines: list[str]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    del book["Sheet"]
    # All the items on the first sheet, since that is the only one that is saved as CSV.
    items, guide = book.create_sheet("Items"), book.create_sheet("Guidelines")
    for sheet, table, widths in (
        (items, [list(COLUMNS), *rows], _WIDTHS),
        (guide, [[line] for line in guidelines], [120]),
    ):
        for number, row in enumerate(table, start=1):
            for column, text in enumerate(row, start=1):
                cell = sheet.cell(number, column, _NOT_IN_XML.sub(" ", text) or None)
                cell.number_format, cell.alignment = "@", Alignment(wrap_text=widths[column - 1] > 20, vertical="top")
                if text:
                    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula.
                if (sheet is items and number == 1) or (sheet is guide and text in _HEADINGS.values()):
                    cell.font = Font(bold=True)
        for letter, width in zip("ABCDEFGH", widths, strict=False):
            sheet.column_dimensions[letter].width = width
    items.freeze_panes, items.auto_filter.ref = "A2", items.dimensions

    label, first = "ABCDEFGH"[COLUMNS.index("label")], 2
    for task, task_rows in groupby(rows, key=lambda row: row[COLUMNS.index("task")]):
        choices = DataValidation(
            type="list", formula1=f'"{TASKS[task].positive},{TASKS[task].negative}"', allow_blank=True
        )
        last = first + len(list(task_rows)) - 1
        choices.add(f"{label}{first}:{label}{last}")
        items.add_data_validation(choices)
        first = last + 1
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
