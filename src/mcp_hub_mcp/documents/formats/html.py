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
from mcp_hub_mcp.documents.model import Section, UnreadableError, check_length

_INVISIBLE_SELECTOR = (
    "title, script, style, template, noscript, svg, nav, [role=navigation], [hidden]:not([hidden=until-found]), "
    "rt, rp"  # reading aids would cut a Japanese word in pieces
)
_EXPONENT = re.compile(r"[-−+(]?\d.*|[-−]?[a-z]")  # and not a footnote's [1], or the "st" of 1st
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


def sections(data: bytes) -> Iterator[Section]:
    _, markup = html_to_unicode(None, data)  # by the rules that browsers follow
    return from_markup(markup)


def from_markup(markup: str) -> Iterator[Section]:
    """The sections of a page that is already decoded."""
    # lxml, since the standard library's parser nests every <p>, <li> and <td> that lacks its end tag.
    page = BeautifulSoup(markup, "lxml")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    _prepare_for_markdown(page)
    try:
        text = cleaned(_CONVERTER.convert_soup(page))
    except RecursionError:  # old pages open a <font> on every line and close none
        text = cleaned(page.get_text("\n"))
    if title and text.strip() and not page.h1:
        text = f"# {cleaned(title)}\n\n{text.lstrip()}"
    return by_heading(text)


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
        if _EXPONENT.fullmatch(raised.get_text().strip()):
            raised.insert(0, "^")
    for ordered in page.find_all("ol"):
        for number, item in enumerate(
            ordered.find_all("li", recursive=False), _int_attribute(ordered, "start")
        ):
            item[_ITEM_NUMBER] = str(number)
    for table in page.find_all("table"):
        _simplify_table(table)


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


def _int_attribute(element: Tag, attribute: str) -> int:
    """An attribute's number, or 1 if it is missing or unreasonable."""
    value = str(element.get(attribute))
    return int(value) if value.isdecimal() and len(value) < 7 else 1
