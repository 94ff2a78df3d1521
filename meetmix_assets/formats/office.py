"""Word and Excel files, which are zip archives of XML. They are read in memory, and nothing is unpacked to disk."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from meetmix_assets.core.errors import MeetMixError

Element: TypeAlias = etree._Element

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


def word_text(name: str, data: bytes) -> str:
    """Return a Word document's body with all tracked changes accepted, one line for each paragraph or table row."""
    with open_office_file(name, data) as archive:
        part = next((p for p in archive.infolist() if re.fullmatch(r"word/document\d*\.xml", p.filename)), None)
        if part is None:
            raise MeetMixError(f"{name} is not a Word document.")
        if part.file_size > MAX_DOCUMENT_XML_MB * 1_000_000:
            raise MeetMixError(f"{name} is over the limit of {MAX_DOCUMENT_XML_MB:,} MB of text and formatting.")
        try:
            root = etree.fromstring(archive.read(part), etree.XMLParser(resolve_entities=False, no_network=True))
        except (etree.XMLSyntaxError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise MeetMixError(f"{name} is damaged ({error}).") from error
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        raise MeetMixError(f"{name} declares XML entities, which Word never does. Open it and save it again.")
    return "".join(_pieces(root))


def _pieces(element: Element) -> Iterator[str]:
    tag = str(element.tag).rpartition("}")[2]
    if tag in ("t", *_SIGNS):
        yield _SIGNS.get(tag) or element.text or ""
    elif tag == "txbxContent":
        yield "\n" + _inside(element)
    elif tag == "p":
        text = _inside(element).strip()
        yield ("- " if text and element.find("{*}pPr/{*}numPr") is not None else "") + text + "\n"
    elif tag == "tr":
        cells = [_inside(cell).strip() for cell in element.iterchildren("{*}tc", "{*}sdt")]
        yield " | ".join(filter(None, cells)) + "\n"
    elif tag not in _UNREAD:
        yield _inside(element)


def _inside(element: Element) -> str:
    return "".join(piece for child in element for piece in _pieces(child))
