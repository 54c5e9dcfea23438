"""The `listContext` tool."""

from pydantic import Field

from mcp_hub_mcp.memory.model import MAX_CONTENT_CHARS, Key
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.memory.items import (
    MAX_SHOWN_CHARS,
    MemoryItem,
    partial_content_notices,
    quoted_key,
    shrink_to_fit,
)

_PREVIEW_CHARS = 1000
_MAX_ITEMS = 250  # more never fit in a result


class ListContextArguments(Arguments):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=1_000_000_000)
    key: Key | None = Field(None, description="List this memory's values, from the current one back")
    content_offset: int = Field(
        0, ge=0, le=MAX_CONTENT_CHARS, description="The character at which to start reading long content"
    )


class MemoryList(Result):
    memories: tuple[MemoryItem, ...]
    total: int
    next_offset: int | None

    def render(self) -> str:
        blocks = [f"Showing {len(self.memories)} of {self.total:,}, newest first."]
        blocks += (item.render() for item in self.memories)
        if self.next_offset:
            blocks.append(f"There are more: call again with offset={self.next_offset}.")
        return "\n\n".join(blocks)


@tool(
    "List memories",
    "List stored memories, newest first. With key: that memory's current and earlier values. "
    "Pass next_offset as offset for the next page.",
    name="listContext",
)
async def list_context(memories: Memories, arguments: ListContextArguments, caller: Caller) -> MemoryList:
    key, limit, offset = arguments.key, min(arguments.limit, _MAX_ITEMS), arguments.offset
    if key:
        page = await memories.history(caller.owner, key, limit, offset)
    else:
        page = await memories.newest(caller.owner, limit, offset)

    def build(count: int, max_chars: int) -> MemoryList:
        items = tuple(
            MemoryItem.of(memory, min(arguments.content_offset, len(memory.value.content)), max_chars)
            for memory in page.memories[:count]
        )
        notices = []
        if key and not page.total:
            notices.append(Message("memory.unknown_key", key=quoted_key(key)))
        notices += partial_content_notices(items)
        if count < len(page.memories):
            notices.append(Message("memory.page_cut", count=count))
        return MemoryList(
            memories=items,
            total=page.total,
            next_offset=offset + count if offset + count < page.total else None,
            notices=tuple(notices),
        )

    if not key:
        return fit(lambda count: build(count, _PREVIEW_CHARS), len(page.memories))
    # A key's history is listed to read or restore a value, so show fewer values whole rather than more in part.
    whole = fit(lambda count: build(count, MAX_SHOWN_CHARS), len(page.memories))
    return whole if whole.fits else shrink_to_fit(build, 1, len(page.memories[0].value.content))
