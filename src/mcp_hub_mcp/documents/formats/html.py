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

_UNSEEN = (
    "title, script, style, template, noscript, svg, nav, [role=navigation], [hidden]:not([hidden=until-found]), "
    "rt, rp"  # reading aids would cut a Japanese word in pieces
)
_EXPONENT = re.compile(r"[-−+(]?\d.*|[-−]?[a-z]")  # and not a footnote's [1], or the "st" of 1st
_HEADING = re.compile("^h[1-6]$")
_WIDEST_SPAN = 100
_MOST_REPEATED_CELLS = 200_000
_NOT_SHOWN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Attributes that tell the converter an item's number, and the width of a table's first row.
_NUMBER, _COLUMNS = "markdown:number", "markdown:columns"


class _Converter(MarkdownConverter):
    """markdownify, with list items and table rows that do not look through their siblings."""

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not text.strip():
            return "\n"
        bullet = f"{el.get(_NUMBER)}. " if el.has_attr(_NUMBER) else "- "
        return f"{bullet}{textwrap.indent(text.strip(), ' ' * len(bullet)).lstrip()}\n"

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not el.has_attr(_COLUMNS):
            return f"|{text}\n"
        return f"|{text}\n|{' --- |' * _number(el, _COLUMNS)}\n"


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
    # lxml, since the standard library's parser nests every <p>, <li> and <td> that lacks its end tag.
    page = BeautifulSoup(markup, "lxml")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for element in (*page.select(_UNSEEN), *page.find_all(style=_NOT_SHOWN)):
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
        for number, item in enumerate(ordered.find_all("li", recursive=False), _number(ordered, "start")):
            item[_NUMBER] = str(number)
    for table in page.find_all("table"):
        _straighten(table)
    try:
        text = cleaned(_CONVERTER.convert_soup(page))
    except RecursionError:  # old pages open a <font> on every line and close none
        text = cleaned(page.get_text("\n"))
    return by_heading(
        f"# {cleaned(title)}\n\n{text.lstrip()}" if title and text.strip() and not page.h1 else text
    )


def _straighten(table: Tag) -> None:
    """Markdown has neither tables that lay out a page nor cells that span rows."""
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    grid = [row.find_all(("td", "th"), recursive=False) for row in rows]
    cells = [cell for row in grid for cell in row]
    if table.get("role") == "presentation" or any(map(_holds_a_page, cells)):
        for element in (table, *rows, *cells):
            element.name = "div"
        return
    if rows:
        rows[0][_COLUMNS] = str(sum(map(_width, grid[0])))
    if any(cell.has_attr("rowspan") for cell in cells):
        _repeat_spanning_cells(rows, grid)


def _repeat_spanning_cells(rows: list[Tag], grid: Sequence[Sequence[Tag]]) -> None:
    spanning: dict[int, tuple[Tag, int]] = {}  # by column: a cell, and the first row that it does not reach
    repeated_cells = repeated_characters = 0
    for number, (row, cells) in enumerate(zip(rows, grid, strict=True)):
        column, waiting = 0, list(reversed(cells))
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
                if repeated_cells > _MOST_REPEATED_CELLS:
                    raise UnreadableError("it is too large: its table cells span too many rows")
            else:
                cell = waiting.pop()
                if (height := _number(cell, "rowspan")) > 1:
                    spanning[column] = cell, number + height
            row.append(cell)
            column += _width(cell)


def _holds_a_page(cell: Tag) -> bool:
    heading = cell.find(_HEADING)
    return bool(cell.table or (heading and heading.get_text(strip=True) != cell.get_text(strip=True)))


def _width(cell: Tag) -> int:
    return min(max(_number(cell, "colspan"), 1), _WIDEST_SPAN)


def _number(element: Tag, attribute: str) -> int:
    value = str(element.get(attribute))
    return int(value) if value.isdecimal() and len(value) < 7 else 1
