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
from mcp_hub_mcp.documents.formats.markdown import by_heading, markdown_table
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
_LINE_THROUGH = re.compile(r"text-decoration[^;]*line-through", re.IGNORECASE)
_MATH_LAYOUTS = {
    "mfrac": r"\frac{%s}{%s}",
    "msqrt": r"\sqrt{%s}",
    "mroot": "{%s}^{1/%s}",
    **dict.fromkeys(("msup", "mover"), "%s^{%s}"),
    **dict.fromkeys(("msub", "munder"), "%s_{%s}"),
    **dict.fromkeys(("msubsup", "munderover"), "%s_{%s}^{%s}"),
}
_MATH_SEPARATORS = {"mtable": r" \\ ", "mtr": " & ", "mfenced": ", "}
# Attributes in which the converter finds an item's number, and leaves a cell's text for its table.
_ITEM_NUMBER = "markdown:number"
_TEXT = "markdown:text"


class _Converter(MarkdownConverter):
    """markdownify, with list items and table rows that do not look through their siblings."""

    def convert_li(self, el: Tag, text: str, parent_tags: Any) -> str:
        if not text.strip():
            return "\n"
        bullet = f"{el.get(_ITEM_NUMBER)}. " if el.has_attr(_ITEM_NUMBER) else "- "
        return f"{bullet}{textwrap.indent(text.strip(), ' ' * len(bullet)).lstrip()}\n"

    def convert_td(self, el: Tag, text: str, parent_tags: Any) -> str:
        el[_TEXT] = text.strip()
        return ""

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: Any) -> str:
        return text

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        """`text` is what stands outside the cells, such as the caption."""
        rows: list[list[str]] = []
        widths: list[dict[int, int]] = []
        for row in _rows_of(el):
            rows.append([])
            widths.append({})
            for cell in _cells_of(row):
                if (width := _width(cell)) > 1:
                    widths[-1][len(rows[-1])] = width
                rows[-1] += [str(cell.get(_TEXT, "")), *[""] * (width - 1)]
        blocks = filter(None, (text.strip(), markdown_table(rows, widths)))
        return "".join(f"\n\n{block}" for block in blocks) + "\n\n"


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
        if latex := source.get_text() if source else formula.get("alttext") or _latex(formula):
            formula.string = f"${latex}$"
    for element in (*page.find_all("strike"), *page.find_all(style=_LINE_THROUGH)):
        # A row or an item must stay what it is, so the mark goes inside it.
        for part in () if element.name in ("s", "del") else element.find_all(("td", "th", "li")) or [element]:
            mark = page.new_tag("s")
            mark.extend(list(part.contents))
            part.append(mark)
    for field in page.find_all(("input", "select")):
        field.string, field.name = _shown_in(field), "span"
    for ordered in page.find_all("ol"):
        _number_items(ordered)
    for table in page.find_all("table"):
        _simplify_table(table)
    for cell in page.find_all(("td", "th")):
        row = cell.find_parent("tr")
        if row is None or row.find_parent("table") is None:  # browsers show its text all the same
            cell.name = "div"


def _latex(element: Tag) -> str:
    """MathML as LaTeX, as far as its parts would otherwise run together: ½ must not read as 12."""
    parts = [_latex(child) for child in element.find_all(recursive=False) if "annotation" not in child.name]
    pattern = _MATH_LAYOUTS.get(element.name, "")
    if element.name == "msqrt":
        parts = ["".join(parts)]
    if pattern and pattern.count("%s") == len(parts):
        return pattern % tuple(parts)
    return _MATH_SEPARATORS.get(element.name, "").join(parts) or element.get_text(strip=True)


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
    rows = _rows_of(table)
    grid = list(map(_cells_of, rows))
    cells = [cell for row in grid for cell in row]
    if table.get("role") == "presentation" or any(map(_is_layout_cell, cells)):
        for element in (table, *rows, *cells):
            element.name = "div"
        return
    if any(cell.has_attr("rowspan") for cell in cells):
        _repeat_spanning_cells(rows, grid)


def _rows_of(table: Tag) -> list[Tag]:
    return [row for row in table.find_all("tr") if row.find_parent("table") is table]


def _cells_of(row: Tag) -> list[Tag]:
    return [cell for cell in row.find_all(("td", "th")) if cell.find_parent("tr") is row]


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
