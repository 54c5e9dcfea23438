"""How a server is started or reached. A Hub config, a registry package and a pasted config all become a `Launch`."""

from mcp_hub_mcp.launch.model import BUNDLE, HTTP, PLACEHOLDER, SSE, STDIO, WEBSOCKET, Input, Launch

__all__ = ["BUNDLE", "HTTP", "PLACEHOLDER", "SSE", "STDIO", "WEBSOCKET", "Input", "Launch"]
