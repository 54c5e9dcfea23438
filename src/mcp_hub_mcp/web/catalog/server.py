"""A server's page: what is known about it, and how to install it."""

from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.model import Operation, Resource, Server, ServerDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.install import Choice, Client, choose, launches_by_key, render
from mcp_hub_mcp.web.catalog.descriptions import description_html
from mcp_hub_mcp.web.catalog.gateway import gateway_states
from mcp_hub_mcp.web.catalog.lookup import MAX_KEY_CHARS, is_id, look_up
from mcp_hub_mcp.web.catalog.paging import page_asked_for
from mcp_hub_mcp.web.catalog.selection import Selection
from mcp_hub_mcp.web.catalog.target import redirect_to_shareable, target_of
from mcp_hub_mcp.web.catalog.usage import note_install_request
from mcp_hub_mcp.web.frame import Frame

_OFFERS_PER_PAGE = 100
_MAX_CANDIDATES = 20
_NEAREST_NAMES = 5


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool, a prompt or a resource. They are paged as one list."""

    kind: str
    item: Operation | Resource


class ServerPage:
    def __init__(self, frame: Frame, catalog: Catalog) -> None:
        self._frame = frame
        self._catalog = catalog

    async def show(self, request: Request) -> Response:
        # Here `offset` is the place in the list that the visitor came from, which the back link returns to.
        return await self.show_server(request, request.path_params["key"], offset_param="tools")

    async def show_server(self, request: Request, key: str, *, offset_param: str) -> Response:
        found = await look_up(self._catalog, key)
        if found is None:
            return self._missing(request, 404, "unknown", key, await self._nearest(key))
        if isinstance(found, list):
            return self._missing(request, 300, "ambiguous", key, found[:_MAX_CANDIDATES])
        if not found.server.approved:
            return self._missing(request, 404, "unapproved", key, [])
        return redirect_to_shareable(self._frame, request) or await self._page(request, found, offset_param)

    async def _page(self, request: Request, details: ServerDetails, offset_param: str) -> Response:
        server, target = details.server, target_of(request)
        choice, label_is_unknown = _choice(server, target.client, request.query_params.get("launch", ""))
        offers = [
            *(Offer("tool", tool) for tool in server.known_tools),
            *(Offer("prompt", prompt) for prompt in server.prompts),
            *(Offer("resource", resource) for resource in server.resources),
        ]
        page = page_asked_for(request, _OFFERS_PER_PAGE, len(offers), offset_param)
        if not page.offset:
            note_install_request(self._catalog, request, [server])
        return self._frame.render(
            request,
            "catalog/server.html",
            details=details,
            server=server,
            description=await description_html(server.description),
            selection=Selection.of(request),
            gateway_state=(await gateway_states(self._catalog, request, [server])).get(server.ref),
            target=target,
            choice=choice,
            label_is_unknown=label_is_unknown,
            config=render(launches_by_key([choice]), target.client, target.system) if choice.launch else None,
            offers=page.of(offers),
            page=page,
            offset_param=offset_param,
        )

    def _missing(self, request: Request, status: int, why: str, key: str, servers: list[Server]) -> Response:
        shown = key[:MAX_KEY_CHARS]
        values = {"why": why, "key": shown, "is_id": is_id(key), "servers": servers}
        return self._frame.render(request, "catalog/no_server.html", status, **values)

    async def _nearest(self, key: str) -> list[Server]:
        if key.strip() and not is_id(key):
            with suppress(ExpectedError):
                results = await self._catalog.search(key[:MAX_KEY_CHARS])
                return [hit.server for hit in results.shortlist[:_NEAREST_NAMES]]
        return []


def _choice(server: Server, client: Client, label: str) -> tuple[Choice, bool]:
    """The launch with this label, or else the usual one, and whether the label was unknown."""
    try:
        return choose(server, client, label), False
    except CallerError:  # the link may be older than the listing
        return choose(server, client), True
