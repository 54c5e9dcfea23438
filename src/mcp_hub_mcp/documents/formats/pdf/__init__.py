"""The text layer of a PDF, and what people filled in on it, which PDF keeps in annotations. Page by page."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pypdfium2
from pypdfium2 import raw

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.pdf.lines import lines_of
from mcp_hub_mcp.documents.formats.pdf.tables import with_tables
from mcp_hub_mcp.documents.model import Section, UnreadableError
from mcp_hub_mcp.messages import Message

_HIDDEN_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PAGES_NAMED = 20  # in one note


def sections(data: bytes) -> Iterator[Section | Message]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("skipped.encrypted") from None
        raise
    has_text = False
    scanned: list[str] = []
    unclear: list[str] = []
    with closing(pdf):
        if pdf.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
            yield Message("unread.xfa_form")
        if pdf.count_attachments():
            yield Message("unread.embedded_files")
        pdf.init_forms()
        for number, page in enumerate(pdf, 1):
            with closing(page):
                lines, has_unclear_table = with_tables(lines_of(page))
                if has_unclear_table:
                    unclear.append(str(number))
                annotations = list(_annotations(pdf, page))
                lines += (each for each in annotations if isinstance(each, str))
                # A hyphen at the end of a line comes as U+FFFE, so cleaning joins the word again.
                text = cleaned(_with_whole_characters("\n".join(lines)))
                count = raw.FPDFPage_CountObjects(page)
                drawn = set(_kinds(map(partial(raw.FPDFPage_GetObject, page.raw), range(count))))
                if any(map(str.isalpha, text)):  # digits do not count: a scanner may stamp page numbers
                    has_text = True
                    if raw.FPDF_PAGEOBJ_IMAGE in drawn:
                        yield Message("unread.pictures")
                elif raw.FPDF_PAGEOBJ_IMAGE in drawn or (not text and raw.FPDF_PAGEOBJ_PATH in drawn):
                    scanned.append(str(number))
            yield from (each for each in annotations if isinstance(each, Message))
            yield Section(text, page=number)
    if not has_text:
        raise UnreadableError("skipped.scanned")
    if scanned:
        yield Message("unread.scanned_pages", pages=_listed(scanned))
    if unclear:
        yield Message("unread.table_columns", pages=_listed(unclear))


def _with_whole_characters(text: str) -> str:
    """PDFium counts a character such as 𠮷 or an emoji as the two halves that UTF-16 has for it."""
    return text.encode("utf-16", errors="surrogatepass").decode("utf-16", errors="ignore")


def _listed(pages: list[str]) -> str:
    return ", ".join(pages[:_PAGES_NAMED]) + (", …" if len(pages) > _PAGES_NAMED else "")


def _kinds(objects: Iterable[Any]) -> Iterator[int]:
    """The kind of each of a page's objects, and of those inside them. pypdfium2's own walk is much slower."""
    for each in objects:
        yield (kind := raw.FPDFPageObj_GetType(each))
        if kind == raw.FPDF_PAGEOBJ_FORM:
            count = raw.FPDFFormObj_CountObjects(each)
            yield from _kinds(map(partial(raw.FPDFFormObj_GetObject, each), range(count)))


def _annotations(pdf: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[str | Message]:
    """A line for each form field that has a value and each text typed onto the page, and a note for the rest."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            subtype = raw.FPDFAnnot_GetSubtype(annotation)
            if line := _line(pdf.formenv, annotation):
                yield line
            elif subtype == raw.FPDF_ANNOT_FILEATTACHMENT:
                yield Message("unread.embedded_files")
            elif subtype not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
                yield Message("unread.comments")  # a sticky note, a highlight, a stamp
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _line(form: Any, annotation: Any) -> str:
    """An annotation as text, or nothing if it is hidden, empty or of another kind."""
    if raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN_FLAGS:
        return ""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != raw.FPDF_ANNOT_WIDGET or not form or not (value := _value(form, annotation)):
        return ""
    # The alternate name is the one meant for people, as a tooltip.
    label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    return f"{label or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}: {value}"


def _value(form: Any, field: Any) -> str:
    """What a form field is set to. A password field's value is left out."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        is_checked = raw.FPDFAnnot_IsChecked(form, field)
        return _string(raw.FPDFAnnot_GetFormFieldExportValue, form, field) if is_checked else ""
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        chosen = [
            _string(raw.FPDFAnnot_GetOptionLabel, form, field, option)
            for option in range(raw.FPDFAnnot_GetOptionCount(form, field))
            if raw.FPDFAnnot_IsOptionSelected(form, field, option)
        ]
        return ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, field) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and not is_password:
        return _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
    return ""


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """Calls one of PDFium's text getters twice: for the size that it needs, and then for the text in UTF-16."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", errors="replace").rstrip("\0").strip()
