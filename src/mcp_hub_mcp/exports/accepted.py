"""What may be exported: the Hub's approved servers. Nobody at the company has reviewed those of a registry."""

from dataclasses import replace

from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.install.server_urls import ServerUrls
from mcp_hub_mcp.trust.model import Decision, Server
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


def with_gateway(server: Server, urls: ServerUrls | None) -> Server:
    """`server` with its URL at the gateway as its only launch, if a rule restricts it. Otherwise as it is.

    Anyone can read an export, so a restricted server also loses the tools that only verification has found.
    """
    route = urls.route(server) if urls else None
    if route is None or not route.is_default:
        return server
    launches = (route.launch,)
    return replace(
        server,
        launches=launches,
        decision=Decision("accepted", launches),
        instructions="",
        verification=replace(server.verification, tools=()),
    )


def approved_in(view: View) -> list[Server]:
    return [server for server in view.by_id.values() if server.approved]
