"""What may be exported: the Hub's approved servers. Nobody at the company has reviewed those of a registry."""

from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.service import AssessedCatalog
from mcp_hub_mcp.trust.view import View


def hub_mirror(catalog: AssessedCatalog) -> Mirror:
    if catalog.listings.hub is None:
        raise OperatorError("export.no_hub")
    return catalog.listings.hub


async def view_with_hub(catalog: AssessedCatalog) -> View:
    """The catalog, from the last snapshot if the Hub is down. Without one it fails, whatever other sources have."""
    hub = hub_mirror(catalog)
    view, _ = await catalog.browse()
    if hub.snapshot is None:
        raise UpstreamError(hub.why_unavailable())
    return view


def approved_in(view: View) -> list[Server]:
    return [server for server in view.by_id.values() if server.approved]
