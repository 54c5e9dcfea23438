"""The pages of all tags, all categories and all authors."""

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.web.catalog.paging import page_asked_for
from mcp_hub_mcp.web.catalog.selection import LabelKind, labels_in
from mcp_hub_mcp.web.frame import Frame

_PAGE_SIZE = 240


class LabelsPage:
    def __init__(self, frame: Frame, catalog: Catalog) -> None:
        self._frame = frame
        self._catalog = catalog

    async def show(self, kind: LabelKind, request: Request) -> Response:
        view, _notices = await self._catalog.browse()
        labels = list(labels_in(view, kind))
        page = page_asked_for(request, _PAGE_SIZE, len(labels))
        return self._frame.render(
            request, "catalog/labels.html", kind=kind, labels=page.of(labels), page=page
        )
