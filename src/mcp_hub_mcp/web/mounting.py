"""Puts the site among the HTTP routes, and loads the rest of this package when a browser first asks.

The pages need Jinja and the table of clients. A deployment that only MCP clients call never pays for either.
"""

from functools import cache

from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.transport.http import Pages
from mcp_hub_mcp.web.site import ENDPOINT_PATHS, Site


def pages_of(site: Site) -> Pages:
    @cache
    def router() -> ASGIApp:
        from mcp_hub_mcp.web.router import site_app

        return site_app(site)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        await router()(scope, receive, send)

    return Pages(first_routes=[_EndpointsInABrowser(serve)], routes=[_RemainingPaths(serve)], welcome=serve)


class _RouteToSite(BaseRoute):
    """Hands what it matches to the site, which has routes of its own."""

    def __init__(self, site: ASGIApp) -> None:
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
