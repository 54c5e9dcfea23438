"""Signs users in at a listed server's OAuth issuer, with the SDK's `OAuthApp`.

The server chooses where discovery, registration and token requests go, so all of them pass the outbound policy.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import parse_qs

import httpx2
from mcp.client.oauth import (
    AuthContext,
    AuthorizationResult,
    Challenge,
    OAuthApp,
    OAuthError,
    ServerSettings,
    StoreKey,
    UserAuth,
    issuer_hash,
)

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.gateway.credentials.oauth_clients import ClientEntry, name_in_file
from mcp_hub_mcp.gateway.credentials.oauth_steps import METADATA_DOCUMENT_HASH, SharedClientSteps
from mcp_hub_mcp.gateway.credentials.oauth_store import SealedOAuthStore
from mcp_hub_mcp.net.outbound import NotAllowedError
from mcp_hub_mcp.urls import OAUTH_CLIENT_PATH, parse_url

# The SDK fills this in, so that each issuer has an address of its own and cannot answer for another.
CALLBACK_PATH = "/connections/oauth/{issuer_hash}/callback"
NOT_ALLOWED = "not_allowed"  # the `reason` of an `OAuthError` for a request that the outbound policy refused

_NOTE_SECONDS = 24 * 3600  # how long a challenge, or a sign-in that was started, is remembered
_MAX_CHALLENGE_CHARS = 8000


def redirect_uri_for(issuer: str, site_url: str) -> str:
    """What to register at an issuer."""
    return site_url + CALLBACK_PATH.format(issuer_hash=issuer_hash(issuer))


def metadata_document(public_url: str | None) -> dict[str, Any] | None:
    """Our client ID metadata document. None unless the site has an HTTPS address, which the client's id must be."""
    if not public_url or parse_url(public_url).scheme != "https":
        return None
    return {
        "client_id": public_url + OAUTH_CLIENT_PATH,
        "client_name": NAME,
        "client_uri": public_url,
        "redirect_uris": [public_url + CALLBACK_PATH.format(issuer_hash=METADATA_DOCUMENT_HASH)],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }


@dataclass(frozen=True, slots=True)
class StartedSignIn:
    """A sign-in that waits for its user to go to the issuer, or to come back."""

    server: str  # a `Server.ref`
    url: str = field(repr=False)  # at the issuer
    link_for: str = ""  # the `for` parameter of the page on which it was started

    @property
    def state(self) -> str:
        return self._parameter("state")

    @property
    def scopes(self) -> list[str]:
        return self._parameter("scope").split()

    def _parameter(self, name: str) -> str:
        return parse_qs(self.url.rpartition("?")[2]).get(name, [""])[-1]


class ServerOAuth:
    """One OAuth application for all users and servers. Tokens are kept by user, URL and listing."""

    def __init__(
        self,
        store: SealedOAuthStore,
        transport: httpx2.AsyncBaseTransport,
        clients: Sequence[ClientEntry],
        public_url: str | None,
    ) -> None:
        self._store = store
        self._transport = _Borrowed(transport)
        self._settings = {str(name): entry.server_settings() for entry in clients for name in entry.servers}
        document = metadata_document(public_url)
        self._app = OAuthApp(
            NAME,
            store=store,
            client_metadata_url=document["client_id"] if document else None,
            server_settings=self._settings_for,
            steps=SharedClientSteps(store),
            http_client_factory=self._new_client,
        )

    def auth(self, owner: str, server: str, url: str) -> UserAuth:
        return self._app.auth(url, user_id=owner, account=server)

    async def start(
        self, auth: UserAuth, address: str, redirect_uri: str, session: str, data: Mapping[str, Any]
    ) -> str:
        """The issuer's URL for the user to open. Only the same browser `session` can finish."""
        noted = await self._store.get(_challenge_key(auth.user_id, auth.account, address))
        params = json.loads(noted) if noted else {}
        further_scopes = params.pop("further_scopes", [])
        request = await auth.start_authorization(
            Challenge(server_url=auth.server_url, params=params) if params else None,
            session_id=session,
            data=data,
            redirect_uri=redirect_uri,
            additional_scopes=further_scopes,
        )
        return request.url

    async def finish(self, owner: str, callback_url: str, session: str) -> AuthorizationResult:
        return await self._app.finish_authorization(callback_url, user_id=owner, session_id=session)

    async def note_challenge(self, owner: str, server: str, address: str, challenge: Challenge) -> None:
        """Keeps what a server's refusal asked for, to start the user's next sign-in from.

        A server that challenges only a tool's call says nowhere else which scopes and which issuer it wants.
        """
        key = _challenge_key(owner, server, address)
        noted = await self._store.get(key)
        params = json.loads(noted) if noted else {}
        if challenge.resource_metadata_url:
            params["resource_metadata"] = challenge.resource_metadata_url
        if challenge.insufficient_scope:
            params["further_scopes"] = sorted({*params.get("further_scopes", ()), *challenge.scopes})
        elif challenge.scopes:
            params["scope"] = " ".join(sorted({*params.get("scope", "").split(), *challenge.scopes}))
        record = json.dumps(params)
        if params and record != noted and len(record) <= _MAX_CHALLENGE_CHARS:
            await self._store.compare_and_set(key, noted, record, _NOTE_SECONDS)

    async def remember(self, owner: str, started: StartedSignIn) -> None:
        key = _started_key(owner, started.state)
        await self._store.compare_and_set(key, None, json.dumps(asdict(started)), _NOTE_SECONDS)

    async def started(self, owner: str, state: str, *, forget: bool = False) -> StartedSignIn | None:
        """The user's own sign-in with this `state`, if it was remembered."""
        key = _started_key(owner, state)
        if (record := await self._store.get(key)) is None:
            return None
        if forget:
            await self._store.compare_and_set(key, record, None, None)
        return StartedSignIn(**json.loads(record))

    async def _settings_for(self, context: AuthContext) -> ServerSettings | None:
        """By listing and not by URL, since anyone can list the address of a server that has a client."""
        return self._settings.get(name_in_file(context.account or ""))

    def _new_client(self) -> httpx2.AsyncClient:
        headers = {"user-agent": f"{NAME}/{__version__}"}
        return httpx2.AsyncClient(transport=self._transport, headers=headers, trust_env=False)


def _challenge_key(owner: str, server: str | None, address: str) -> StoreKey:
    return StoreKey(kind="challenge", context=AuthContext(server_url=address, user_id=owner, account=server))


def _started_key(owner: str, state: str) -> StoreKey:
    return StoreKey(kind="started_sign_in", context=AuthContext(server_url="", user_id=owner), id=state)


class _Borrowed(httpx2.AsyncBaseTransport):
    """The guarded transport, lent to a client that the SDK closes after one request. Closing it does nothing."""

    def __init__(self, transport: httpx2.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._transport.handle_async_request(request)
        except NotAllowedError as error:  # the SDK releases its locks only after errors of its own
            raise OAuthError(str(error), reason=NOT_ALLOWED) from None
