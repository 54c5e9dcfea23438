"""Use the catalog's remote servers with nothing installed ([gateway](gateway.md)). `all` does not include it."""

from collections.abc import Callable

from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolkit.deferred import Deferred
from mcp_hub_mcp.toolsets.gateway.calling import call_read_only_tool, call_server_tool
from mcp_hub_mcp.toolsets.gateway.get_server_tools import get_server_tools
from mcp_hub_mcp.usecases.services import Services

TOOLS = (get_server_tools, call_read_only_tool, call_server_tool)

_INSTRUCTIONS = (
    "A server that a search marks as callable needs no installing: read its tools with get_server_tools, "
    "then call them through this server."
)


def toolset(
    services: Services | Deferred[Services], readiness: Callable[[], Readiness], *, writes: bool
) -> Toolset[Services]:
    return Toolset(services, [tool for tool in TOOLS if writes or tool.read_only], _INSTRUCTIONS, readiness)
