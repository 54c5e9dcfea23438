"""Writes a launch in each MCP client's own config format. `install.checker` reads such configs back."""

from mcp_hub_mcp.install.choice import (
    ACCEPTED_LABEL,
    MAX_SERVERS_TOGETHER,
    Choice,
    choose,
    choose_together,
    chosen_launch,
    entry_name,
    launches_by_key,
)
from mcp_hub_mcp.install.clients import CLIENTS, Client, System, client_called, this_system
from mcp_hub_mcp.install.render import Config, NoConfigError, own_config, render

__all__ = [
    "ACCEPTED_LABEL",
    "CLIENTS",
    "MAX_SERVERS_TOGETHER",
    "Choice",
    "Client",
    "Config",
    "NoConfigError",
    "System",
    "choose",
    "choose_together",
    "chosen_launch",
    "client_called",
    "entry_name",
    "launches_by_key",
    "own_config",
    "render",
    "this_system",
]
