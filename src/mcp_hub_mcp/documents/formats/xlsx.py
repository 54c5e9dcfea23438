"""Excel's visible sheets, each read as tables and cited by its name and its own row numbers."""

import re
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from typing import Any

import openpyxl

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.office import text_parts
from mcp_hub_mcp.documents.formats.table import TableRow, tables_of
from mcp_hub_mcp.documents.model import Section, UnreadableError, check_length

# The empty cells to the left of a value count too, and so does an empty row: each takes time to pass.
_MAX_CELLS = 5_000_000
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format
_CURRENCY = re.compile(r"(?<!\[)[$€£¥₩₹]")  # "[$-409]" names a locale, and "[$€-407]" a currency
_ZERO_PADDED = re.compile("0{2,20}")


def sections(data: bytes) -> Iterator[Section]:
    archive = text_parts(data)
    # openpyxl gives either formulas or their saved results. A file that a script wrote has no results.
    with (
        closing(openpyxl.load_workbook(archive, read_only=True, keep_links=False)) as formulas,
        closing(openpyxl.load_workbook(archive, read_only=True, keep_links=False, data_only=True)) as results,
    ):
        reader = _SheetReader()
        for sheet, written in zip(results.worksheets, formulas.worksheets, strict=True):
            if sheet.sheet_state != "visible":
                continue
            name = cleaned(sheet.title)
            title = f"# {name}\n\n"  # so that a reader of the whole text sees where a sheet begins
            for table in tables_of(reader.rows(sheet, written)):
                for section in table.sections():
                    yield section._replace(text=title + section.text, sheet=name)
                    title = ""


class _SheetReader:
    """Reads the sheets of one workbook, and refuses it as soon as they pass a limit together."""

    def __init__(self) -> None:
        self._cells = self._characters = 0

    def rows(self, results: Any, formulas: Any) -> list[TableRow]:
        """The rows that are not empty, from one sheet opened in both ways."""
        # The size that a sheet declares is often wrong, and openpyxl would cut or pad every row to it.
        results.reset_dimensions()
        formulas.reset_dimensions()
        rows: list[TableRow] = []
        for number, (values, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
            self._cells += max(len(values), 1)
            if self._cells > _MAX_CELLS:
                raise UnreadableError("skipped.too_many_cells", limit=_MAX_CELLS)
            cells = [self._text(*pair) for pair in zip(values, written, strict=True)]
            if any(cells):
                rows.append(TableRow(number, cells, follows_gap=bool(rows) and rows[-1].number < number - 1))
        return rows

    def _text(self, result: Any, written: Any) -> str:
        """A cell's saved result, or its formula where no result was saved."""
        if result.value is not None:
            text = _as_shown(result.value, result.number_format)
        elif isinstance(written.value, str) and result.data_type == "n":  # any other type is an empty result
            text = written.value
        else:
            return ""
        # Counted here, since a small file can put one long shared string into every cell.
        self._characters += len(text)
        check_length(self._characters)
        return " ".join(cleaned(text).split())


def _as_shown(value: object, number_format: str) -> str:
    """A value with those parts of its format that change its meaning. It is never rounded for display."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if not isinstance(value, int | float):
        return str(value)
    if "%" in _LITERAL.sub("", number_format):
        return f"{value * 100:.15g}%"
    if _ZERO_PADDED.fullmatch(number_format) and isinstance(value, int):  # a postcode or a part number
        return str(value).zfill(len(number_format))
    number = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel keeps 15 digits
    currency = _CURRENCY.search(number_format)
    return f"{currency[0]}{number}" if currency else number
