"""The catalog's pages: finding a server, judging it and installing it, and connecting to this server."""

from functools import partial

from starlette.routing import Route

from mcp_hub_mcp.web.catalog.check import CheckPage
from mcp_hub_mcp.web.catalog.collection import CollectionPage, collected
from mcp_hub_mcp.web.catalog.connect import ConnectPage
from mcp_hub_mcp.web.catalog.home import HomePage
from mcp_hub_mcp.web.catalog.labels import LabelsPage
from mcp_hub_mcp.web.catalog.listing import ListPage
from mcp_hub_mcp.web.catalog.news import NewsPage
from mcp_hub_mcp.web.catalog.presenting import TEMPLATE_HELPERS, outage_notices
from mcp_hub_mcp.web.catalog.server import ServerPage
from mcp_hub_mcp.web.catalog.target import remember_if_chosen
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.site import ENDPOINT_PATHS


def routes(frame: Frame) -> list[Route]:
    connect = ConnectPage(frame)
    frame.helpers |= TEMPLATE_HELPERS | {"connection": connect.connection}
    frame.on_page.append(partial(remember_if_chosen, frame))
    always = [Route("/connect", connect.show), *(Route(path, connect.endpoint) for path in ENDPOINT_PATHS)]
    catalog = frame.site.catalog
    if catalog is None:
        return [Route("/", connect.show), *always]

    frame.helpers |= {"collected": collected, "outage_notices": partial(outage_notices, catalog)}
    listing, server = ListPage(frame, catalog), ServerPage(frame, catalog)
    labels, collection = LabelsPage(frame, catalog), CollectionPage(frame, catalog)
    check = CheckPage(frame, catalog)
    return [
        Route("/", HomePage(frame, catalog, listing, server).show),
        Route("/servers", listing.show),
        Route("/servers/{key:path}", server.show),
        Route("/tags", partial(labels.show, "tag")),
        Route("/categories", partial(labels.show, "category")),
        Route("/authors", partial(labels.show, "author")),
        Route("/new", NewsPage(frame, catalog).show),
        Route("/collection", collection.show),
        Route("/collection", collection.change, methods=["POST"]),
        Route("/check", check.show),
        Route("/check", check.submit, methods=["POST"]),
        *always,
    ]
