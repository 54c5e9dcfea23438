"""What a page shows, as Markdown, without its navigation.

Beautiful Soup removes or replaces an element by searching its siblings, which on a long page takes quadratic
time. So elements here are emptied, renamed or converted, and never taken out.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from w3lib.encoding import html_to_unicode

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.markdown import by_heading
from mcp_hub_mcp.documents.formats.notation import CHECKED, UNCHECKED, is_exponent, numeral
from mcp_hub_mcp.documents.formats.plain import encoding_notes
from mcp_hub_mcp.documents.model import Section, UnreadableError, check_length
from mcp_hub_mcp.messages import Message

_INVISIBLE_SELECTOR = (
    "title, script, style, template, noscript, svg, nav, [role=navigation], [hidden]:not([hidden=until-found]), "
    "rt, rp"  # reading aids would cut a Japanese word in pieces
)
_DECLARATION_CHARS = 1024  # the start of a page, where browsers look for its encoding
_HEADING = re.compile("^h[1-6]$")
_MAX_COLSPAN = 100
_MAX_REPEATED_CELLS = 200_000
_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Attributes that tell the converter an item's number, and the width of a table's first row.
_ITEM_NUMBER = "markdown:number"
_COLUMN_COUNT = "markdown:columns"


class _Converter(MarkdownConverter):
    """markdownify, with list items and table rows that do not look through their siblings."""

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not text.strip():
            return "\n"
        bullet = f"{el.get(_ITEM_NUMBER)}. " if el.has_attr(_ITEM_NUMBER) else "- "
        return f"{bullet}{textwrap.indent(text.strip(), ' ' * len(bullet)).lstrip()}\n"

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not el.has_attr(_COLUMN_COUNT):
            return f"|{text}\n"
        return f"|{text}\n|{' --- |' * _int_attribute(el, _COLUMN_COUNT)}\n"


_CONVERTER = _Converter(
    heading_style="atx",
    escape_asterisks=False,
    escape_underscores=False,
    wrap=True,  # with no width, this joins the lines of a paragraph
    wrap_width=None,
)


def sections(data: bytes) -> Iterator[Section | Message]:
    encoding, markup = html_to_unicode(None, data)  # by the rules that browsers follow
    if "\0" in markup[:_DECLARATION_CHARS]:
        raise UnreadableError("skipped.html_encoding")
    yield from encoding_notes(encoding, data)
    # lxml, since the standard library's parser nests every <p>, <li> and <td> that lacks its end tag.
    page = BeautifulSoup(markup, "lxml")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    if page.find(("img", "svg", "canvas")):
        yield Message("unread.pictures")
    if page.find(("iframe", "frame", "object", "embed")):
        yield Message("unread.embedded_files")
    _prepare_for_markdown(page)
    try:
        text = cleaned(_CONVERTER.convert_soup(page))
    except RecursionError:  # old pages open a <font> on every line and close none
        text = cleaned(page.get_text("\n"))
    if title and text.strip() and not page.h1:
        text = f"# {cleaned(title)}\n\n{text.lstrip()}"
    yield from by_heading(text)


def _prepare_for_markdown(page: BeautifulSoup) -> None:
    """Empties what a reader does not see, and rewrites what the converter would lose or garble."""
    for element in (*page.select(_INVISIBLE_SELECTOR), *page.find_all(style=_DISPLAY_NONE)):
        if element.name not in ("html", "body"):  # hidden only until a script has run
            element.clear()
            element.name = "span"
    for image in page.find_all("img"):
        image.name, image.string = "span", str(image.get("alt", ""))
    for link in page.find_all("a"):
        if not str(link.get("href")).startswith(("http://", "https://")):
            link.name = "span"
    for raised in page.find_all("sup"):
        if is_exponent(raised.get_text()):
            raised.insert(0, "^")
    for formula in page.find_all("math"):
        source = formula.find("annotation", encoding="application/x-tex")
        if latex := source.get_text() if source else formula.get("alttext"):
            formula.string = f"${latex}$"
    for field in page.find_all(("input", "select")):
        field.string, field.name = _shown_in(field), "span"
    for ordered in page.find_all("ol"):
        _number_items(ordered)
    for table in page.find_all("table"):
        _simplify_table(table)


def _shown_in(field: Tag) -> str:
    """What a form field shows: its mark, its chosen options or its text."""
    if field.name == "select":
        chosen = field.find_all("option", selected=True) or field.find_all("option", limit=1)
        return ", ".join(option.get_text(strip=True) for option in chosen)
    kind = str(field.get("type")).lower()
    if kind in ("checkbox", "radio"):
        return f"{CHECKED if field.has_attr('checked') else UNCHECKED} "
    return "" if kind in ("hidden", "password") else str(field.get("value", ""))


def _number_items(ordered: Tag) -> None:
    items = ordered.find_all("li", recursive=False)
    step = -1 if ordered.has_attr("reversed") else 1
    number = _int_attribute(ordered, "start", len(items) if step < 0 else 1)
    for item in items:
        number = _int_attribute(item, "value", number)
        item[_ITEM_NUMBER] = numeral(number, str(ordered.get("type")))
        number += step


def _simplify_table(table: Tag) -> None:
    """Rewrites a table for Markdown, which has neither tables that lay out a page nor cells that span rows."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    grid = [row.find_all(("td", "th"), recursive=False) for row in rows]
    cells = [cell for row in grid for cell in row]
    if table.get("role") == "presentation" or any(map(_is_layout_cell, cells)):
        for element in (table, *rows, *cells):
            element.name = "div"
        return
    if rows:
        rows[0][_COLUMN_COUNT] = str(sum(map(_width, grid[0])))
    if any(cell.has_attr("rowspan") for cell in cells):
        _repeat_spanning_cells(rows, grid)


def _repeat_spanning_cells(rows: list[Tag], grid: Sequence[Sequence[Tag]]) -> None:
    """Puts a copy of each cell that spans rows into every row that it reaches."""
    spanning: dict[int, tuple[Tag, int]] = {}  # by column: a cell, and the first row that it does not reach
    repeated_cells = repeated_characters = 0
    for number, (row, cells) in enumerate(zip(rows, grid, strict=True)):
        column = 0
        waiting = list(reversed(cells))  # the row's own cells, the next one last
        while (above := spanning.get(column)) or waiting:
            if above and above[1] <= number:
                del spanning[column]
                continue
            if above:
                cell = copy(above[0])
                # A few bytes of `rowspan` can ask for any amount of work.
                repeated_cells += 1 + len(cell.find_all())
                repeated_characters += len(cell.get_text())
                check_length(repeated_characters)
                if repeated_cells > _MAX_REPEATED_CELLS:
                    raise UnreadableError("skipped.too_many_spanned_rows")
            else:
                cell = waiting.pop()
                if (height := _int_attribute(cell, "rowspan")) > 1:
                    spanning[column] = cell, number + height
            row.append(cell)
            column += _width(cell)


def _is_layout_cell(cell: Tag) -> bool:
    """Whether a cell holds a part of a page, not a value: a table, or a heading with more text."""
    heading = cell.find(_HEADING)
    return bool(cell.table or (heading and heading.get_text(strip=True) != cell.get_text(strip=True)))


def _width(cell: Tag) -> int:
    return min(max(_int_attribute(cell, "colspan"), 1), _MAX_COLSPAN)


def _int_attribute(element: Tag, attribute: str, default: int = 1) -> int:
    """An attribute's number, or the default if it is missing or unreasonable."""
    value = str(element.get(attribute))
    return int(value) if value.isdecimal() and len(value) < 7 else default
