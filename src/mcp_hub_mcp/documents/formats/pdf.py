"""The text layer of a PDF, and what people filled in on it, which PDF keeps in annotations. Page by page."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.model import Section, UnreadableError
from mcp_hub_mcp.messages import Message

_HIDDEN_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PAGES_NAMED = 20  # in the note about scanned pages


def sections(data: bytes) -> Iterator[Section | Message]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableError("skipped.encrypted") from None
        raise
    has_text = False
    scanned: list[str] = []
    with closing(pdf):
        if pdf.get_formtype() in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
            yield Message("unread.xfa_form")
        if pdf.count_attachments():
            yield Message("unread.embedded_files")
        pdf.init_forms()
        for number, page in enumerate(pdf, 1):
            with closing(page):
                annotations = list(_annotations(pdf, page))
                lines = [each for each in annotations if isinstance(each, str)]
                # A hyphen at the end of a line comes as U+FFFE, so cleaning joins the word again.
                text = cleaned("\n".join([page.get_textpage().get_text_range(), *lines]))
                if any(map(str.isalpha, text)):  # digits do not count: a scanner may stamp page numbers
                    has_text = True
                    if _has(page, raw.FPDF_PAGEOBJ_IMAGE):
                        yield Message("unread.pictures")
                elif _has(page, raw.FPDF_PAGEOBJ_IMAGE) or (not text and _has(page, raw.FPDF_PAGEOBJ_PATH)):
                    scanned.append(str(number))
            yield from (each for each in annotations if isinstance(each, Message))
            yield Section(text, page=number)
    if not has_text:
        raise UnreadableError("skipped.scanned")
    if scanned:
        more = ", …" if len(scanned) > _PAGES_NAMED else ""
        yield Message("unread.scanned_pages", pages=", ".join(scanned[:_PAGES_NAMED]) + more)


def _has(page: pypdfium2.PdfPage, kind: int) -> bool:
    """Whether the page draws an object of this kind."""
    return next(page.get_objects(filter=[kind]), None) is not None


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
