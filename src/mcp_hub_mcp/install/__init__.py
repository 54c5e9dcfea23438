"""Writes a launch in each MCP client's own config format. `install.checker` reads such configs back."""

from mcp_hub_mcp.install.choice import chosen_launch, entry_name
from mcp_hub_mcp.install.clients import CLIENTS, Client, System, client_called, this_system
from mcp_hub_mcp.install.own import own_config
from mcp_hub_mcp.install.render import Config, NoConfigError, render

__all__ = [
    "CLIENTS",
    "Client",
    "Config",
    "NoConfigError",
    "System",
    "chosen_launch",
    "client_called",
    "entry_name",
    "own_config",
    "render",
    "this_system",
]
