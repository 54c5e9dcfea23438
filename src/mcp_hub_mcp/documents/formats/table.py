"""Rows of cells, from a CSV file or a sheet, as tables with titles, a header and records.

Each record becomes a line with every value under its column's name, so that it can be read on its own. Where it
is unclear which names apply, values get none: a wrong name is worse.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from mcp_hub_mcp.documents.chunking import CHUNK_CHARS
from mcp_hub_mcp.documents.model import Section

_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)[-+(]?[$€£¥₩₹]? ?-?\d[\d.,:/ %'$€£)-]*")  # a year may name a column
_DATE = re.compile(r"(?:\d\d?[-./]){1,2}(?:19|20)\d\d|(?:19|20)\d\d(?:[-./]\d\d?){1,2}|\d\d?/\d\d?(?:/\d\d)?")
_NO_VALUE = {"", "-", "–", "—", "?", "n/a", "na", "none", "null", "tbd", "unknown"}
_SAMPLE_ROWS = 20  # how many rows are looked at to judge a title or a header


@dataclass
class TableRow:
    """A row of a file that is not empty."""

    number: int
    cells: list[str]
    follows_gap: bool  # an empty row stands before it
    widths: dict[int, int] = field(
        default_factory=dict
    )  # of the cells merged across columns, by first column
    has_label: bool = False  # its first value is in bold or on a background, and the second is not
    stands_out: bool | None = None  # both are. None where a header needs no such look, as in a CSV file

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def spread(self, columns: int) -> list[str]:
        """The first cells, with each merged one repeated in the columns that it covers."""
        cells = [self.cell(column) for column in range(columns)]
        for first, width in self.widths.items():
            for column in range(first + 1, min(first + width, columns)):
                cells[column] = cells[column] or cells[first]
        return cells

    @cached_property
    def filled(self) -> list[int]:
        """The columns that have a value."""
        return [column for column, cell in enumerate(self.cells) if cell]

    @cached_property
    def span(self) -> int:
        """The number of columns from its first value to its last."""
        return self.filled[-1] - self.filled[0] + 1


@dataclass(slots=True)
class Table:
    """Title rows, a header and records. `names` is the header, and is empty where there is none."""

    titles: list[TableRow]
    names: list[str]
    records: list[TableRow] = field(default_factory=list)

    def sections(self) -> Iterator[Section]:
        """The titles, then the records in groups that each fit a chunk."""
        if self.titles:
            yield Section("\n".join(_line([], title) for title in self.titles))
        group: dict[int, str] = {}  # lines by row number
        size = 0
        for record in self.records:
            line = _line(self.names, record)
            if group and size + len(line) > CHUNK_CHARS:
                yield _section(group)
                group, size = {}, 0
            group[record.number] = line
            size += len(line) + 1
        if group:
            yield _section(group)


def tables_of(rows: list[TableRow]) -> list[Table]:
    """Splits rows into tables. One can begin only after an empty row, though most of those just space records."""
    tables: list[Table] = []
    position = 0
    while position < len(rows):
        if not tables or rows[position].follows_gap:
            leading = _leading_rows(rows, position)
            table = _next_table(tables[-1], leading) if tables else _first_table(leading)
            if table:
                tables.append(table)
                position += len(table.titles)
                if table.names:
                    position += 1
        # The row after a header is a record even if an empty row stands between them.
        tables[-1].records.append(rows[position])
        position += 1
    return tables


def header_in_levels(rows: list[TableRow]) -> tuple[int, list[str]]:
    """For a table that begins with its header: how many rows that has, and each column's name from all of them."""
    count = 1
    while count < len(rows) - 1 and _continues_header(rows[count - 1], rows[count]):
        count += 1
    columns = max(len(row.cells) for row in rows[:count])
    return count, _joined([row.spread(columns) for row in rows[:count]])


def is_number(cell: str) -> bool:
    """Whether a cell is an amount, a date or the like. A year is not, since it may name a column."""
    return _NUMBER.fullmatch(cell) is not None


def _leading_rows(rows: list[TableRow], start: int) -> list[TableRow]:
    """The rows by which to judge what begins at `start`: any titles, and the first records."""
    leading: list[TableRow] = []
    wide_rows = 0
    for row in rows[start : start + _SAMPLE_ROWS]:
        if row.follows_gap and wide_rows >= 2 and not leading[-1].follows_gap:
            break
        leading.append(row)
        if len(row.filled) > 1:
            wide_rows += 1
    return leading


def _first_table(leading: list[TableRow]) -> Table:
    """The titles and any header that these rows begin with. At least one row is left for the records."""
    start = next(place for place, row in enumerate(leading) if not _is_title(row, leading[place + 1 :]))
    header, below = leading[start], leading[start + 1 :]
    titles = leading[:start]
    if all(row.filled == header.filled[:1] for row in (header, *below)):
        return Table(titles, [])  # one column is a list or a page of notes, whose first line names nothing
    is_under_a_header = bool(titles) and _continues_header(titles[-1], header)
    if _is_form([header, *below]) or (not is_under_a_header and _may_be_a_plain_form(header, below)):
        return Table(titles, [])
    if not below or (_is_record(header, below) and not is_under_a_header):
        return Table(titles, [])
    return Table(titles, _column_names(titles, header, max(len(row.cells) for row in leading)))


def _is_form(rows: list[TableRow]) -> bool:
    """Whether the names stand beside the values, not above them: the first row is set like the next, label first."""
    return len(rows) > 1 and rows[0].has_label and (rows[1].has_label or len(rows[1].filled) == 1)


def _may_be_a_plain_form(first: TableRow, below: list[TableRow]) -> bool:
    """Whether rows with no telling style may be pairs of a label and a value, so that the first names nothing."""
    if first.stands_out or first.widths or len(first.filled) not in (2, 4):
        return False
    if not below or any(not set(row.filled) <= set(first.filled) for row in below):
        return False
    labels = [label for column in first.filled[::2] for label in _column(below, column)]
    if len(set(labels)) < len(labels) or any(_cell_kind(label) in ("number", "code") for label in labels):
        return False
    columns = [_column(below, column) for column in first.filled[1::2]]
    if all(map(_is_mixed, columns)):
        return True
    # Two columns of words read as well either way, unless the first row is written unlike the others.
    is_short = len(below) < _SAMPLE_ROWS - 1
    if first.stands_out is None or len(columns) > 1 or not is_short or len(set(columns[0])) < len(columns[0]):
        return False
    return all(
        _cell_kind(first.cells[column]) in map(_cell_kind, _column(below, column)) for column in first.filled
    )


def _is_mixed(values: list[str]) -> bool:
    """Whether words, numbers and dates stand in one column, as a form's answers do and a table's values do not."""
    kinds = Counter(
        "date" if _DATE.fullmatch(value) else "number" if is_number(value) or value.isdecimal() else "words"
        for value in values
    )
    return len(kinds) > 1 and 4 * max(kinds.values()) <= 3 * len(values)


def _column_names(titles: list[TableRow], header: TableRow, columns: int) -> list[str]:
    """The header's names, each after those of the groups above it: `Actual Cost`."""
    levels = [header.spread(columns if header.widths else len(header.cells))]
    lower = header
    for row in reversed(titles):
        if lower.follows_gap:
            break
        # A title is merged from the table's left edge, and a group of columns also further right.
        if (
            any(column > min(header.filled[0], row.filled[0]) for column in row.widths)
            or (row.widths and row.filled[0] > header.filled[0])
            or _continues_header(row, lower)
        ):
            levels.insert(0, row.spread(columns))
        elif groups := _unmerged_groups(row, _joined(levels)):
            levels.insert(0, groups)
        else:
            break
        lower = row
    return _joined(levels)


def _joined(levels: list[list[str]]) -> list[str]:
    """A name for each column. A cell that is merged over several levels counts once."""
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip_longest(*levels, fillvalue="")]


def _unmerged_groups(row: TableRow, names: list[str]) -> list[str]:
    """The group above each column, where nothing is merged, as in a CSV file. Empty if the row names no groups.

    The evidence is that names repeat, and that the nearest cell above and to the left tells them apart.
    """
    counts = Counter(filter(None, names))
    groups, nearest = [], ""
    for column, name in enumerate(names):
        nearest = row.cell(column) or nearest
        groups.append(nearest if counts[name] > 1 else "" if name else row.cell(column))
    repeated = [(group, name) for group, name in zip(groups, names, strict=True) if counts[name] > 1]
    tells_apart = len(set(repeated)) > len({name for _, name in repeated})
    return groups if tells_apart and all(group for group, _ in repeated) else []


def _names_numbers(row: TableRow, below: list[TableRow]) -> bool:
    """Whether a row that is no record has a word above a column of numbers, as only a header does."""
    kinds = (set(map(_cell_kind, _column(below, column))) for column in row.filled)
    return not _is_record(row, below) and {"number"} in kinds


def _is_whole_header(row: TableRow, lower: TableRow) -> bool:
    """Whether a row looks sparse only because some cells are merged, and no name repeats below it to show groups."""
    if not 0 < len(row.widths) < len(row.filled):
        return False
    cells = row.spread(len(lower.cells))
    values = [lower.cells[column] for column in lower.filled]
    return all(cells[column] for column in lower.filled) and len(set(values)) == len(values)


def _continues_header(upper: TableRow, lower: TableRow) -> bool:
    """Whether two rows are levels of one header: `lower` divides the merged cells, and adds nothing to the others."""
    single = [column for column in upper.filled if column not in upper.widths]
    return (
        (bool(single) or _is_divided_alike(upper, lower))
        and not lower.follows_gap
        and any(any(lower.cells[first + 1 : first + width]) for first, width in upper.widths.items())
        and all(lower.cell(column) in ("", upper.cells[column]) for column in single)
    )


def _is_divided_alike(upper: TableRow, lower: TableRow) -> bool:
    """Whether the same few names stand under each of several merged cells: Hours and Cost, under Plan and Actual."""
    names, *others = (lower.cells[first : first + width] for first, width in upper.widths.items() or [(0, 0)])
    return bool(others) and len(set(names)) > 1 and all(other == names for other in others)


def _next_table(current: Table, leading: list[TableRow]) -> Table | None:
    """The table that begins after an empty row, or None if the rows are more records of the current one."""
    table = _first_table(leading)
    if current.names and _is_form(leading[len(table.titles) :]) and not current.records[0].has_label:
        return table
    if not table.names:
        # With no header, only rows that overflow the current one begin a table.
        is_wider = current.names and all(row.filled[-1] >= len(current.names) for row in leading)
        return Table([], []) if is_wider and len(leading) > 1 else None
    header, *below = leading[len(table.titles) :]
    if below[0].follows_gap and header.cells != current.names:
        return None  # a header stands directly on its records
    evidence = _evidence_of_a_header(header, below, current)
    if evidence == 0 and current.names:
        return Table([], [])  # in doubt, the values get no names
    return table if evidence > 0 else None


def _evidence_of_a_header(row: TableRow, below: list[TableRow], current: Table) -> int:
    """Positive if a row of words is more like a header than like the current table's records."""
    above = current.records[-_SAMPLE_ROWS:]
    widths_above = {record.filled[-1] for record in above}
    has_new_width = all(each.filled[-1] not in widths_above for each in (row, *below))
    evidence = 2 if has_new_width else 0
    names = set(current.names)
    for column in row.filled:
        cell = row.cells[column]
        name = current.names[column] if column < len(current.names) else ""
        earlier, later = _column(above, column), _column(below, column)
        kinds_above, kinds_below = set(map(_cell_kind, earlier)), set(map(_cell_kind, later))
        if cell in names:
            evidence += 3  # a column's name again
        elif cell in earlier or cell in later or cell.lower() in _NO_VALUE:
            evidence -= 3  # one of the column's values
        elif kinds_below == {"number"} and "number" not in kinds_above:
            evidence += 3  # the column holds another kind of value from here on
        elif earlier and _cell_kind(cell) not in kinds_above:
            evidence += 2  # written unlike the values above it
        elif (name and earlier and _cell_kind(cell) != _cell_kind(name)) or set(earlier) & set(later):
            evidence -= 1  # written like them and unlike their name, or they go on below it
    return evidence


def _column(rows: list[TableRow], column: int) -> list[str]:
    """A column's values in these rows, without the likes of "n/a"."""
    cells = (row.cells[column] for row in rows if column < len(row.cells))
    return [cell for cell in cells if cell.lower() not in _NO_VALUE]


def _cell_kind(cell: str) -> str:
    """How a cell is written, roughly."""
    if _NUMBER.fullmatch(cell) or cell.isdecimal():
        return "number"
    if any(character.isdigit() or character == "@" for character in cell):
        return "code"
    if cell.isupper():
        return "upper case"
    return "capitalised" if cell[0].isupper() else "lower case"


def _is_record(row: TableRow, below: list[TableRow]) -> bool:
    """Whether a row is data and no header: it has a number, or is a line such as `Author:,Ann`.

    A date may name a column, if no dates stand under it.
    """
    if len(row.filled) == 2 and row.cells[0].endswith(":") and not row.cells[1].endswith(":"):
        return True
    return any(
        not _DATE.fullmatch(cell) or any(map(_DATE.fullmatch, _column(below, column)))
        for column, cell in enumerate(row.cells)
        if _NUMBER.fullmatch(cell)
    )


def _is_title(row: TableRow, below: list[TableRow]) -> bool:
    """Whether a row stands above the header: a report's name, its date, or names for groups of columns.

    Empty cells alone do not prove it, since a header too may lack a cell at either end.
    """
    if (
        row.widths
        and len(below) > 1
        and (_continues_header(row, below[0]) or _names_numbers(below[0], below[1:]))
    ):
        return True
    if below and _is_whole_header(row, below[0]):
        return False
    count = len(row.filled)
    if count == 1:
        return _mostly_wider(below, count)
    is_sparse = row.span > count or any(map(_NUMBER.fullmatch, row.cells))
    # The real header is fuller, and its records are wide too. A few rows with extra cells are not enough.
    return any(
        len(header.filled) > count
        and (is_sparse or len(header.filled) >= 2 * count)
        and _mostly_wider(below[place + 1 :], count)
        and not _is_record(header, below[place + 1 :])
        for place, header in enumerate(below)
    )


def _mostly_wider(rows: list[TableRow], columns: int) -> bool:
    wider = [row for row in rows if row.span > columns]
    return bool(wider) and 2 * len(wider) >= len(rows)


def _line(names: list[str], row: TableRow) -> str:
    """A row as text, with each value after its column's name. A merged cell has the names of all its columns."""
    values = []
    for column in row.filled:
        covered = names[column : column + row.widths.get(column, 1)]
        is_subheading = column in row.widths and len(row.filled) == 1 and not any(names[:column])
        name = "" if is_subheading else " / ".join(dict.fromkeys(filter(None, covered)))
        values.append(f"{name}: {row.cells[column]}" if name else row.cells[column])
    return "; ".join(values)


def _section(lines: dict[int, str]) -> Section:
    first, last = min(lines), max(lines)
    return Section("\n".join(lines.values()), f"Rows {first}-{last}" if first < last else f"Row {last}")
