"""The front page."""

from contextlib import suppress
from itertools import islice

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.catalog.view import Sort, View
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.web.catalog.listing import ListPage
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
        if not self._frame.is_signed_in(request):
            return self._frame.render(request, "catalog/connect.html", endpoint=None)
        if key := params.get("server"):
            return await self._server.show_server(request, key, offset_param="offset")
        if "q" in params or "tag" in params:
            return await self._listing.show(request)
        view = await self._view()
        return self._frame.render(
            request,
            "catalog/home.html",
            view=view,
            popular=_top(view, "favorites", _POPULAR_SIZE),
            newest=[server for server in _top(view, "created_at", _NEWEST_SIZE) if server.created_at],
        )

    async def _view(self) -> View:
        """Empty until a source has loaded: the front page must not wait for the Hub."""
        if any(mirror.snapshot for mirror in self._catalog.mirrors.values()):
            with suppress(ExpectedError):  # the page's notices say what is wrong
                view, _notices = await self._catalog.browse()
                return view
        return View()


def _top(view: View, sort: Sort, count: int) -> list[Server]:
    return list(islice(filter(view.is_featured, view.ordered(sort, descending=True)), count))
