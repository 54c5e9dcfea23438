"""The launch `gateway`: a listed server's own URL at this deployment."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from mcp_hub_mcp.access.identity import LOCAL
from mcp_hub_mcp.access.rules import Rules
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.install.choice import GatewayRoute
from mcp_hub_mcp.install.render import GATEWAY_LABEL, own_launch
from mcp_hub_mcp.launch import HTTP
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.trust.decision import as_accepted
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import SERVER_ENDPOINTS_PATH


class ServerUrls:
    """`base_url` is where users reach this deployment. `can_call` says whether its gateway may call a server."""

    def __init__(
        self, base_url: str, can_call: Callable[[Server], bool], access: Access, settings: Settings
    ) -> None:
        self.prefix = base_url + SERVER_ENDPOINTS_PATH
        self._can_call = can_call
        self._access = access
        self._settings = settings

    @property
    def rules(self) -> Rules:
        """What the routes rest on. It is another object after each edit."""
        return self._access.rules

    def route(self, server: Server, owner: str = LOCAL) -> GatewayRoute | None:
        """None for a server that has no URL. One that is held keeps its URL, which works again once it is approved."""
        accepted = as_accepted(server)
        if accepted is None or not self._can_call(accepted):
            return None
        launch = own_launch(
            HTTP, self.prefix + quote(server.handle), token=sends_a_token(self._settings, owner)
        )
        return GatewayRoute(replace(launch, label=GATEWAY_LABEL), self.rules.restricts(server.handle))

    def required_url(self, server: Server) -> str:
        """Its URL here if a rule restricts it, since the allow-lists then admit no other. Otherwise empty."""
        route = self.route(server)
        return route.launch.url if route and route.is_default else ""


def sends_a_token(settings: Settings, owner: str) -> bool:
    """Whether this user's client is to send a named token. With that header, a client does not try OAuth."""
    if owner != LOCAL:
        return owner.startswith("token:")
    # Where there is a company login, the named tokens are mostly those of programs.
    return bool(settings.tokens) and not settings.oidc_client_id
