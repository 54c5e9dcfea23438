"""anydoc's model of a document as Markdown.

Its own Markdown escapes punctuation, which changes what a reader would copy, and leaves a merged cell's later rows
empty. Bold and italic are dropped here, since they only get in the way of a search.
"""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from anydoc import Block, Document, Inline, List, Table

from mcp_hub_mcp.documents.formats.markdown import markdown_table
from mcp_hub_mcp.documents.formats.notation import CHECKED, UNCHECKED, numeral, struck
from mcp_hub_mcp.documents.model import check_length

_LOOKS_LIKE_MARKUP = re.compile(r"^(?=#{1,6} |```|~~~)", re.MULTILINE)  # would begin a section, or hide some
_NUMERALS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


def markdown_of(document: Document) -> str:
    notes = [f"[^{note.id}]: {_blocks(note.blocks)}" for note in document.notes]
    return "\n\n".join([_blocks(document.blocks), *notes])


def _blocks(blocks: list[Block], separator: str = "\n\n") -> str:
    return separator.join(filter(None, map(_block, blocks)))


def _block(block: Block) -> str:
    if block.kind == "heading":
        return f"{'#' * min(block.level or 1, 6)} {' '.join(_inlines(block.content or []).split())}"
    if block.list:
        return "\n".join(_items(block.list))
    if block.table:
        return _table(block.table)
    if block.blocks:
        return textwrap.indent(_blocks(block.blocks), "> ")
    if block.kind == "math":
        return f"$${block.text}$$"
    if block.kind == "code_block":
        return f"```\n{block.text}\n```"
    return _LOOKS_LIKE_MARKUP.sub(r"\\", _inlines(block.content or []).strip())


def _items(items: List) -> Iterator[str]:
    for number, item in enumerate(items.items, items.start):
        if items.marker == "bullet":
            label = "-"
        else:
            label = item.marker_label or f"{numeral(number, _NUMERALS.get(items.marker, '1'))}."
        text = textwrap.indent(_blocks(item.blocks, "\n"), "   ").lstrip()
        yield f"{label} {text}"


def _table(table: Table) -> str:
    """A cell that spans rows is repeated in each. A table that only lays out the page gives its cells in turn."""
    grid = [[slot.cell.blocks if slot.cell else [] for slot in row] for row in table.grid]
    cells = [cell for row in grid for cell in row]
    if len(cells) == 1 or any(map(_is_layout_cell, cells)):
        return "\n\n".join(filter(None, map(_blocks, cells)))
    rows = [[_blocks(cell) for cell in row] for row in grid]
    repeated = 0
    for row, slots in zip(rows, table.grid, strict=True):
        for column, slot in enumerate(slots):
            if slot.origin_row is not None and slot.origin_col == column:
                row[column] = rows[slot.origin_row][column]
                repeated += len(row[column])
                check_length(repeated)
    widths = [
        {
            column: slot.cell.col_span
            for column, slot in enumerate(row)
            if slot.cell and slot.cell.col_span > 1
        }
        for row in table.grid
    ]
    return markdown_table(rows, widths)


def _is_layout_cell(blocks: list[Block]) -> bool:
    """Whether a cell holds a part of a page, not a value: a table, or a heading with more text."""
    kinds = {block.kind for block in blocks}
    return "table" in kinds or ("heading" in kinds and len(kinds) > 1)


def _inlines(inlines: list[Inline]) -> str:
    pieces = []
    for is_struck, group in groupby(inlines, lambda inline: bool(inline.style and inline.style.strike)):
        text = "".join(map(_inline, group))
        pieces.append(struck(text) if is_struck else text)
    return "".join(pieces)


def _inline(inline: Inline) -> str:
    match inline.kind:
        case "link":
            text, url = _inlines(inline.content or []), inline.target.value if inline.target else ""
            return f"[{text}]({url})" if url.startswith(("http://", "https://")) and url != text else text
        case "image":
            return f" {inline.alt} " if inline.alt else ""
        case "note_ref":
            return f"[^{inline.note_id}]"
        case "line_break":
            return "\n"
        case "math":
            return f"${inline.text}$"
        case "checkbox":
            return CHECKED if inline.checked else UNCHECKED
        case _:
            return inline.text or ""
