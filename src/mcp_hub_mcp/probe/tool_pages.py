"""Reads every page of a server's `tools/list`, for the probe and for the gateway."""

from collections.abc import Awaitable, Callable, Set
from typing import Any, NamedTuple

from mcp_hub_mcp.messages import Message

MAX_TOOLS = 1_000
MAX_PAGES = 200
_MAX_MEBIBYTES = 16


class ToolPage(NamedTuple):
    tools: list[Any]
    next_cursor: Any  # None on the last page
    size: int = 0  # in bytes, from a reader that has no limit of its own on all pages together


async def read_all_pages(
    read_page: Callable[[Any], Awaitable[ToolPage]],
    names_of: Callable[[list[Any]], Set[str]],
    refusal: type[Exception] | tuple[type[Exception], ...],
) -> tuple[list[Any], Message | None]:
    """The tools of every page, and the reason if the list had to be cut short.

    `read_page` takes a cursor, or None for the first page. The specification makes "" a cursor like any other,
    but some servers mean "no more" by it. So the list is complete if "" brings a `refusal`, or no new name.
    """
    tools, cursor, size = await read_page(None)
    followed: list[Any] = []  # not a set, since a server can send any JSON value as a cursor
    while cursor is not None and len(tools) <= MAX_TOOLS:
        if cursor in followed:
            return tools, Message("probe.pages_repeat")
        if len(followed) == MAX_PAGES:
            return tools, Message("probe.too_many_pages", count=MAX_PAGES)
        if size > _MAX_MEBIBYTES * 2**20:
            return tools, Message("probe.list_too_large", mebibytes=_MAX_MEBIBYTES)
        followed.append(cursor)
        try:
            page = await read_page(cursor)
        except refusal:
            if cursor == "":
                break
            raise
        if cursor == "" and names_of(page.tools) <= names_of(tools):
            break
        tools, cursor, size = tools + page.tools, page.next_cursor, size + page.size
    if len(tools) > MAX_TOOLS:
        return tools[:MAX_TOOLS], Message("probe.too_many_tools", count=MAX_TOOLS)
    return tools, None
