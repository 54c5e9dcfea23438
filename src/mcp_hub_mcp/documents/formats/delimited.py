"""CSV and TSV files, with whichever delimiter they were saved."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from io import StringIO
from itertools import count

from mcp_hub_mcp.documents.formats.plain import decoded
from mcp_hub_mcp.documents.formats.table import TableRow, tables_of
from mcp_hub_mcp.documents.model import MAX_FILE_BYTES, Section
from mcp_hub_mcp.messages import Message

_DELIMITERS = "\t,;|"  # in the order that settles a tie
_EXCEL_HINT = re.compile(r'"?sep=([^\n"])"?\n', re.IGNORECASE)
# A mark that is more likely punctuation or part of a number than a delimiter.
_IN_A_VALUE = re.compile(r"[,;] |(?<=\d),(?=\d)")
_SAMPLE_CHARS = 50_000

csv.field_size_limit(MAX_FILE_BYTES)


def sections(data: bytes) -> Iterator[Section | Message]:
    text, notes = decoded(data)
    yield from notes
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], hint[1]
    else:
        delimiter = max(_DELIMITERS, key=partial(_delimiter_score, text[:_SAMPLE_CHARS]))
    numbers = count(1)
    for table in tables_of(_rows(text, delimiter)):
        # A CSV file shows no row numbers, so its records are counted, without titles and headers.
        for record in table.records:
            record.number = next(numbers)
        yield from table.sections()


def _rows(text: str, delimiter: str) -> list[TableRow]:
    """The rows that are not empty."""
    rows: list[TableRow] = []
    for number, fields in enumerate(_read_fields(text, delimiter), 1):
        cells = [" ".join(field.split()) for field in fields]
        if any(cells):
            rows.append(TableRow(number, cells, follows_gap=bool(rows) and rows[-1].number < number - 1))
    return rows


def _read_fields(text: str, delimiter: str) -> Iterator[list[str]]:
    """Each row's fields. A quote that is never closed spoils no row but its own."""
    stream, start = StringIO(text), 0
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    while start < len(text):
        try:
            for row in reader(stream, strict=True):
                start = stream.tell()
                yield row
        except csv.Error:
            # A quote left open on any line before the fault would run into the same fault, so those lines
            # are read one by one. Reading on from each of them would take time by the square of their number.
            lines = StringIO(text[start : stream.tell()]).readlines()
            for line in lines[:-1] or lines:
                start += len(line)
                try:
                    yield from reader([line], strict=True)
                except csv.Error:
                    yield from reader(
                        [line], quoting=csv.QUOTE_NONE if line.count('"') % 2 else csv.QUOTE_MINIMAL
                    )
            stream.seek(start)


def _delimiter_score(sample: str, delimiter: str) -> tuple[float, int]:
    """How well a delimiter explains the text. `csv.Sniffer` fails on title rows and on a second table.

    First comes the number of rows that it splits alike, then how often it stands where no punctuation would.
    """
    rows = [row.cells for row in _rows(sample, delimiter) if len(row.cells) > 1]
    widths = Counter(map(len, rows))
    # A width that only one row has is chance, unless no row agrees with any other.
    alike: float = sum(number for number in widths.values() if number > 1)
    if rows and not alike:
        alike = 1
    if rows and _splits_brackets(rows[0]):
        alike /= 4
    if delimiter == "\t":  # a tab is never punctuation, so it wins a tie
        return alike, len(sample)
    return alike, _IN_A_VALUE.sub("", sample).count(delimiter)


def _splits_brackets(cells: list[str]) -> bool:
    """Whether a pair of brackets was split between cells, as in `Tags (a` and `b)`."""
    for opening, closing in ("()", "[]", "{}"):
        surplus = [cell.count(opening) - cell.count(closing) for cell in cells]
        if any(surplus) and sum(surplus) == 0:
            return True
    return False
