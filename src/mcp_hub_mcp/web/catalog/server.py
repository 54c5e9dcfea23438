"""A server's page: what is known about it, and how to install it."""

from contextlib import suppress
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.model import Operation, Resource
from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.transport.asgi import identity_of
from mcp_hub_mcp.trust.model import Server, ServerDetails
from mcp_hub_mcp.usecases.advise import advice_for
from mcp_hub_mcp.usecases.find import find
from mcp_hub_mcp.usecases.install_plan import plan_install
from mcp_hub_mcp.usecases.resolve import MAX_NAME_CHARS, Ambiguous, Unapproved, id_or_name, resolve
from mcp_hub_mcp.usecases.visibility import visible_details
from mcp_hub_mcp.web.catalog.presenting import description_html
from mcp_hub_mcp.web.catalog.selection import Selection, page_asked_for
from mcp_hub_mcp.web.catalog.target import redirect_to_shareable, target_of
from mcp_hub_mcp.web.catalog.visit import CatalogPage, gateway_states, note_install_request

_OFFERS_PER_PAGE = 100
_MAX_CANDIDATES = 20
_NEAREST_NAMES = 5


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool, a prompt or a resource. They are paged as one list."""

    kind: str
    item: Operation | Resource


class ServerPage(CatalogPage):
    async def show(self, request: Request) -> Response:
        return await self.show_server(request, request.path_params["key"])

    async def show_server(self, request: Request, key: str) -> Response:
        try:
            found = await resolve(self._services, id_or_name(key))
        except CallerError:
            return self._missing(request, 404, "unknown", key, await self._nearest(key))
        if isinstance(found, Ambiguous):
            return self._missing(request, 300, "ambiguous", key, found.candidates[:_MAX_CANDIDATES])
        if isinstance(found, Unapproved):
            return self._missing(request, 404, "unapproved", key, [])
        return redirect_to_shareable(self._frame, request) or await self._page(request, found)

    async def _page(self, request: Request, details: ServerDetails) -> Response:
        details = visible_details(self._services, identity_of(request.scope), details)
        server, target = details.server, target_of(request)
        label, label_is_unknown = request.query_params.get("launch", ""), False
        try:
            plan = plan_install(self._services, server, target, label)
        except CallerError:  # the link may be older than the listing
            plan, label, label_is_unknown = plan_install(self._services, server, target), "", True
        offers = [
            *(Offer("tool", tool) for tool in server.known_tools),
            *(Offer("prompt", prompt) for prompt in server.prompts),
            *(Offer("resource", resource) for resource in server.resources),
        ]
        # Not by `offset`, which here is the visitor's place in the list that the back link returns to.
        page = page_asked_for(request, _OFFERS_PER_PAGE, len(offers), "tools")
        if not page.offset:
            note_install_request(self._services, request, [server])
        return self._frame.render(
            request,
            "catalog/server.html",
            details=details,
            server=server,
            advice=advice_for(server),
            description=await description_html(server.description),
            selection=Selection.of(request),
            gateway_state=(await gateway_states(self._services, request, [server])).get(server.ref),
            target=target,
            choice=plan.choices[0],
            label_is_unknown=label_is_unknown,
            config=plan.config,
            install_command=plan.install_command(self._frame.base_url(request), label),
            offers=page.slice(offers),
            page=page,
        )

    def _missing(self, request: Request, status: int, why: str, key: str, servers: list[Server]) -> Response:
        shown = key[:MAX_NAME_CHARS]
        values = {"why": why, "key": shown, "is_id": isinstance(id_or_name(key), int), "servers": servers}
        return self._frame.render(request, "catalog/no_server.html", status, **values)

    async def _nearest(self, key: str) -> list[Server]:
        if key.strip() and isinstance(id_or_name(key), str):
            with suppress(ExpectedError):
                results = await find(self._services, key[:MAX_NAME_CHARS])
                return [hit.server for hit in results.shortlist[:_NEAREST_NAMES]]
        return []
