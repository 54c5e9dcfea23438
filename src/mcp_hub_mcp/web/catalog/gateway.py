"""What the pages say of the gateway: which servers the visitor's assistant can call with nothing installed."""

from collections.abc import Sequence

from starlette.requests import Request

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.transport.asgi import owner_of


async def gateway_states(catalog: Catalog, request: Request, servers: Sequence[Server]) -> dict[str, str]:
    """`callable` or `needs_credentials`, by each server's `ref`. A server that cannot be called is left out."""
    if catalog.ways_to_use is None:
        return {}
    states = await catalog.ways_to_use(servers, owner_of(request.scope))
    return {
        server.ref: state for server, state in zip(servers, states, strict=True) if state != "not_callable"
    }
