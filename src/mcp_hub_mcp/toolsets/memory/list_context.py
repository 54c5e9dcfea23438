from pydantic import Field

from mcp_hub_mcp.memory.model import MAX_CONTENT_CHARS, Key
from mcp_hub_mcp.memory.service import Memories
from mcp_hub_mcp.toolkit import Arguments, Caller, Result, fit, tool
from mcp_hub_mcp.toolsets.memory.items import LONGEST_PART, Shown, cuts, fitted, named

_PREVIEW_CHARS = 1000
_MOST_ITEMS = 250  # more never fit in a result


class ListArguments(Arguments):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=1_000_000_000)
    key: Key | None = Field(None, description="List this memory's values, from the current one back")
    content_offset: int = Field(
        0, ge=0, le=MAX_CONTENT_CHARS, description="The character at which to start reading long content"
    )


class Listing(Result):
    memories: tuple[Shown, ...]
    total: int
    next_offset: int | None

    def render(self) -> str:
        more = [f"There are more: call again with offset={self.next_offset}."] * bool(self.next_offset)
        heading = f"Showing {len(self.memories)} of {self.total:,}, newest first."
        return "\n\n".join((heading, *(item.block() for item in self.memories), *more))


@tool(
    "List memories",
    "List stored memories, newest first. With key: that memory's current and earlier values. "
    "Pass next_offset as offset for the next page.",
    name="listContext",
)
async def list_context(memories: Memories, arguments: ListArguments, caller: Caller) -> Listing:
    key, limit, offset = arguments.key, min(arguments.limit, _MOST_ITEMS), arguments.offset
    if key:
        page = await memories.history(caller.owner, key, limit, offset)
    else:
        page = await memories.newest(caller.owner, limit, offset)
    unknown = (f"No memory has the key {named(key)}.",) if key and not page.total else ()

    def listing(count: int, room: int) -> Listing:
        items = tuple(
            Shown.of(memory, min(arguments.content_offset, len(memory.value.content)), room)
            for memory in page.memories[:count]
        )
        cut = f"The page was cut to {count} to fit the size limit."
        return Listing(
            memories=items,
            total=page.total,
            next_offset=offset + count if offset + count < page.total else None,
            notices=(*unknown, *cuts(items), *(cut,) * (count < len(page.memories))),
        )

    if not key:
        return fit(lambda count: listing(count, _PREVIEW_CHARS), len(page.memories))
    # A value is here to be read or restored, so a page holds fewer of them before it cuts one short.
    whole = fit(lambda count: listing(count, LONGEST_PART), len(page.memories))
    return whole if whole.fits else fitted(listing, 1, LONGEST_PART)
