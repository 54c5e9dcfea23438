"""Signs users in at a listed server's OAuth issuer, with the SDK's `OAuthApp`.

The server chooses where discovery, registration and token requests go, so all of them pass the outbound policy.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2
from mcp.client.oauth import (
    AuthContext,
    AuthorizationResult,
    Challenge,
    OAuthApp,
    OAuthError,
    StoreKey,
    UserAuth,
)

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.gateway.credentials.oauth_store import SealedOAuthStore
from mcp_hub_mcp.net.outbound import NotAllowedError

NOT_ALLOWED = "not_allowed"  # the `reason` of an `OAuthError` for a request that the outbound policy refused
_CHALLENGE_SECONDS = 24 * 3600


class ServerOAuth:
    """One OAuth client for all users and servers. Tokens are kept by user, URL and listing."""

    def __init__(self, store: SealedOAuthStore, transport: httpx2.AsyncBaseTransport) -> None:
        self._store = store
        self._transport = _Borrowed(transport)
        self._app = OAuthApp(NAME, store=store, http_client_factory=self._new_client)

    def auth(self, owner: str, server: str, url: str) -> UserAuth:
        return self._app.auth(url, user_id=owner, account=server)

    async def start(self, auth: UserAuth, redirect_uri: str, session: str, data: Mapping[str, Any]) -> str:
        """The issuer's URL for the user to open. Only the same browser `session` can finish."""
        wanted_scopes = await self._store.get(_scopes_key(auth)) or ""
        request = await auth.start_authorization(
            session_id=session, data=data, redirect_uri=redirect_uri, additional_scopes=wanted_scopes.split()
        )
        return request.url

    async def finish(self, owner: str, callback_url: str, session: str) -> AuthorizationResult:
        return await self._app.finish_authorization(callback_url, user_id=owner, session_id=session)

    async def note_challenge(self, auth: UserAuth, challenge: Challenge) -> None:
        """Keeps the scopes that a tool turned out to need, to ask for them at the user's next sign-in."""
        key = _scopes_key(auth)
        with suppress(ExpectedError):  # the user must still be told to sign in
            noted = await self._store.get(key)
            scopes = " ".join(sorted({*(noted or "").split(), *challenge.scopes}))
            await self._store.compare_and_set(key, noted, scopes, _CHALLENGE_SECONDS)

    def _new_client(self) -> httpx2.AsyncClient:
        headers = {"user-agent": f"{NAME}/{__version__}"}
        return httpx2.AsyncClient(transport=self._transport, headers=headers, trust_env=False)


def _scopes_key(auth: UserAuth) -> StoreKey:
    context = AuthContext(server_url=auth.server_url, user_id=auth.user_id, account=auth.account)
    return StoreKey(kind="wanted_scopes", context=context)


class _Borrowed(httpx2.AsyncBaseTransport):
    """The guarded transport, lent to a client that the SDK closes after one request. Closing it does nothing."""

    def __init__(self, transport: httpx2.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._transport.handle_async_request(request)
        except NotAllowedError as error:  # the SDK releases its locks only after errors of its own
            raise OAuthError(str(error), reason=NOT_ALLOWED) from None
