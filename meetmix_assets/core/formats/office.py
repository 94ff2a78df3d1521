"""Word and Excel files, which are zip archives of XML. They are read in memory, and nothing is unpacked to disk."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping

from lxml import etree

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.word_lists import ListLabels
from meetmix_assets.core.formats.word_tables import table_rows
from meetmix_assets.core.formats.word_xml import Element, attribute, by_attribute, style_chain, value_at

MAX_UNPACKED_XML_MB = 500
MAX_DOCUMENT_XML_MB = 100

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tags to skip: deleted and moved text, formatting, and the second copy of a text box that Word keeps for old readers.
_UNREAD = ("del", "moveFrom", "pPr", "rPr", "Fallback")
_NOT_SHOWN = ("{*}strike", "{*}dstrike", "{*}vanish")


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

    Text that is struck out or hidden is left out. With `as_shown`, list items have the numbers that Word shows, and an
    empty cell keeps its column. Without it, every list item starts with a dash, so that a number cannot become part of
    a speaker's name.
    """
    with open_office_file(name, data) as archive:
        if (root := _xml(name, archive, r"word/document\d*\.xml")) is None:
            raise MeetMixError(f"{name} is not a Word document.")
        styles = _xml(name, archive, r"word/styles\d*\.xml")
        lists = ListLabels(_xml(name, archive, r"word/numbering\d*\.xml"), styles) if as_shown else None
    _remove_struck_and_hidden(root, by_attribute(styles, "style", "styleId"))
    return "".join(_pieces(root, lists))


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


def _remove_struck_and_hidden(root: Element, styles: Mapping[str, Element]) -> None:
    is_styled = any(next(style.iter(*_NOT_SHOWN), None) is not None for style in styles.values())
    if not is_styled and next(root.iter(*_NOT_SHOWN), None) is None:
        return
    for paragraph in list(root.iter("{*}p")):
        of_paragraph = list(style_chain(styles, value_at(paragraph, "pPr/{*}pStyle")))
        after_a_space = after_a_removal = False
        for run in [run for run in paragraph.iter("{*}r") if next(run.iterancestors("{*}p"), None) is paragraph]:
            holders = [run, *style_chain(styles, value_at(run, "rPr/{*}rStyle")), *of_paragraph]
            if any(_is_on(switch, holders) for switch in _NOT_SHOWN):
                run.clear()
                after_a_removal = True
            for text in run.iterchildren("{*}t"):
                if after_a_space and after_a_removal:
                    text.text = (text.text or "").lstrip(" ")
                if text.text:
                    after_a_space, after_a_removal = text.text.endswith(" "), False


def _is_on(switch: str, holders: Iterable[Element]) -> bool:
    """The first holder that sets the switch decides."""
    found = (element for holder in holders for element in holder.iterfind(f"{{*}}rPr/{switch}"))
    return next((attribute(element, "val") not in ("0", "false", "off") for element in found), False)


def _pieces(element: Element, lists: ListLabels | None) -> Iterator[str]:
    tag = str(element.tag).rpartition("}")[2]
    if tag in ("t", *_SIGNS):
        yield _SIGNS.get(tag) or element.text or ""
    elif tag == "txbxContent":
        yield "\n" + _inside(element, lists)
    elif tag == "p":
        is_deleted = any(element.find(f"{{*}}pPr/{{*}}rPr/{{*}}{mark}") is not None for mark in ("del", "vanish"))
        text = _inside(element, lists).strip()
        label = "" if element.find("{*}pPr/{*}numPr") is None else "- "
        if lists and (text or not is_deleted):
            label = lists.label(element)
        yield f"{label}{text}\n" if text else "\n"
    elif tag == "tbl":
        rows = table_rows(element, lambda cell: _inside(cell, lists))
        used = {column for row in rows for column, cell in enumerate(row) if cell}
        for row in rows:
            filled = max((column for column, cell in enumerate(row) if cell), default=-1)
            cells = (cell for column, cell in enumerate(row[: filled + 1]) if cell or (lists and column in used))
            yield " | ".join(cells).strip() + "\n"
    elif tag not in _UNREAD:
        yield _inside(element, lists)


def _inside(element: Element, lists: ListLabels | None) -> str:
    return "".join(piece for child in element for piece in _pieces(child, lists))
