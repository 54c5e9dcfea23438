"""What the site's pages are given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mcp_hub_mcp.auth.tokens import Authenticator
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.usecases.services import Services

ENDPOINT_PATHS = ("/mcp", "/sse")  # for MCP clients, though people try them in a browser


@dataclass(frozen=True)
class Site:
    settings: Settings
    demo: bool
    readiness: Callable[[], dict[str, Any]]
    authenticator: Authenticator
    services: Services | None  # None without the catalog toolset
