"""Word and Excel files, which are zip archives of XML. They are read in memory, and nothing is unpacked to disk."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from lxml import etree

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.word_lists import Element, ListLabels

MAX_UNPACKED_XML_MB = 500
MAX_DOCUMENT_XML_MB = 100

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tags to skip: deleted and moved text, formatting, and the second copy of a text box that Word keeps for old readers.
_UNREAD = ("del", "moveFrom", "pPr", "rPr", "Fallback")


def open_office_file(name: str, data: bytes) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        raise MeetMixError(
            f"{name} is damaged, has a password, or is an older format under a new name. Open it and save it again."
        ) from None
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_XML_MB * 1_000_000:
        raise MeetMixError(f"{name} is over the limit of {MAX_UNPACKED_XML_MB:,} MB unpacked.")
    return archive


def word_text(name: str, data: bytes, as_shown: bool = False) -> str:
    """Return a Word document's body with all tracked changes accepted, one line for each paragraph or table row.

    With `as_shown`, list items have the numbers that Word shows, and an empty cell keeps its column. Without it, every
    list item starts with a dash, so that a number cannot become part of a speaker's name.
    """
    with open_office_file(name, data) as archive:
        if (root := _xml(name, archive, r"word/document\d*\.xml")) is None:
            raise MeetMixError(f"{name} is not a Word document.")
        rules = [_xml(name, archive, rf"word/{part}\d*\.xml") for part in ("numbering", "styles") if as_shown]
    return "".join(_pieces(root, ListLabels(*rules) if as_shown else None))


def _xml(name: str, archive: zipfile.ZipFile, pattern: str) -> Element | None:
    if (part := next((p for p in archive.infolist() if re.fullmatch(pattern, p.filename)), None)) is None:
        return None
    if part.file_size > MAX_DOCUMENT_XML_MB * 1_000_000:
        raise MeetMixError(f"{name} is over the limit of {MAX_DOCUMENT_XML_MB:,} MB of text and formatting.")
    try:
        root = etree.fromstring(archive.read(part), etree.XMLParser(resolve_entities=False, no_network=True))
    except (etree.XMLSyntaxError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise MeetMixError(f"{name} is damaged ({error}).") from error
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        raise MeetMixError(f"{name} declares XML entities, which Word never does. Open it and save it again.")
    return root


def _pieces(element: Element, lists: ListLabels | None) -> Iterator[str]:
    tag = str(element.tag).rpartition("}")[2]
    if tag in ("t", *_SIGNS):
        yield _SIGNS.get(tag) or element.text or ""
    elif tag == "txbxContent":
        yield "\n" + _inside(element, lists)
    elif tag == "p":
        is_deleted = element.find("{*}pPr/{*}rPr/{*}del") is not None
        text = _inside(element, lists).strip()
        label = "" if element.find("{*}pPr/{*}numPr") is None else "- "
        if lists and (text or not is_deleted):
            label = lists.label(element)
        yield f"{label}{text}\n" if text else "\n"
    elif tag == "tbl" and lists:
        rows = [_cells(row, lists) for row in element.iter("{*}tr") if next(row.iterancestors("{*}tbl")) is element]
        used = {column for row in rows for column, cell in enumerate(row) if cell}
        for row in rows:
            filled = max((column for column, cell in enumerate(row) if cell), default=-1)
            yield " | ".join(cell for column, cell in enumerate(row[: filled + 1]) if column in used).strip() + "\n"
    elif tag == "tr":
        yield " | ".join(filter(None, _cells(element, lists))) + "\n"
    elif tag not in _UNREAD:
        yield _inside(element, lists)


def _cells(row: Element, lists: ListLabels | None) -> list[str]:
    return [_inside(cell, lists).strip() for cell in row.iterchildren("{*}tc", "{*}sdt")]


def _inside(element: Element, lists: ListLabels | None) -> str:
    return "".join(piece for child in element for piece in _pieces(child, lists))
