"""Joins sections into a document and cuts it into chunks. No chunk crosses a heading, page, sheet or slide."""

import re
from collections.abc import Iterable, Iterator

from mcp_hub_mcp.documents.model import MAX_CHUNKS, Chunk, Document, Section, UnreadableError, check_length
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search import passages_of

CHUNK_CHARS = 1200

_SECTION_BREAK = "\n\n"
# A Markdown table. The group is its header, with the line of dashes.
_TABLE = re.compile(r"^(\|.*\n\|[-:| ]+\n)(?:\|.*\n?)+", re.MULTILINE)


def document_of(sections: Iterable[Section | Message]) -> Document:
    """The document that these sections and notes make. Raises `UnreadableError` if it is empty or too large."""
    texts: list[str] = []
    chunks: list[Chunk] = []
    notes: list[Message] = []
    offset = 0
    for section in sections:
        if isinstance(section, Message):
            notes.append(section)
            continue
        if not section.text.strip():
            continue
        text = section.text.strip("\n")
        check_length(offset + len(text))
        location = section.heading, section.page, section.sheet, section.slide
        for start, end, table_header in _chunk_spans(text):
            chunks.append(Chunk(offset + start, offset + end, *location, table_header))
        if len(chunks) > MAX_CHUNKS:  # each costs the server far more than its text does
            raise UnreadableError("skipped.too_many_passages", limit=MAX_CHUNKS)
        texts.append(text)
        offset += len(text) + len(_SECTION_BREAK)
    if not chunks:
        if notes:
            raise UnreadableError(
                "skipped.nothing_readable", notes=" ".join(map(str, dict.fromkeys(notes))).rstrip(".")
            )
        raise UnreadableError("skipped.empty")
    if any("\ufffd" in text for text in texts):
        notes.append(Message("unread.characters"))
    return Document(_SECTION_BREAK.join(texts), tuple(chunks), tuple(dict.fromkeys(notes)))


def _chunk_spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Each chunk's start and end in a section's text, and the header of the table in which it starts."""
    tables = _TABLE.finditer(text)
    table, end = next(tables, None), 0
    for piece in passages_of(text, CHUNK_CHARS):
        start = text.index(piece, end)
        _, newline, indent = text[end:start].rpartition("\n")
        begins_line = bool(newline) or end == 0
        end = start + len(piece)
        if begins_line and len(indent) + len(piece) <= CHUNK_CHARS:
            start -= len(indent)  # in code and YAML, the first line's indentation has a meaning too
        while table and table.end() <= start:
            table = next(tables, None)
        header = table[1] if table and table.end(1) <= start else ""
        if len(header) >= CHUNK_CHARS // 2:  # it would crowd out the rows
            header = ""
        yield start, end, header
