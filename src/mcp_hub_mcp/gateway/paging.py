"""Cuts a listed server's result into pages that each fit the size limit, and loses nothing of it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp_types import ContentBlock
from pydantic import TypeAdapter, ValidationError

from mcp_hub_mcp.toolkit import MAX_RESULT_CHARS
from mcp_hub_mcp.toolkit.relayed import Block, json_block, text_block

PAGE_CHARS = MAX_RESULT_CHARS - 2_000  # the rest is for our own words

_CONTENT_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]*", re.ASCII)
_BLOCK_CHARS = 30  # what each block costs besides its text, so that a page cannot hold countless empty ones


@dataclass(frozen=True, slots=True)
class PagedResult:
    """A result's content, cut into pages that each fit. `structured` is its structured content, if that fits."""

    pages: list[list[Block]]
    structured: dict[str, Any] | None
    is_error: bool


def paginate(result: dict[str, Any]) -> PagedResult:
    """The pages of a `tools/call` result. Images, audio and other binary data are never cut, and do not count."""
    content = result.get("content") or []
    blocks = [_valid(block) for block in (content if isinstance(content, list) else [content])]
    structured, is_error = result.get("structuredContent"), result.get("isError") is True
    if structured is None:
        return PagedResult(_pages(blocks), None, is_error)

    # Some clients show only the content, and others only the structured content. So the first must never be
    # empty, and the second must not hide from its reader that there are further pages.
    if isinstance(structured, dict) and len(json.dumps(structured, ensure_ascii=False)) <= PAGE_CHARS:
        pages = _pages(blocks or [json_block(structured)])
        if len(pages) == 1:
            return PagedResult(pages, structured, is_error)
    if not any(_spells_out(block, structured) for block in blocks):
        blocks += [text_block("Its structured content:"), json_block(structured)]
    return PagedResult(_pages(blocks), None, is_error)


def _valid(block: Any) -> Block:
    """The block or, if a client would refuse the whole result for it, its JSON as text."""
    if isinstance(block, dict) and "type" in block:
        with suppress(ValidationError):
            _CONTENT_BLOCK.validate_python(block, strict=True, by_name=False)
            if _BASE64.fullmatch(_binary_of(block)):  # which TypeScript clients check, and pydantic does not
                return block
    return json_block(block)


def _binary_of(block: Block) -> str:
    match block:
        case {"type": "image" | "audio", "data": str(data)} | {
            "type": "resource",
            "resource": {"blob": str(data)},
        }:
            return data
    return ""


def _spells_out(block: Block, value: Any) -> bool:
    """Whether a block is `value` as JSON, which the protocol asks servers to send beside it."""
    try:
        return bool(block["type"] == "text" and json.loads(block["text"]) == value)
    except (ValueError, RecursionError):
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
    binary_key = "blob" if block["type"] == "resource" else "data"
    fields = block | block["resource"] | {"resource": ""} if block["type"] == "resource" else block
    readable = (value for key, value in fields.items() if key not in ("type", binary_key))
    return _BLOCK_CHARS + sum(len(str(value)) for value in readable)
