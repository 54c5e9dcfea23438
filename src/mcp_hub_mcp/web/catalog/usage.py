"""Tells the catalog what a visitor searched for and whose config they opened, as the tools do for their callers."""

from collections.abc import Iterable, Sequence

from starlette.requests import Request

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.discovery.search.results import SearchResults
from mcp_hub_mcp.transport.asgi import owner_of
from mcp_hub_mcp.web.catalog.selection import Selection
from mcp_hub_mcp.web.catalog.target import chosen_client


def note_search(
    catalog: Catalog, request: Request, results: SearchResults, shown: Sequence[Server], offset: int
) -> None:
    if _is_seen(request):
        selection = Selection.of(request)
        catalog.note_search(
            owner_of(request.scope),
            selection.query,
            results,
            shown,
            is_first_page=not offset and not selection.sort,  # another order is not another search
            is_filtered=bool(selection.filters),
        )


def note_install_request(catalog: Catalog, request: Request, servers: Iterable[Server]) -> None:
    if _is_seen(request):
        client = chosen_client(request)
        catalog.note_install_request(owner_of(request.scope), servers, client.id if client else "")


def _is_seen(request: Request) -> bool:
    """A link checker's HEAD runs the same handler, and shows nobody anything."""
    return request.method == "GET"
