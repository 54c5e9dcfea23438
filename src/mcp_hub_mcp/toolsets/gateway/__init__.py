"""Use the catalog's remote servers with nothing installed ([gateway](gateway.md)). `all` does not include it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolsets.gateway.call_read_only_tool import call_read_only_tool
from mcp_hub_mcp.toolsets.gateway.call_server_tool import call_server_tool
from mcp_hub_mcp.toolsets.gateway.get_server_tools import get_server_tools

if TYPE_CHECKING:
    from mcp_hub_mcp.gateway.service import Gateway

TOOLS = (get_server_tools, call_read_only_tool, call_server_tool)

_INSTRUCTIONS = (
    "A server that a search marks as callable needs no installing: read its tools with get_server_tools, "
    "then call them through this server."
)


def toolset(gateway: Gateway, *, writes: bool) -> Toolset[Gateway]:
    tools = [tool for tool in TOOLS if writes or tool.read_only]
    return Toolset(gateway, tools, _INSTRUCTIONS, lambda: Readiness(gateway.catalog.ready))
