"""The catalog's pages: finding a server, judging it and installing it, and connecting to this server."""

from functools import partial

from starlette.routing import Route

from mcp_hub_mcp.web.catalog.check import CheckPage
from mcp_hub_mcp.web.catalog.collection import CollectionPage, collected
from mcp_hub_mcp.web.catalog.connect import ConnectPage, own_config_for
from mcp_hub_mcp.web.catalog.listing import ListPage
from mcp_hub_mcp.web.catalog.overview import OverviewPages
from mcp_hub_mcp.web.catalog.presenting import TEMPLATE_HELPERS, outage_notices
from mcp_hub_mcp.web.catalog.server import ServerPage
from mcp_hub_mcp.web.frame import Frame
from mcp_hub_mcp.web.site import ENDPOINT_PATHS, Site


def template_helpers(site: Site) -> dict[str, object]:
    """What this section's templates call, also where they are part of another section's page."""
    helpers = TEMPLATE_HELPERS | {
        "own_config_for": partial(own_config_for, site.settings),
        "collected": collected,
    }
    if site.services:
        helpers["outage_notices"] = partial(outage_notices, site.services)
    return helpers


def routes(frame: Frame) -> list[Route]:
    connect, services = ConnectPage(frame), frame.site.services
    always = [Route("/connect", connect.show), *(Route(path, connect.endpoint) for path in ENDPOINT_PATHS)]
    if services is None:
        return [Route("/", connect.show), *always]

    overview = OverviewPages(frame, services)
    collection = CollectionPage(frame, services)
    check = CheckPage(frame, services)
    return [
        Route("/", overview.home),
        Route("/servers", ListPage(frame, services).show),
        Route("/servers/{key:path}", ServerPage(frame, services).show),
        Route("/tags", partial(overview.labels, "tag")),
        Route("/categories", partial(overview.labels, "category")),
        Route("/authors", partial(overview.labels, "author")),
        Route("/new", overview.news),
        Route("/collection", collection.show),
        Route("/collection", collection.change, methods=["POST"]),
        Route("/check", check.show),
        Route("/check", check.submit, methods=["POST"]),
        *always,
    ]
