"""The text layer of a PDF and what was filled in on it, page by page."""

from collections.abc import Iterator
from contextlib import closing

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.pdf.forms import form_lines
from mcp_hub_mcp.documents.model import Section, UnreadableError


def sections(data: bytes) -> Iterator[Section]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise UnreadableError("it is encrypted. Save a copy with no password") from None
        raise
    has_text = False
    with closing(pdf):
        pdf.init_forms()
        for number, page in enumerate(pdf, 1):
            with closing(page):
                # A hyphen at the end of a line comes as U+FFFE, so cleaning joins the word again.
                text = cleaned("\n".join([page.get_textpage().get_text_range(), *form_lines(pdf, page)]))
            if any(map(str.isalpha, text)):  # digits do not count: a scanner may stamp page numbers
                has_text = True
            yield Section(text, page=number)
    if not has_text:
        raise UnreadableError("it has no text layer, as with scanned pages. Run OCR on it")
