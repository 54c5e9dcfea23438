"""Who is calling, and whether they may: named tokens, and OIDC access tokens."""

import base64
import hashlib
from contextlib import suppress

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken, TokenVerifier
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_hub_mcp import NAME
from mcp_hub_mcp.runtime.metrics import REFUSALS
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.middleware.host_check import MCP_PATHS, PROBES
from mcp_hub_mcp.transport.refusal import Refusal

METADATA = "/.well-known/oauth-protected-resource"
SIGN_IN = "/sign-in"

_RESOURCES = ("", "/mcp", "/sse")


def owner_of(scope: Scope) -> str:
    return str(scope["user"].username) if "user" in scope else "local"


class Tokens:
    """A token's owner goes in `client_id`, which is what the SDK binds an SSE session to."""

    def __init__(self, settings: Settings, oidc: TokenVerifier | None) -> None:
        self._oidc = oidc
        # Looked up by hash, so that the time a lookup takes says nothing about a token.
        self._named = {
            _digest(token.get_secret_value()): AccessToken(
                token="", client_id=f"token:{name}", scopes=list(settings.oidc_scopes)
            )
            for name, token in settings.tokens
        }

    async def verify_token(self, token: str) -> AccessToken | None:
        named = self._named.get(_digest(token.strip()))
        return await self._oidc.verify_token(token.strip()) if self._oidc and not named else named


class Identify:
    """Sets `scope["user"]` when the request has good credentials. Refusing it is left to `Require`."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._backend = app, BearerAuthBackend(tokens)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBES:
            if scope["path"] not in MCP_PATHS:
                _basic_as_bearer(MutableHeaders(scope=scope))
            if known := await self._backend.authenticate(HTTPConnection(scope)):
                scope["auth"], scope["user"] = known
        await self._app(scope, receive, send)


class Require:
    """`welcome` is what a browser without credentials gets at `/`, as the body of the 401."""

    def __init__(self, app: ASGIApp, settings: Settings, welcome: ASGIApp | None) -> None:
        self._app, self._settings, self._welcome = app, settings, welcome
        scopes = list(settings.oidc_scopes)
        # The challenge names an address under the public prefix: a proxy may not send us the host's root.
        self._metadata = {
            resource: AnyHttpUrl(f"{settings.public_url}{METADATA}{resource}")
            if settings.oidc_issuer
            else None
            for resource in _RESOURCES
        }
        self._guards = {
            resource: RequireAuthMiddleware(app, scopes, url, scopes_supported=scopes or None)
            for resource, url in self._metadata.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, known = scope["path"], "user" in scope
        if path in PROBES:
            await self._app(scope, receive, send)
        elif path.startswith(METADATA):
            await self._describe(path.removeprefix(METADATA))(scope, receive, send)
        elif path == SIGN_IN:
            if not known:
                challenge = {"www-authenticate": f'Basic realm="{NAME}", charset="UTF-8"'}
                raise Refusal(401, "Give any user name, and your token as the password.", challenge)
            await RedirectResponse(f"{self._settings.prefix}/", 303)(scope, receive, send)
        else:
            if not known:
                REFUSALS.labels(401).inc()
            if path == "/" and self._welcome and not known:
                await self._welcome(scope, receive, self._as_challenge(send))
            else:
                resource = "/sse" if path == "/messages" else path
                await self._guards.get(resource, self._guards[""])(scope, receive, send)

    def _describe(self, suffix: str) -> JSONResponse:
        settings = self._settings
        resource = suffix if suffix in _RESOURCES else suffix.removeprefix(settings.prefix)
        if not settings.oidc_issuer or resource not in _RESOURCES:
            raise Refusal(
                404, "No OAuth here. Send `Authorization: Bearer TOKEN` with a token from the operator."
            )
        metadata = {
            "resource": f"{settings.public_url}{resource}",
            "resource_name": NAME,
            "authorization_servers": [settings.oidc_issuer],
            "bearer_methods_supported": ["header"],
        }
        return JSONResponse(
            metadata | ({"scopes_supported": settings.oidc_scopes} if settings.oidc_scopes else {})
        )

    def _as_challenge(self, send: Send) -> Send:
        url = self._metadata[""]

        async def challenging(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["status"] = 401
                challenge = f'Bearer resource_metadata="{url}"' if url else 'Bearer realm="mcp"'
                MutableHeaders(scope=message)["www-authenticate"] = challenge
            await send(message)

        return challenging


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _basic_as_bearer(headers: MutableHeaders) -> None:
    """A browser cannot be told to send a bearer token, but it can send one as a password."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            headers["authorization"] = (
                "Bearer " + base64.b64decode(credentials).decode("ascii").partition(":")[2]
            )
