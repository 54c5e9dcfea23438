"""Find a server, judge it, and get a config that works."""

from collections.abc import Callable

from mcp_hub_mcp.install import client_called
from mcp_hub_mcp.toolkit import Readiness, Toolset
from mcp_hub_mcp.toolkit.deferred import Deferred
from mcp_hub_mcp.toolsets.catalog.check_mcp_config import check_mcp_config
from mcp_hub_mcp.toolsets.catalog.get_catalog_overview import get_catalog_overview
from mcp_hub_mcp.toolsets.catalog.get_install_config import get_install_config
from mcp_hub_mcp.toolsets.catalog.get_mcp_server_details import get_mcp_server_details
from mcp_hub_mcp.toolsets.catalog.list_catalog_changes import list_catalog_changes
from mcp_hub_mcp.toolsets.catalog.list_mcp_servers import list_mcp_servers
from mcp_hub_mcp.toolsets.catalog.search_mcp_servers import search_mcp_servers
from mcp_hub_mcp.usecases.services import Services

TOOLS = (
    search_mcp_servers,
    get_mcp_server_details,
    list_mcp_servers,
    get_catalog_overview,
    get_install_config,
    check_mcp_config,
    list_catalog_changes,
)

_INSTRUCTIONS = (
    "This is the company's catalog of MCP servers. When the user needs a capability you lack, search for it, "
    "check the best hit's details, then get its install config."
)


def toolset(
    services: Services | Deferred[Services], readiness: Callable[[], Readiness], *, demo: bool
) -> Toolset[Services]:
    demo_note = " This deployment is a demo: the Hub's data is a sample." if demo else ""
    return Toolset(services, TOOLS, _INSTRUCTIONS + demo_note, readiness, _identify_client)


def _identify_client(name: str) -> str | None:
    client = client_called(name)
    return client.id if client else None
