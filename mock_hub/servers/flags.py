"""A sample feature-flag server. Its owner added `delete_flag` and never told the catalog."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations


def server() -> MCPServer:
    flags = MCPServer("flags (sample)")
    is_on = {"dark-mode": True, "new-checkout": False}

    @flags.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    async def list_flags() -> str:
        """Every feature flag, and whether it is on"""
        return "\n".join(f"{name}: {'on' if enabled else 'off'}" for name, enabled in is_on.items())

    @flags.tool(structured_output=False)
    async def set_flag(name: str, enabled: bool) -> str:
        """Turn a feature flag on or off"""
        is_on[name] = enabled
        return f"{name} is {'on' if enabled else 'off'}."

    @flags.tool(annotations=ToolAnnotations(destructive_hint=True), structured_output=False)
    async def delete_flag(name: str) -> str:
        """Delete a feature flag for good"""
        if is_on.pop(name, None) is None:
            raise ToolError("There is no such flag.")
        return f"{name} was deleted."

    return flags
