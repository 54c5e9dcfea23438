"""The page that says how to connect a client to this server."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from mcp_hub_mcp.install import Config, own_config
from mcp_hub_mcp.web.catalog.target import Target, redirect_to_shareable, target_of
from mcp_hub_mcp.web.frame import Frame


@dataclass(frozen=True, slots=True)
class OwnConfig:
    """This server's address, and the config that connects the visitor's client to it."""

    base_url: str
    target: Target
    config: Config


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

    def connection(self, request: Request) -> OwnConfig:
        settings, target = self._frame.site.settings, target_of(request)
        base_url = self._frame.base_url(request)
        config = own_config(base_url, target.client, target.system, token=bool(settings.tokens))
        return OwnConfig(base_url, target, config)
