"""Markdown, cut at its headings. HTML and DOCX come this way too."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

from mcp_hub_mcp.documents.decoding import decoded
from mcp_hub_mcp.documents.model import LONGEST_TITLE, Section

_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n(?:---|\.\.\.)$", re.DOTALL | re.MULTILINE)
_BLOCKS, _INLINE = MarkdownIt().disable("inline"), MarkdownIt()


def sections(data: bytes) -> Iterator[Section]:
    return by_heading(decoded(data))


def by_heading(text: str) -> Iterator[Section]:
    lines = text.lstrip("\n").split("\n")
    above: dict[int, str] = {}
    start = body = 0
    for level, title, first, after in _headings(lines):
        # A heading with nothing but a subheading under it goes with that subheading's text.
        if any(lines[body:first]) or (above and level <= max(above)):
            yield Section("\n".join(lines[start:first]), _path(above))
            start = first
        above = {depth: name for depth, name in above.items() if depth < level} | {level: title}
        body = after
    yield Section("\n".join(lines[start:]), _path(above))


def _headings(lines: list[str]) -> Iterator[tuple[int, str, int, int]]:
    """Each one's level, title, first line and the line after it."""
    text = "\n".join(lines)
    if front := _FRONT_MATTER.match(text):  # its closing dashes would make a heading of it
        text = "\n" * front[0].count("\n") + text[front.end() :]
    for token, content in pairwise(_BLOCKS.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield int(token.tag[1]), _plain(content.content), token.map[0], token.map[1]


def _plain(title: str) -> str:
    tokens = _INLINE.parseInline(title[: 10 * LONGEST_TITLE].replace("\n", " "))[0].children or ()
    words = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
    return " ".join(words.split())[:LONGEST_TITLE].rstrip(" ¶")


def _path(above: dict[int, str]) -> str:
    return " > ".join(filter(None, above.values()))
