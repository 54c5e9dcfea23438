"""Excel's visible sheets, each read as tables and cited by its name and its own row numbers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.office import Parts, text_parts, unread_parts, zipped
from mcp_hub_mcp.documents.formats.table import TableRow, tables_of
from mcp_hub_mcp.documents.model import Section, UnreadableError, check_length
from mcp_hub_mcp.messages import Message

# The empty cells to the left of a value count too, and so does an empty row: each takes time to pass.
_MAX_CELLS = 5_000_000
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format
_CURRENCY = re.compile(r"(?<!\[)[$€£¥₩₹]")  # "[$-409]" names a locale, and "[$€-407]" a currency
# A format with words before or after its digits, such as `#,##0"원"`. Not `0,"K"`, whose comma divides by 1,000.
_UNIT = r'(?:"([^"]*)"|\[\$([A-Z]{3})[^]]*\])?'  # in quotes, or a currency's code as in [$CHF-807]
_WITH_UNIT = re.compile(rf"{_UNIT}([\\ ]*)(?:General|[#0,.]*[#0])([\\ ]*){_UNIT}(?:_.)?")
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_ZERO_PADDED = re.compile("0{2,20}")


def sections(data: bytes) -> Iterator[Section | Message]:
    parts = text_parts(data)
    yield from unread_parts(parts)
    yield from _unread_drawings(parts)
    archive = zipped(parts)
    # openpyxl gives either formulas or their saved results. A file that a script wrote has no results.
    with (
        closing(openpyxl.load_workbook(archive, read_only=True, keep_links=False)) as formulas,
        closing(openpyxl.load_workbook(archive, read_only=True, keep_links=False, data_only=True)) as results,
    ):
        reader = _SheetReader()
        for sheet, written in zip(results.worksheets, formulas.worksheets, strict=True):
            if sheet.sheet_state != "visible":
                yield Message("unread.hidden_sheets")
                continue
            name = cleaned(sheet.title)
            title = f"# {name}\n\n"  # so that a reader of the whole text sees where a sheet begins
            rows = reader.rows(sheet, written)
            reader.merge_cells(rows, parts[sheet._worksheet_path])
            for table in tables_of(rows):
                for section in table.sections():
                    yield section._replace(text=title + section.text, sheet=name)
                    title = ""


def _unread_drawings(parts: Parts) -> Iterator[Message]:
    """A note for what floats above the cells."""
    for name, content in parts.items():
        if name.startswith("xl/charts/"):
            yield Message("unread.charts")
        elif name.startswith(("xl/drawings/", "xl/diagrams/")) and b"<a:t>" in content:
            yield Message("unread.drawings")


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
            self._count(cells=max(len(values), 1))
            cells = [self._text(*pair) for pair in zip(values, written, strict=True)]
            if any(cells):
                rows.append(TableRow(number, cells, follows_gap=bool(rows) and rows[-1].number < number - 1))
        return rows

    def merge_cells(self, rows: list[TableRow], sheet_xml: bytes) -> None:
        """Repeats each merged cell in the rows that it reaches, and records its width.

        The ranges come from the XML, since openpyxl gives them only when it holds the whole workbook in memory.
        """
        numbers = [row.number for row in rows]
        for reference in _MERGED_RANGE.findall(sheet_xml):
            left, top, right, bottom = range_boundaries(reference.decode())
            column = left - 1
            reached = rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
            self._count(cells=len(reached))
            if not reached or reached[0].number != top or not (text := reached[0].cell(column)):
                continue
            for row in reached:
                missing = max(left - len(row.cells), 0)
                self._count(cells=missing, characters=len(text))
                row.cells += [""] * missing
                row.cells[column] = text
                if right > left:
                    row.widths[column] = right - column

    def _count(self, cells: int = 0, characters: int = 0) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > _MAX_CELLS:
            raise UnreadableError("skipped.too_many_cells", limit=_MAX_CELLS)
        check_length(self._characters)

    def _text(self, result: Any, written: Any) -> str:
        """A cell's saved result, or its formula where no result was saved."""
        if result.value is not None:
            text = _as_shown(result.value, result.number_format)
        elif written.value is not None and result.data_type == "n":  # any other type is an empty result
            text = written.value if isinstance(written.value, str) else getattr(written.value, "text", "")
        else:
            return ""
        # Counted here, since a small file can put one long shared string into every cell.
        self._count(characters=len(text))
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
    if unit := _WITH_UNIT.fullmatch(number_format.partition(";")[0]):
        before, after = (
            "".join(filter(None, side)).replace("\\", "")
            for side in (unit.group(1, 2, 3), unit.group(4, 5, 6))
        )
        return f"{before}{number}{after}"
    currency = _CURRENCY.search(number_format)
    return f"{currency[0]}{number}" if currency else number
