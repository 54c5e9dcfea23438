"""Arithmetic and the time, which a language model cannot be trusted to know."""

from mcp_hub_mcp.toolkit import Toolset
from mcp_hub_mcp.toolsets.utility.tools import agora, calcular, calculate, current_time

TOOLS = (calculate, current_time, calcular, agora)


def toolset() -> Toolset[None]:
    return Toolset(None, TOOLS)
