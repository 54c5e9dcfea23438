"""The pages about the catalog as a whole: the front page, all labels of one kind, and what is new."""

from datetime import UTC, datetime, timedelta

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.transport.asgi import identity_of
from mcp_hub_mcp.trust.model import Change, Server
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases.visibility import visible_changes
from mcp_hub_mcp.web.catalog.listing import ListPage
from mcp_hub_mcp.web.catalog.selection import LabelKind, labels_in, page_asked_for
from mcp_hub_mcp.web.catalog.server import ServerPage
from mcp_hub_mcp.web.catalog.visit import CatalogPage, loaded_view

_POPULAR_AT_HOME, _NEWEST_AT_HOME, _NEWEST_IN_NEWS = 5, 3, 8
_LABELS_PER_PAGE = 240
_CHANGES_PER_PAGE = 50
_NEWS_DAYS = 90


class OverviewPages(CatalogPage):
    async def home(self, request: Request) -> Response:
        """`/?server=ID`, `/?q=TEXT` and `/?tag=TAG` are short for a server's page and for the list."""
        params = request.query_params
        if wanted := params.get("server"):
            return await ServerPage(self._frame, self._services).show_server(request, wanted)
        if "q" in params or "tag" in params:
            return await ListPage(self._frame, self._services).show(request)
        view = await loaded_view(self._services)
        popular, newest = view.top("favorites", _POPULAR_AT_HOME), view.top("created_at", _NEWEST_AT_HOME)
        return self._frame.render(request, "catalog/home.html", view=view, popular=popular, newest=newest)

    async def labels(self, kind: LabelKind, request: Request) -> Response:
        view, _notices = await self._services.catalog.browse()
        query, by_name = request.query_params.get("q", "").strip(), request.query_params.get("sort") == "name"
        wanted = folded(query)
        labels = [it for it in labels_in(view, kind, view) if wanted in folded(f"{it.title}\n{it.value}")]
        if by_name:
            labels.sort(key=lambda label: folded(label.title))
        page = page_asked_for(request, _LABELS_PER_PAGE, len(labels))
        values = {"kind": kind, "query": query, "by_name": by_name, "page": page}
        return self._frame.render(request, "catalog/labels.html", labels=page.slice(labels), **values)

    async def news(self, request: Request) -> Response:
        catalog, since = self._services.catalog, datetime.now(UTC) - timedelta(days=_NEWS_DAYS)
        view, _notices = await catalog.browse()
        try:
            changes, _notices = await catalog.changes(since)
            changes = visible_changes(self._services, identity_of(request.scope), changes)
        except ExpectedError:  # the newest servers need no history
            changes = None
        page = page_asked_for(request, _CHANGES_PER_PAGE, len(changes or ()))
        began_at = catalog.history_began_at
        return self._frame.render(
            request,
            "catalog/news.html",
            days=_NEWS_DAYS,
            has_history=changes is not None,
            began_at=began_at if began_at and began_at > since else None,
            changes=[(change, _server_of(change, catalog.view)) for change in page.slice(changes or ())],
            page=page,
            newest=view.top("created_at", _NEWEST_IN_NEWS),
        )


def _server_of(change: Change, view: View) -> Server | None:
    """The server that it is about, if that has a page."""
    candidates = (
        view.named(change.server_name) if change.server_id is None else [view.by_id.get(change.server_id)]
    )
    return next((it for it in candidates if it and it.approved and it.source == change.source), None)
