"""The page's routes, which load the rest of this package when a browser first asks.

The views need Jinja and the table of clients. A deployment that only MCP clients call never pays for either.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, request_response

from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.toolkit import Toolbox
from mcp_hub_mcp.transport.http import Pages

if TYPE_CHECKING:
    from mcp_hub_mcp.web.views import Views


class Site:
    """The web site, as `pages` for the HTTP app.

    Every view is at `/`, so that any link to the site greets a browser that has no credentials.
    """

    def __init__(
        self, toolbox: Toolbox, settings: Settings, readiness: Callable[[], dict[str, Any]], *, demo: bool
    ) -> None:
        self._toolbox = toolbox
        self._settings = settings
        self._readiness = readiness
        self._demo = demo
        self.pages = Pages(routes=[Route("/", self._show)], welcome=request_response(self._welcome))

    @cached_property
    def _views(self) -> "Views":
        from mcp_hub_mcp.web.views import Views

        return Views(self._toolbox, self._settings, self._readiness, demo=self._demo)

    async def _show(self, request: Request) -> Response:
        return await self._views.show(request)

    async def _welcome(self, request: Request) -> Response:
        return self._views.home(request, signed_in=False)
