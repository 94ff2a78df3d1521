"""Reading the sheets as annotators hand them back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.spreadsheets import SPREADSHEET_SUFFIXES, read_sheets
from meetmix_assets.core.formats.text import RowError, parse_rows
from meetmix_assets.evaluation.validation.sampling import Sample
from meetmix_assets.evaluation.validation.tasks import TASKS

MAX_SHEET_MB = 100


@dataclass(frozen=True)
class Label:
    sample: str
    annotator: str
    item_id: str
    label: bool | None
    """None for a row that was left blank."""
    reason: str
    origin: str


def annotator_name(written: str) -> str:
    name = "-".join(written.casefold().split())
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        raise RowError(f"'{written}' is not a valid annotator name. Use up to 40 letters, digits, '.' and '-'.")
    return name


class SheetReader:
    def __init__(self, samples: Mapping[str, Sample]) -> None:
        self._items = {
            item_id: (name, item) for name, sample in samples.items() for item_id, item in sample.by_id.items()
        }
        self._texts = {_plain(item.text) for _, item in self._items.values()}

    def read(self, name: str, data: bytes, annotator: str | None = None) -> list[Label]:
        """Read the labels in a returned sheet, or raise an error that lists every bad row.

        `annotator` overrides the sheet's annotator column.
        """
        if not name.lower().endswith(SPREADSHEET_SUFFIXES):
            raise MeetMixError(f"{name} is not of a kind that MeetMix reads. Save it as xlsx or CSV.")
        sheets = read_sheets(
            name, data, lambda header: {"item", "label"} <= set(header), "the columns 'item' and 'label'"
        )
        if not (rows := [placed for sheet in sheets.values() for placed in sheet.items()]):
            raise MeetMixError(f"{name}: it has no rows.")
        return parse_rows(name, rows, lambda place, row: self._label(row, annotator, f"{name}, {place}"))

    def _label(self, row: dict[str, str], annotator: str | None, origin: str) -> Label:
        if (item_id := row["item"].strip().lower()) not in self._items:
            whose = "is from another sample: this study has exported no such item" if item_id else "is empty"
            raise RowError(f"the item '{item_id:.60}' {whose}.")
        sample, item = self._items[item_id]
        text = _plain(row.get("text", ""))
        if text and text != _plain(item.text) and text in self._texts:
            raise RowError("its text belongs to another item, as when only some columns are sorted. Undo that sort.")
        task, written = TASKS[item.task], row["label"].strip()
        label = task.label_of(written)
        if label is None and written:
            raise RowError(f"unknown label '{written:.60}'. Write '{task.positive}' or '{task.negative}', or nothing.")
        if not (annotator := annotator or row.get("annotator", "").strip()):
            raise RowError("it names no annotator. Fill in that column, or pass --annotator.")
        return Label(sample, annotator_name(annotator), item_id, label, row.get("reason", "").strip(), origin)


def _plain(text: str) -> str:
    """Reduce text to lower-case ASCII letters and digits, which survive any encoding and any spreadsheet program."""
    return re.sub(r"[^a-z0-9]", "", text.lower())
