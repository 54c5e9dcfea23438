"""Markdown, cut at its headings. HTML and DOCX come this way too."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from markdown_it import MarkdownIt

from mcp_hub_mcp.documents.formats.plain import decoded
from mcp_hub_mcp.documents.formats.table import TableRow, header_in_levels
from mcp_hub_mcp.documents.model import MAX_TITLE_CHARS, Section
from mcp_hub_mcp.messages import Message

_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n(?:---|\.\.\.)$", re.DOTALL | re.MULTILINE)
_BLOCKS, _INLINE = MarkdownIt().disable("inline"), MarkdownIt()


def sections(data: bytes) -> Iterator[Section | Message]:
    text, notes = decoded(data)
    yield from notes
    yield from by_heading(text)


def markdown_table(rows: list[list[str]], widths: Sequence[dict[int, int]]) -> str:
    """A table whose first row is the header. Each cell becomes one line, and empty rows are dropped.

    `widths` has, for each row, those of its cells that span columns. A header in several rows becomes one, since
    Markdown has neither, and the later passages of a long table repeat only one.
    """
    kept = [
        TableRow(0, [" ".join(cell.split()).replace("|", "\\|") for cell in row], False, spans)
        for row, spans in zip(rows, widths, strict=True)
        if any(row)
    ]
    cells = [row.cells for row in kept]
    if kept and kept[0].widths:
        levels, names = header_in_levels(kept)
        cells[:levels] = [names] if levels > 1 else cells[:1]
    if cells:
        cells.insert(1, ["---"] * max(map(len, cells)))
        cells[0] += [""] * (len(cells[1]) - len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def by_heading(text: str) -> Iterator[Section]:
    """A section for each heading of a Markdown text."""
    lines = text.lstrip("\n").split("\n")
    titles: dict[int, str] = {}  # by level: the current heading and those above it
    start = body = 0  # the lines at which the current section begins, and its text after the heading
    for level, title, first, after in _headings(lines):
        # A heading with nothing but a subheading under it goes with that subheading's text.
        if any(lines[body:first]) or (titles and level <= max(titles)):
            yield Section("\n".join(lines[start:first]), _heading_path(titles))
            start = first
        titles = {depth: name for depth, name in titles.items() if depth < level} | {level: title}
        body = after
    yield Section("\n".join(lines[start:]), _heading_path(titles))


def _headings(lines: list[str]) -> Iterator[tuple[int, str, int, int]]:
    """Each heading's level, title, first line and the line after it."""
    text = "\n".join(lines)
    if front := _FRONT_MATTER.match(text):  # its closing dashes would make a heading of it
        text = "\n" * front[0].count("\n") + text[front.end() :]
    for token, content in pairwise(_BLOCKS.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield int(token.tag[1]), _plain_title(content.content), token.map[0], token.map[1]


def _plain_title(title: str) -> str:
    """A heading's words, without markup or a permalink's ¶."""
    tokens = _INLINE.parseInline(title[: 10 * MAX_TITLE_CHARS].replace("\n", " "))[0].children or ()
    words = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
    return " ".join(words.split())[:MAX_TITLE_CHARS].rstrip(" ¶")


def _heading_path(titles: dict[int, str]) -> str:
    return " > ".join(filter(None, titles.values()))
