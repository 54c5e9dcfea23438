"""PowerPoint's visible slides, each with its title, text, tables, charts' values and speaker notes."""

from collections.abc import Iterable, Iterator
from typing import Any

import pptx
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape

from mcp_hub_mcp.documents.cleaning import cleaned
from mcp_hub_mcp.documents.formats.office import text_parts
from mcp_hub_mcp.documents.model import MAX_TITLE_CHARS, Section, UnreadableError


def sections(data: bytes) -> Iterator[Section]:
    has_text = False
    for number, slide in enumerate(pptx.Presentation(text_parts(data)).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        title_shape = slide.shapes.title
        title = _one_line(title_shape.text) if title_shape and title_shape.has_text_frame else ""
        blocks = [f"# {title}"] if title else []
        blocks += _texts(shape for shape in slide.shapes if shape != title_shape)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text.strip():
            blocks.append(f"Notes: {notes.text}")
        text = cleaned("\n\n".join(block for block in blocks if block.strip()))
        if text:
            has_text = True
        yield Section(text, title[:MAX_TITLE_CHARS], slide=number)
    if not has_text:
        raise UnreadableError("skipped.slides_without_text")


def _texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif isinstance(shape, GraphicFrame) and shape.has_table:
            yield _table(shape.table)
        elif isinstance(shape, GraphicFrame) and shape.has_chart:
            yield _chart(shape.chart)


def _table(table: Any) -> str:
    """A table as Markdown. A cell that spans rows is repeated in each."""
    lines: list[str] = []
    above: dict[int, str] = {}  # by column
    # Through the XML elements, since python-pptx looks up each row and cell from the start again.
    for row in table._tbl.tr_lst:
        cells = [
            above.get(column, "") if cell.vMerge else _one_line(cell.text).replace("|", "\\|")
            for column, cell in enumerate(row.tc_lst)
        ]
        above = dict(enumerate(cells))
        lines.append(f"| {' | '.join(cells)} |")
        if len(lines) == 1:
            lines.append(f"| {' | '.join('---' for _ in cells)} |")
    return "\n".join(lines)


def _chart(chart: Any) -> str:
    """A chart's title, and a line for each series."""
    has_title = chart.has_title and chart.chart_title.has_text_frame
    lines = [chart.chart_title.text_frame.text] if has_title else []
    try:
        for plot in chart.plots:
            for series in plot.series:
                points = zip(plot.categories, series.values, strict=False)
                values = "; ".join(f"{name}: {value:.15g}" for name, value in points if value is not None)
                lines.append(f"{series.name}: {values}" if values else series.name)
    except (ValueError, NotImplementedError):
        pass  # python-pptx does not know every kind of chart, and the rest of the slide is still worth having
    return "\n".join(lines)


def _one_line(text: str) -> str:
    return " ".join(cleaned(text).split())
