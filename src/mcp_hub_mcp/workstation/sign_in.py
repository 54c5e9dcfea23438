"""Signs in to the company's deployment in a browser, with the SDK's OAuth client, and keeps the tokens."""

from collections.abc import Callable

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    BrowserAuth,
    Challenge,
    FileOAuthStore,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    authorize_in_browser,
)

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import CallerError, OperatorError, UpstreamError
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.settings import Settings

# For a client that is registered by hand. An issuer allows any port on loopback (RFC 8252).
_FIXED_REDIRECT_URI = "http://127.0.0.1:0/callback"


class SignIn:
    """The user's tokens for the deployment whose MCP endpoint is `url`."""

    def __init__(self, url: str, metadata_url: str, issuer: str, settings: Settings) -> None:
        self._issuer = issuer
        self._challenge = Challenge(server_url=url, params={"resource_metadata": metadata_url})
        registered = ServerSettings()
        if settings.server_client_id:
            registered = ServerSettings(
                client=RegisteredClient(issuer=issuer, client_id=settings.server_client_id),
                redirect_uri=_FIXED_REDIRECT_URI,
                allow_fixed_redirect_uri=True,
            )
        network = Network.of(settings)
        self._auth = BrowserAuth(
            NAME,
            # Only the user can read the file. A key beside it would add nothing.
            store=FileOAuthStore(settings.catalog_dir / "sign-in", encryption_key=None),
            server_settings={url: registered},
            http_client_factory=lambda: httpx2.AsyncClient(
                transport=_RoutedTransport(network), trust_env=False
            ),
        ).for_server(url)

    async def access_token(self, *, is_attended: Callable[[], bool]) -> str:
        """The kept one, a refreshed one, or else one from the browser."""
        try:
            try:
                return await self._auth.get_access_token()
            except AuthorizationRequiredError:
                if not is_attended():
                    raise CallerError("workstation.not_signed_in") from None
            await authorize_in_browser(self._auth, self._challenge)
            return await self._auth.get_access_token()
        except PreRegistrationRequiredError:
            raise OperatorError("workstation.needs_client_id", issuer=self._issuer) from None
        except OAuthError as error:
            raise UpstreamError(
                "workstation.sign_in_failed", issuer=self._issuer, reason=str(error)
            ) from None

    async def forget(self) -> None:
        await self._auth.delete_tokens(revoke=False)


class _RoutedTransport(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request: the deployment and its issuer are often on different sides of one."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._opened: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        options = self._network.client_options(str(request.url), httpx2.Proxy)
        self._opened.append(httpx2.AsyncHTTPTransport(**options))
        return await self._opened[-1].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()
