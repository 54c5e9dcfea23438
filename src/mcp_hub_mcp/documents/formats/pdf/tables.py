"""Finds the tables among a page's lines, and writes them with bars, so that an empty cell keeps its place.

A PDF has no cells, only words at positions. Pieces of text that stand side by side are a row, and those that stand
above each other are a column. Borders are not looked at, since many tables have none.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress, pairwise

from mcp_hub_mcp.documents.formats.pdf.lines import Line, Piece
from mcp_hub_mcp.documents.formats.table import is_number

_MIN_COLUMNS = 3  # two are more often a list with its bullets, or a title with its page number
_MAX_COLUMNS = 100
_MAX_CELL_LINES = 12  # anything taller is a column of the page
_SHORT_CELL = 20  # in characters
_WIDE_GAP = 1.5  # in lines
_MAX_ROW_GAP = 3  # in lines


@dataclass(slots=True)
class _Row:
    """Lines that stand side by side. Each cell is a piece, with any lines that it wraps into."""

    lines: list[Line]
    cells: list[Piece]
    top: float
    bottom: float

    def add(self, other: "_Row") -> None:
        first, *others = other.cells
        last = self.cells[-1]
        if first.left - last.right < last.height / 10:  # the cell wraps, or goes on after an exponent
            self.cells[-1] = _joined(last, first)
        else:
            self.cells.append(first)
        self.cells += others
        self.lines += other.lines
        self.top, self.bottom = max(self.top, other.top), min(self.bottom, other.bottom)


@dataclass(slots=True, eq=False)
class _Column:
    left: float
    right: float
    cells: dict[int, Piece] = field(default_factory=dict)  # by row

    def holds(self, piece: Piece) -> bool:
        return self.left < piece.right and piece.left < self.right


def with_tables(lines: list[Line]) -> tuple[list[str], bool]:
    """The text of each line, with tables in Markdown, and whether the columns of any table are in doubt."""
    texts: list[str] = []
    is_in_doubt = False
    for rows in (part for block in _blocks(_rows(lines)) for part in _parted(block)):
        columns, misfits = _columns(rows)
        if _is_table(rows, columns, misfits):
            has_header = not any(is_number(cell.text) for cell in rows[0].cells)
            if has_header:
                _join_names_to_values(columns)
            is_in_doubt |= misfits > 0 or (has_header and any(0 not in each.cells for each in columns[1:]))
            texts += ["", *_markdown(columns, len(rows), has_header), ""]
        else:
            is_in_doubt |= _is_ragged(rows)
            texts += (line.text for row in rows for line in row.lines)
    return texts, is_in_doubt


def _joined(first: Piece, second: Piece) -> Piece:
    left, right = min(first.left, second.left), max(first.right, second.right)
    return Piece(f"{first.text} {second.text}", left, right, first.top, first.bottom)


def _rows(lines: list[Line]) -> list[_Row]:
    """Files draw a table cell by cell, so a row goes on for as long as the text comes back up beside it."""
    rows: list[_Row] = []
    for line in lines:
        if not (pieces := line.pieces):
            continue
        top, bottom = max(piece.top for piece in pieces), min(piece.bottom for piece in pieces)
        row = _Row([line], list(pieces), top, bottom)
        while rows and _goes_on(rows[-1], row):
            rows[-1].add(row)
            row = rows.pop()
        rows.append(row)
    return rows


def _goes_on(row: _Row, later: _Row) -> bool:
    first = later.cells[0]
    return (
        first.right > row.cells[-1].left
        and later.top - first.height / 3 > row.bottom
        and max(row.top, later.top) - min(row.bottom, later.bottom) < _MAX_CELL_LINES * first.height
    )


def _blocks(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Runs of rows that may be one table. Every other row comes alone."""
    block: list[_Row] = []
    widest: list[Piece] = []
    for row in rows:
        if block and not _belongs(row, block[-1], widest):
            yield block
            block, widest = [], []
        if block or len(row.cells) > 1:
            block.append(row)
            widest = max(widest, row.cells, key=len)
        else:
            yield [row]
    if block:
        yield block


def _belongs(row: _Row, above: _Row, widest: list[Piece]) -> bool:
    """Whether a row stands close under another, and is no line of prose that runs across the columns."""
    first = row.cells[0]
    is_below = row.bottom < above.top and above.bottom - row.top < _MAX_ROW_GAP * first.height
    return is_below and (len(row.cells) > 1 or sum(map(first.is_in_line_with, widest)) < 2)


def _parted(block: list[_Row]) -> Iterator[list[_Row]]:
    """Parts a block where another table begins, and takes off the headings and captions that follow a table."""
    start = 0
    end = 1  # after the last row that surely belongs to the table
    for place, row in enumerate(block[1:], 1):
        first, second, *_ = block[start].cells
        if row.cells[-1].left < first.right or row.cells[-1].right < second.left:
            continue
        is_set_off = place > end or block[place - 1].bottom - row.top > row.cells[0].height
        if is_set_off and len(row.cells) > 1 and not _has_same_columns(row, block[start:end]):
            yield from (block[start:end], block[end:place])
            start = place
        end = place + 1
    yield from (block[start:end], block[end:])


def _has_same_columns(row: _Row, above: list[_Row]) -> bool:
    """Whether a row is aligned with those above it. A row of values may also be the first to fill a column."""
    cells = [cell for each in (above[0], *above[-_MAX_CELL_LINES:]) for cell in each.cells]
    unaligned = [cell for cell in row.cells[1:] if not any(map(cell.is_aligned_with, cells))]
    is_like_a_header = len(row.cells) >= _MIN_COLUMNS and not any(is_number(cell.text) for cell in row.cells)
    return len(above) == 1 or not is_like_a_header or 2 * len(unaligned) < len(row.cells) - 1


def _columns(rows: list[_Row]) -> tuple[list[_Column], int]:
    """The columns from left to right, and how many cells lie across several of them or share one."""
    columns: list[_Column] = []
    misfits = 0
    if sum(len(row.cells) > 1 for row in rows) < 2:
        return [], 0
    # The fullest rows come first, since a merged cell would make one column of two.
    for number, row in sorted(enumerate(rows), key=lambda each: -len(each[1].cells)):
        for cell in row.cells:
            if not (under := [column for column in columns if column.holds(cell)]):
                columns.append(_Column(cell.left, cell.right, {number: cell}))
                if len(columns) > _MAX_COLUMNS:
                    return [], 0
                continue
            column = min(under, key=lambda each: each.left)
            filled = [number, *(each for other in under for each in other.cells)] if len(under) > 1 else []
            if number in column.cells or len(set(filled)) < len(filled):
                misfits += 1
            else:
                for other in under:  # no row has a cell in two of them, so they are one column
                    if other is not column:
                        column.cells |= other.cells
                        column.right = max(column.right, other.right)
                        columns.remove(other)
                column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
            column.cells[number] = _joined(column.cells[number], cell) if number in column.cells else cell
    return sorted(columns, key=lambda column: column.left), misfits


def _is_table(rows: list[_Row], columns: list[_Column], misfits: int) -> bool:
    """Justified prose and formulas have wide gaps too, but those are narrow and not aligned."""
    if not columns or max(len(row.cells) for row in rows) < _MIN_COLUMNS:
        return False
    set_apart = {
        id(cell)
        for row in rows
        for before, cell in pairwise(row.cells)
        if cell.left - before.right > _WIDE_GAP * cell.height
    }
    values = like_cells = 0
    for column in columns[1:]:
        for number, cell in column.cells.items():
            if number > 0:
                others = (other for other in column.cells.values() if other is not cell)
                values += 1
                like_cells += id(cell) in set_apart or any(map(cell.is_aligned_with, others))
    return 4 * misfits <= values and 3 * like_cells > 2 * values


def _is_ragged(rows: list[_Row]) -> bool:
    """Whether rows that make no clear table still look like one with empty cells: short names above short values."""
    is_short = [all(len(cell.text) <= _SHORT_CELL for cell in row.cells[1:]) for row in rows]
    widths = [len(row.cells) for row in compress(rows, is_short) if len(row.cells) > 1]
    return len(widths) >= max(3, 2 / 3 * len(rows)) and widths[0] >= _MIN_COLUMNS and len(set(widths)) > 1


def _join_names_to_values(columns: list[_Column]) -> None:
    """In a wide column, a name on the left is not above numbers on the right, nor a centred one above words."""
    for column in [column for column in columns if 0 not in column.cells]:
        place = columns.index(column)
        names = [other for other in columns[max(place - 1, 0) : place + 2] if list(other.cells) == [0]]
        if len(names) == 1 or (names and any(is_number(cell.text) for cell in column.cells.values())):
            names[0].cells |= column.cells
            del columns[place]


def _markdown(columns: list[_Column], rows: int, has_header: bool) -> Iterator[str]:
    """A table that goes on from the page before has no line of dashes, so its first row is not taken for names."""
    for number in range(rows):
        cells = (column.cells[number].text if number in column.cells else "" for column in columns)
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        if number == 0 and has_header:
            yield "| --- " * len(columns) + "|"
