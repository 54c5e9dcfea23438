"""The page of what is new: what changed in the catalog lately, and its newest servers."""

from datetime import UTC, datetime, timedelta

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.model import Change
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.web.catalog.lookup import top_servers
from mcp_hub_mcp.web.catalog.paging import page_asked_for
from mcp_hub_mcp.web.frame import Frame

_DAYS = 90
_PAGE_SIZE = 50
_NEWEST_SIZE = 8


class NewsPage:
    def __init__(self, frame: Frame, catalog: Catalog) -> None:
        self._frame = frame
        self._catalog = catalog

    async def show(self, request: Request) -> Response:
        view, _notices = await self._catalog.browse()
        since = datetime.now(UTC) - timedelta(days=_DAYS)
        changes, began_at = await self._changes(since), self._catalog.history_began_at
        page = page_asked_for(request, _PAGE_SIZE, len(changes or ()))
        return self._frame.render(
            request,
            "catalog/news.html",
            days=_DAYS,
            has_history=changes is not None,
            began_at=began_at if began_at and began_at > since else None,
            changes=page.of(changes or ()),
            page=page,
            newest=top_servers(view, "created_at", _NEWEST_SIZE),
        )

    async def _changes(self, since: datetime) -> list[Change] | None:
        """None if there is no history to read. The newest servers need none."""
        try:
            changes, _notices = await self._catalog.changes(since)
        except ExpectedError:
            return None
        return changes
