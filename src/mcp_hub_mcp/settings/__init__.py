"""The server's configuration. docs/settings.md describes each setting.

`model` lists the settings, `fields` checks single values, `loading` and `env_file` read them, and `mistakes`
warns of variables that were probably mistyped.
"""

from mcp_hub_mcp.settings.fields import TOOLSETS
from mcp_hub_mcp.settings.loading import check_authentication, load_settings
from mcp_hub_mcp.settings.model import PREFIX, VARIABLES, Settings

__all__ = [
    "PREFIX",
    "TOOLSETS",
    "VARIABLES",
    "Settings",
    "check_authentication",
    "load_settings",
]
