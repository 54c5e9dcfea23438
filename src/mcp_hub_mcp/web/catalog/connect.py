"""The page that says how to connect a client to this server."""

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.install import Config, own_config
from mcp_hub_mcp.install.server_urls import sends_a_token
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.asgi import owner_of
from mcp_hub_mcp.usecases.install_plan import Target
from mcp_hub_mcp.web.catalog.target import redirect_to_shareable, target_of
from mcp_hub_mcp.web.frame import Frame


class ConnectPage:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    async def show(self, request: Request) -> Response:
        is_front_page = request.scope["path"] == "/"  # whose bare address shows each visitor their own client
        if not is_front_page and (redirect := redirect_to_shareable(self._frame, request)):
            return redirect
        return self._frame.render(request, "catalog/connect.html", endpoint=None)

    async def endpoint(self, request: Request) -> Response:
        """For someone who opened an address that is meant for an MCP client."""
        return self._frame.render(request, "catalog/connect.html", 406, endpoint=request.scope["path"])


def own_config_for(settings: Settings, request: Request, base_url: str) -> tuple[Target, Config]:
    """The config that connects the visitor's client to this server."""
    target = target_of(request)
    return target, own_config(
        base_url, target.client, target.system, token=sends_a_token(settings, owner_of(request.scope))
    )
