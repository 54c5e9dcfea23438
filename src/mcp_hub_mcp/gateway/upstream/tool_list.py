"""Reads a listed server's tools, from every page of its list."""

from functools import partial
from typing import Any

from mcp_types import METHOD_NOT_FOUND

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.gateway.upstream.errors import RpcError
from mcp_hub_mcp.gateway.upstream.messages import without_secrets
from mcp_hub_mcp.gateway.upstream.session import Session
from mcp_hub_mcp.probe.tool_pages import ToolPage, read_all_pages
from mcp_hub_mcp.runtime.json_limits import is_too_deep
from mcp_hub_mcp.trust.pins.definitions import Definition, read_definitions

_MAX_NESTING = 100  # of a definition. The Python SDK's client can read no list that is nested twice as deep


async def list_tools(session: Session) -> tuple[dict[str, Definition], bool]:
    """The tools by name, and whether those are all."""
    listed, cut_short = await read_all_pages(partial(_page, session), _names_of, UpstreamError)
    secrets = session.channel.access.secrets
    tools = {
        name: without_secrets(it, secrets)
        for name, it in read_definitions(listed).items()
        if not is_too_deep(it.canonical.encode(), _MAX_NESTING)
    }
    return tools, cut_short is None


async def _page(session: Session, cursor: Any) -> ToolPage:
    try:
        page = await session.request("tools/list", {} if cursor is None else {"cursor": cursor})
    except RpcError as error:
        if cursor is None and error.code == METHOD_NOT_FOUND:  # it has only prompts or resources
            return ToolPage([], None)
        raise
    if "tools" in page and page["tools"] is None:  # as Go writes an empty list
        page["tools"] = []
    if not isinstance(page.get("tools"), list):
        raise UpstreamError("forwarding.invalid_list")
    size = 0 if cursor is None else len(str(page["tools"]))  # most lists have one page, and need no measuring
    return ToolPage(page["tools"], page.get("nextCursor"), size)


def _names_of(listed: list[Any]) -> set[str]:
    return set(read_definitions(listed))
