"""Reads a listed server's tools, from every page of its list."""

from typing import Any

from mcp_types import METHOD_NOT_FOUND

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.upstream.errors import RpcError
from mcp_hub_mcp.gateway.upstream.http import MAX_MESSAGE_BYTES
from mcp_hub_mcp.gateway.upstream.session import Session
from mcp_hub_mcp.probe.conversation import MAX_PAGES, MAX_TOOLS
from mcp_hub_mcp.trust.pins.definitions import Definition, read_definitions


async def list_tools(session: Session) -> tuple[dict[str, Definition], bool]:
    """The tools by name, and whether those are all."""
    try:
        listed, cursor = await _page(session, {})
    except RpcError as error:
        if error.code == METHOD_NOT_FOUND:  # it has only prompts or resources
            return {}, True
        raise

    followed: list[Any] = []
    size = 0
    while cursor is not None:
        if cursor in followed or len(followed) == MAX_PAGES or len(listed) >= MAX_TOOLS:
            break
        if size > MAX_MESSAGE_BYTES:
            break
        followed.append(cursor)
        if cursor == "":
            tools, cursor = await _page_after_an_empty_cursor(session, listed)
        else:
            tools, cursor = await _page(session, {"cursor": cursor})
        listed += tools
        size += len(str(tools))
    return read_definitions(listed[:MAX_TOOLS]), cursor is None and len(listed) <= MAX_TOOLS


async def _page(session: Session, params: dict[str, Any]) -> tuple[list[Any], Any]:
    """A page's entries, and the cursor of the next one."""
    page, _ = await session.request("tools/list", params)
    if not isinstance(page.get("tools"), list):
        raise UpstreamError("Its list of tools is not valid MCP.")
    return page["tools"], page.get("nextCursor")


async def _page_after_an_empty_cursor(session: Session, listed: list[Any]) -> tuple[list[Any], Any]:
    """The specification makes "" a cursor like any other. A server that means "none" by it has nothing new."""
    try:
        tools, cursor = await _page(session, {"cursor": ""})
    except UpstreamError:
        return [], None
    has_more = read_definitions(tools).keys() - read_definitions(listed).keys()
    return (tools, cursor) if has_more else ([], None)
