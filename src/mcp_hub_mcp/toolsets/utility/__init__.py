"""Arithmetic and the time, which a language model cannot be trusted to know."""

from mcp_hub_mcp.toolkit import Toolset
from mcp_hub_mcp.toolsets.utility.aliases import agora, calcular
from mcp_hub_mcp.toolsets.utility.calculate import calculate
from mcp_hub_mcp.toolsets.utility.current_time import current_time

TOOLS = (calculate, current_time, calcular, agora)


def toolset() -> Toolset[None]:
    return Toolset(None, TOOLS)
