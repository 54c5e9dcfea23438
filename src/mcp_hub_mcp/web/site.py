"""The site as the HTTP app sees it. It loads the rest of this package when a browser first asks.

The pages need Jinja and the table of clients. A deployment that only MCP clients call never pays for either.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.http import Pages

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.service import Catalog
    from mcp_hub_mcp.gateway.credentials import Credentials
    from mcp_hub_mcp.net.outbound import OutboundPolicy

ENDPOINT_PATHS = ("/mcp", "/sse")  # for MCP clients, though people try them in a browser


@dataclass(kw_only=True)
class Site:
    """The services that the pages call, and the ASGI app that serves them."""

    settings: Settings
    readiness: Callable[[], dict[str, Any]]
    demo: bool
    catalog: "Catalog | None"  # None without the catalog toolset
    credentials: "Credentials | None"  # None without the gateway
    outbound_policy: Callable[[], "OutboundPolicy"]

    @property
    def pages(self) -> Pages:
        return Pages(first_routes=[_EndpointsInABrowser(self)], routes=[_RemainingPaths(self)], welcome=self)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    @cached_property
    def _router(self) -> ASGIApp:
        from mcp_hub_mcp.web.router import site_app

        return site_app(self)


class _RouteToSite(BaseRoute):
    """Hands what it matches to the site, which has routes of its own."""

    def __init__(self, site: Site) -> None:
        self._site = site

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._site(scope, receive, send)


class _EndpointsInABrowser(_RouteToSite):
    """Takes a browser's visit to an MCP endpoint, which would otherwise show it an error or hang."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["path"] in ENDPOINT_PATHS and scope["method"] == "GET":
            accept = Headers(scope=scope).get("accept", "")
            if "text/html" in accept and "text/event-stream" not in accept:
                return Match.FULL, {}
        return Match.NONE, {}


class _RemainingPaths(_RouteToSite):
    """Takes the paths that no earlier route has, without knowing which of them are pages."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["path"].startswith("/.well-known/"):  # MCP clients look there, and no page is there
            return Match.NONE, {}
        # A full match would beat a route that has the path but not the method, and take its 405 away.
        return Match.PARTIAL, {}
