"""PowerPoint's visible slides, each with its title, text, tables, diagrams, charts' values and speaker notes.

python-pptx opens the file and reads charts. Shapes are read from their XML, since it passes over equations, the
numbers of lists, SmartArt, and any shape that has an alternative for older programs.
"""

import re
from collections.abc import Iterator
from typing import Any

import pptx
from lxml import etree

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.docx import equation_text
from mcp_hub_mcp.documents.formats.markdown import markdown_table
from mcp_hub_mcp.documents.formats.notation import check_mark, from_symbol_font, is_exponent, numeral, struck
from mcp_hub_mcp.documents.formats.office import parse_xml, text_parts, unread_parts, zipped
from mcp_hub_mcp.documents.model import MAX_TITLE_CHARS, Section, UnreadableError
from mcp_hub_mcp.messages import Message

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}chart"
_DIAGRAM = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}relIds"
# The name of a list's numbering, such as `alphaLcParenR`, is the kind of number and then its punctuation.
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_SYMBOL = re.compile("[\uf020-\uf0ff]+")


def sections(data: bytes) -> Iterator[Section | Message]:
    parts = text_parts(data)
    yield from unread_parts(parts)
    has_text = False
    for number, slide in enumerate(pptx.Presentation(zipped(parts)).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            yield Message("unread.hidden_slides")
            continue
        etree.strip_elements(slide.element, "{*}Fallback")  # mostly a picture of the shape before it
        title = ""
        if (title_shape := slide.shapes.title) is not None:
            title = " ".join(cleaned(_text(title_shape.element)).split())
            title_shape.element.getparent().remove(title_shape.element)
        blocks = [f"# {title}"] if title else []
        for content in _contents(slide):
            if isinstance(content, Message):
                yield content
            else:
                blocks.append(content)
        notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
        if notes is not None and (spoken := _text(notes.element).strip()):
            blocks.append(f"Notes: {spoken}")
        text = cleaned("\n\n".join(block for block in blocks if block.strip()))
        if text:
            has_text = True
        yield Section(text, title[:MAX_TITLE_CHARS], slide=number)
    if not has_text:
        raise UnreadableError("skipped.slides_without_text")


def _contents(slide: Any) -> Iterator[str | Message]:
    """The text of each shape, table, chart and diagram, also within groups."""
    for element in slide.element.iter("{*}sp", f"{_A}tbl", _CHART, _DIAGRAM):
        if element.tag == f"{_A}tbl":
            yield _table(element)
        elif element.tag == _CHART:
            yield from _chart(slide.part.related_part(element.get(f"{_R}id")).chart)
        elif element.tag == _DIAGRAM:
            yield _text(parse_xml(slide.part.related_part(element.get(f"{_R}dm")).blob)).strip()
        else:
            yield _text(element)


def _text(shape: etree._Element) -> str:
    """A line for each paragraph, after its number if it has one."""
    lines = []
    # By level of indentation: the kind and the first number of the list that is open there, and its items so far.
    lists: dict[int, tuple[tuple[str, int], int]] = {}
    for paragraph in shape.iter(f"{_A}p"):
        line = "".join(map(_run, paragraph))
        if line.strip():
            properties = paragraph.find(f"{_A}pPr")
            level = 0 if properties is None else int(properties.get("lvl", 0))
            open_list, before = lists.get(level, (None, 0))
            lists = {outer: each for outer, each in lists.items() if outer < level}
            if (numbering := paragraph.find(f"{_A}pPr/{_A}buAutoNum")) is not None:
                scheme, start = numbering.get("type", ""), int(numbering.get("startAt", 1))
                before = before if (scheme, start) == open_list else 0
                lists[level] = (scheme, start), before + 1
                line = f"{_label(scheme, start + before)} {line}"
            elif mark := _check_mark(paragraph):
                line = f"{mark} {line}"
        lines.append(line)
    return "\n".join(lines)


def _check_mark(paragraph: etree._Element) -> str:
    bullet, font = (paragraph.find(f"{_A}pPr/{_A}{name}") for name in ("buChar", "buFont"))
    if bullet is None:
        return ""
    return check_mark("" if font is None else font.get("typeface", ""), bullet.get("char", ""))


def _label(scheme: str, number: int) -> str:
    pattern = next((marks for ending, marks in _PUNCTUATION.items() if scheme.endswith(ending)), "{}.")
    return pattern.format(numeral(number, _NUMERALS.get(scheme[:7], "1")))


def _run(run: etree._Element) -> str:
    """The text of one child of a paragraph: a run, a field, a line break or an equation."""
    if run.tag == f"{_A}br":
        return "\n"
    if run.tag not in (f"{_A}r", f"{_A}fld"):
        return " ".join(equation_text(equation).strip() for equation in run.iter("{*}oMath"))
    text: str = run.findtext(f"{_A}t") or ""
    properties = run.find(f"{_A}rPr")
    if properties is None:
        return text
    if (font := properties.find(f"{_A}sym")) is not None:
        text = _SYMBOL.sub(lambda symbols: from_symbol_font(font.get("typeface", ""), symbols[0]), text)
    if properties.get("strike", "noStrike") != "noStrike":
        return struck(text)
    is_raised = not properties.get("baseline", "0").startswith(("0", "-"))
    return f"^{text}" if is_raised and is_exponent(text) else text


def _table(table: etree._Element) -> str:
    """A table as Markdown. A cell that spans rows is repeated in each."""
    rows: list[list[str]] = []
    widths = []
    above: dict[int, str] = {}  # by column
    for row in table.iterchildren(f"{_A}tr"):
        cells = dict(enumerate(row.iterchildren(f"{_A}tc")))
        above = {
            column: above.get(column, "") if cell.get("vMerge") in ("1", "true") else _text(cell)
            for column, cell in cells.items()
        }
        rows.append(list(above.values()))
        spans = {column: int(cell.get("gridSpan", 1)) for column, cell in cells.items()}
        widths.append({column: span for column, span in spans.items() if span > 1})
    return markdown_table(rows, widths)


def _chart(chart: Any) -> Iterator[str | Message]:
    """A chart's title and the titles of its axes, and a line for each series."""
    lines = [_text(title).strip() for title in chart.element.iter("{*}title")]
    try:
        for plot in chart.plots:
            categories = [" ".join(levels) for levels in plot.categories.flattened_labels]
            if not categories:  # as in a scatter chart
                yield Message("unread.charts")
            for series in plot.series:
                points = zip(categories, series.values, strict=False)
                values = "; ".join(f"{name}: {value:.15g}" for name, value in points if value is not None)
                lines.append(f"{series.name}: {values}" if values else series.name)
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart
        yield Message("unread.charts")
    yield "\n".join(filter(None, lines))
