"""The text of a PDF."""

import io
import logging
import threading

from meetmix_assets.core.errors import MeetMixError
from meetmix_assets.core.formats.right_to_left import has_right_to_left, page_text

MAX_PDF_PAGES = 1000
_PDFIUM = threading.Lock()  # PDFium is not thread-safe.


def pdf_text(name: str, data: bytes) -> str:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError, PyPdfError
    from pypdfium2 import PdfDocument, PdfiumError

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    # pypdf would read what is left of a file that was cut off, and the minutes would silently lose their end.
    if b"%%EOF" not in data[-2048:]:
        raise MeetMixError(f"{name} is cut off, or is not a PDF. Download or export it again.")
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        if len(pages) > MAX_PDF_PAGES:
            raise MeetMixError(f"{name} is over the limit of {MAX_PDF_PAGES:,} pages.")
        texts = [page.extract_text().strip() for page in pages]
        if any(map(has_right_to_left, texts)):
            with _PDFIUM, PdfDocument(data) as drawn:
                texts = [page_text(drawn[n]).strip() if has_right_to_left(t) else t for n, t in enumerate(texts)]
    except (FileNotDecryptedError, DependencyError):
        raise MeetMixError(f"{name} is encrypted. Save a copy without a password or restrictions.") from None
    except (PyPdfError, PdfiumError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise MeetMixError(f"{name} is damaged ({error}). Download or export it again.") from error
    if not any(texts):
        raise MeetMixError(f"{name} has no text, so it is probably a scan. Run text recognition (OCR) on it first.")
    return "\n".join(filter(None, texts))
