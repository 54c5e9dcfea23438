"""The use cases as a page calls them: for the visitor of a request, and without failing where it can do without."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from starlette.requests import Request

from mcp_hub_mcp.discovery.search.results import SearchResults, ServerHit
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.transport.asgi import identity_of, owner_of
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases import find, install_plan
from mcp_hub_mcp.usecases.services import Services
from mcp_hub_mcp.web.catalog.selection import Selection
from mcp_hub_mcp.web.catalog.target import chosen_client
from mcp_hub_mcp.web.frame import Frame


class CatalogPage:
    """The base of the handlers that need the catalog."""

    def __init__(self, frame: Frame, services: Services) -> None:
        self._frame = frame
        self._services = services


async def loaded_view(services: Services) -> View:
    """Every server, or none until a source has loaded: for a page that must neither wait for the Hub nor fail."""
    if services.catalog.listings.has_data:
        with suppress(ExpectedError):  # the page's notices say what is wrong
            view, _notices = await services.catalog.browse()
            return view
    return View()


async def gateway_states(services: Services, request: Request, servers: Sequence[Server]) -> dict[str, str]:
    """`callable` or `needs_credentials`, by each server's `ref`. A server that cannot be called is left out."""
    states = await find.gateway_states(services, servers, identity_of(request.scope))
    return {
        it.ref: state for it, state in zip(servers, states, strict=True) if state not in ("", "not_callable")
    }


def note_search(
    services: Services, request: Request, results: SearchResults, shown: Sequence[ServerHit], offset: int
) -> None:
    if _is_seen(request):
        selection = Selection.of(request)
        find.note_search(
            services,
            owner_of(request.scope),
            selection.query,
            results,
            shown,
            is_first_page=not offset and not selection.sort,  # another order is not another search
            is_filtered=bool(selection.filters),
        )


def note_install_request(services: Services, request: Request, servers: Iterable[Server]) -> None:
    if _is_seen(request):
        client = chosen_client(request)
        install_plan.note_install_request(
            services, owner_of(request.scope), servers, client.id if client else ""
        )


def _is_seen(request: Request) -> bool:
    """A link checker's HEAD runs the same handler, and shows nobody anything."""
    return request.method == "GET"
