"""The front page."""

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.web.catalog.listing import ListPage
from mcp_hub_mcp.web.catalog.lookup import loaded_view, top_servers
from mcp_hub_mcp.web.catalog.server import ServerPage
from mcp_hub_mcp.web.frame import Frame

_POPULAR_SIZE = 5
_NEWEST_SIZE = 3


class HomePage:
    """The way into the catalog. With a query, it is the list or the server that links to `/?…` stand for."""

    def __init__(self, frame: Frame, catalog: Catalog, listing: ListPage, server: ServerPage) -> None:
        self._frame = frame
        self._catalog = catalog
        self._listing = listing
        self._server = server

    async def show(self, request: Request) -> Response:
        params = request.query_params
        if key := params.get("server"):
            return await self._server.show_server(request, key, offset_param="offset")
        if "q" in params or "tag" in params:
            return await self._listing.show(request)
        view = await loaded_view(self._catalog)
        return self._frame.render(
            request,
            "catalog/home.html",
            view=view,
            popular=top_servers(view, "favorites", _POPULAR_SIZE),
            newest=top_servers(view, "created_at", _NEWEST_SIZE),
        )
