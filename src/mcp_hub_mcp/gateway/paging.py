"""Cuts a listed server's result into pages that each fit the size limit, and loses nothing of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from mcp_hub_mcp.gateway.content import Content, is_shallow
from mcp_hub_mcp.toolkit import MAX_RESULT_CHARS
from mcp_hub_mcp.toolkit.relayed import Block, compact_json, json_block, text_block

PAGE_CHARS = MAX_RESULT_CHARS - 2_000  # the rest is for our own words

_BLOCK_CHARS = 30  # what each block costs besides its text, so that a page cannot hold countless empty ones
_SDK_WRAPPER = "result"  # the key under which the Python SDK puts a return value that is no object


@dataclass(frozen=True, slots=True)
class PagedResult:
    """A result's content, cut into pages that each fit. `structured` and `meta` go with the first, if they fit."""

    pages: list[list[Block]]
    structured: dict[str, Any] | None
    meta: dict[str, Any] | None
    repeated_under: str = (
        ""  # the key under which the structured content, which is left out, repeated the text
    )


def paginate(content: Content) -> PagedResult:
    """Images, audio and other binary data are never cut, and do not count."""
    blocks, structured, meta = content.blocks, content.structured, content.meta
    if meta and not _fits(meta):
        blocks, meta = [*blocks, json_block({"_meta": meta})], None
    if structured is None:
        return PagedResult(_pages(blocks), None, meta)

    # Some clients show only the content, and others only the structured content. So the first must never be
    # empty, and the second must not hide from its reader that there are further pages.
    if isinstance(structured, dict) and _fits(structured):
        pages = _pages(blocks or [json_block(structured)])
        if len(pages) == 1:
            return PagedResult(pages, structured, meta)
    key = _key_of_repeat(structured, content.blocks)
    if key is None:
        blocks = [*blocks, text_block("Its structured content:"), json_block(structured)]
    return PagedResult(_pages(blocks), None, meta, "" if key == _SDK_WRAPPER else key or "")


def _fits(value: dict[str, Any]) -> bool:
    encoded = compact_json(value)
    return len(encoded) <= 4 * PAGE_CHARS and len(encoded.decode()) <= PAGE_CHARS and is_shallow(value)


def _key_of_repeat(structured: Any, blocks: list[Block]) -> str | None:
    """The only key of the structured content if the blocks spell out its value, or "" if they spell out all."""
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    if isinstance(structured, dict) and len(structured) == 1:
        [(key, value)] = structured.items()
        if 0 < len(key) <= 64 and (value == blocks or _is_spelled_out(value, texts)):
            return str(key)
    return "" if _is_spelled_out(structured, texts) else None


def _is_spelled_out(value: Any, texts: list[str]) -> bool:
    """In one text, as the protocol asks, or a list in one text for each item, as the Python SDK does."""
    if isinstance(value, list) and 0 < len(value) == len(texts) and all(map(_spells, texts, value)):
        return True
    return any(_spells(text, value) for text in texts)


def _spells(text: str, value: Any) -> bool:
    if text == value:
        return True
    if isinstance(value, list) and text.startswith("{"):  # which saves reading a long text twice
        return False
    try:
        return bool(from_json(text) == value)
    except ValueError:
        return False


def _pages(blocks: Iterable[Block]) -> list[list[Block]]:
    pages: list[list[Block]] = [[]]
    room = PAGE_CHARS
    for block in blocks:
        for piece in _pieces(block, room):
            size = _size(piece)
            if size > room:
                pages.append([])
                room = PAGE_CHARS
            pages[-1].append(piece)
            room -= size
    return pages


def _pieces(block: Block, room: int) -> Iterator[Block]:
    """The block, or pieces of it if it is longer than a page. The first of them fills the `room` that is left."""
    size = _size(block)
    if size <= PAGE_CHARS:
        yield block
        return
    text = _text_of(block)
    overhead = size - len(text)
    if overhead > PAGE_CHARS // 2:  # it is not the text that is long
        yield from _pieces(json_block(block), room)
        return
    start, length = 0, (room if room > overhead else PAGE_CHARS) - overhead
    while start < len(text):
        yield _with_text(block, text[start : start + length])
        start, length = start + length, PAGE_CHARS - overhead


def _text_of(block: Block) -> str:
    holder = block["resource"] if block["type"] == "resource" else block
    text = holder.get("text") if block["type"] in ("text", "resource") else None
    return text if isinstance(text, str) else ""


def _with_text(block: Block, text: str) -> Block:
    if block["type"] == "resource":
        return block | {"resource": block["resource"] | {"text": text}}
    return block | {"text": text}


def _size(block: Block) -> int:
    """The characters of a block that a model may read."""
    if block["type"] == "text" and len(block) == 2:
        return _BLOCK_CHARS + len(block["text"])
    binary_key = "blob" if block["type"] == "resource" else "data"
    fields = block | block["resource"] | {"resource": ""} if block["type"] == "resource" else block
    readable = (value for key, value in fields.items() if key not in ("type", binary_key))
    return _BLOCK_CHARS + sum(len(str(value)) for value in readable)
