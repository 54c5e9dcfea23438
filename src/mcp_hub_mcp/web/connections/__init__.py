"""A user's connections: the credentials that the gateway sends to listed servers on their behalf."""

from starlette.routing import Route

from mcp_hub_mcp.urls import OAUTH_CLIENT_PATH
from mcp_hub_mcp.web.frame import Frame


def routes(frame: Frame) -> list[Route]:
    services = frame.site.services
    if services is None or services.gateway is None:
        return []
    # Imported here, so that a site without the gateway loads none of it.
    from mcp_hub_mcp.gateway.credentials.oauth import CALLBACK_PATH
    from mcp_hub_mcp.gateway.credentials.service import CONNECTIONS_PATH
    from mcp_hub_mcp.web.connections.handlers import ConnectionPages

    pages = ConnectionPages(frame, services, services.gateway)
    return [
        Route(OAUTH_CLIENT_PATH, pages.describe_client),
        Route(CONNECTIONS_PATH, pages.show_all),
        Route(CONNECTIONS_PATH, pages.remove, methods=["POST"]),
        Route(CALLBACK_PATH, pages.finish_authorization),
        Route(CONNECTIONS_PATH + "/{server:path}", pages.show),
        Route(CONNECTIONS_PATH + "/{server:path}", pages.connect, methods=["POST"]),
    ]
