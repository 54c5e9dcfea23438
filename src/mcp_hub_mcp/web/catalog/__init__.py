"""The pages of the catalog."""

from starlette.routing import Route

from mcp_hub_mcp.web.catalog.views import Views
from mcp_hub_mcp.web.frame import Frame


def routes(frame: Frame) -> list[Route]:
    return [Route("/", Views(frame).show)]
