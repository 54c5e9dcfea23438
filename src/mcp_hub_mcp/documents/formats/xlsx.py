"""Excel's visible sheets, each read as tables and cited by its name and its own row numbers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import range_boundaries

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.notation import from_symbol_font, is_exponent, struck
from mcp_hub_mcp.documents.formats.number_formats import as_shown
from mcp_hub_mcp.documents.formats.office import Parts, text_parts, unread_parts, zipped
from mcp_hub_mcp.documents.formats.table import TableRow, tables_of
from mcp_hub_mcp.documents.model import Section, UnreadableError, check_length
from mcp_hub_mcp.messages import Message

# The empty cells to the left of a value count too, and so does an empty row: each takes time to pass.
_MAX_CELLS = 5_000_000
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# A filter, "Format as Table" or frozen rows, each of which shows a header that has no style of its own.
_MARK_OF_A_TABLE = re.compile(rb"<(?:\w+:)?(?:autoFilter |tablePart |pane [^>]*ySplit=.[1-9])")


class _Look(NamedTuple):
    """What matters of a cell's style."""

    number_format: str
    font: str | None
    is_struck: bool
    stands_out: bool  # it is bold or has a background, as a label does


def sections(data: bytes) -> Iterator[Section | Message]:
    parts = text_parts(data)
    yield from unread_parts(parts)
    yield from _unread_drawings(parts)
    load = partial(openpyxl.load_workbook, zipped(parts), read_only=True, keep_links=False)
    # openpyxl gives either formulas or their saved results. A file that a script wrote has no results.
    with closing(load()) as formulas, closing(load(data_only=True, rich_text=True)) as results:
        reader = _SheetReader()
        for sheet, written in zip(results.worksheets, formulas.worksheets, strict=True):
            if sheet.sheet_state != "visible":
                yield Message("unread.hidden_sheets")
                continue
            name = cleaned(sheet.title)
            title = f"# {name}\n\n"  # so that a reader of the whole text sees where a sheet begins
            xml = parts[sheet._worksheet_path]
            rows = reader.rows(sheet, written, has_a_table=_MARK_OF_A_TABLE.search(xml) is not None)
            reader.merge_cells(rows, xml)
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
        self._looks: dict[int, _Look] = {}  # by the number of the style

    def rows(self, results: Any, formulas: Any, *, has_a_table: bool) -> list[TableRow]:
        """The rows that are not empty, from one sheet opened in both ways."""
        # The size that a sheet declares is often wrong, and openpyxl would cut or pad every row to it.
        results.reset_dimensions()
        formulas.reset_dimensions()
        rows: list[TableRow] = []
        for number, (values, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
            self._count(cells=max(len(values), 1))
            cells = [self._text(*pair) for pair in zip(values, written, strict=True)]
            if any(cells):
                row = TableRow(number, cells, follows_gap=bool(rows) and rows[-1].number < number - 1)
                first_two = islice(compress(values, cells), 2)
                looks = [self._look(cell).stands_out for cell in first_two]
                row.has_label = looks == [True, False]
                row.stands_out = all(looks) or (None if has_a_table else False)
                rows.append(row)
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

    def _look(self, cell: Any) -> _Look:
        if (look := self._looks.get(cell._style_id)) is None:
            font, has_background = cell.font, bool(getattr(cell.fill, "fill_type", None))
            look = _Look(cell.number_format, font.name, bool(font.strike), bool(font.b) or has_background)
            self._looks[cell._style_id] = look
        return look

    def _text(self, result: Any, written: Any) -> str:
        """A cell's saved result, or its formula where no result was saved."""
        if isinstance(result.value, CellRichText):
            text = "".join(_piece_of_rich_text(piece, self._look(result)) for piece in result.value)
        elif result.value is not None:
            look = self._look(result)
            text = as_shown(result.value, look.number_format)
            text = _with_marks(text, look.font, None, is_struck=look.is_struck)
        elif written.value is not None and result.data_type == "n":  # any other type is an empty result
            text = written.value if isinstance(written.value, str) else getattr(written.value, "text", "")
        else:
            return ""
        # Counted here, since a small file can put one long shared string into every cell.
        self._count(characters=len(text))
        return " ".join(cleaned(text).split())


def _with_marks(text: str, font: str | None, alignment: str | None, *, is_struck: bool) -> str:
    """Text with what its font adds to its meaning: a tick in Wingdings, an exponent, a line through it."""
    text = from_symbol_font(font or "", text)
    if alignment == "superscript" and is_exponent(text):
        text = f"^{text}"
    return struck(text) if is_struck else text


def _piece_of_rich_text(piece: Any, look: _Look) -> str:
    if isinstance(piece, str):
        return _with_marks(piece, look.font, None, is_struck=look.is_struck)
    return _with_marks(piece.text, piece.font.rFont, piece.font.vertAlign, is_struck=bool(piece.font.strike))
