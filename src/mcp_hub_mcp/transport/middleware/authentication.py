"""Authentication over HTTP: finding the token in a request, and challenging a request that has none.

These are two layers because the rate limit stands between them. It must know who is calling, and must also count
the requests that are about to be refused.
"""

import base64
from contextlib import suppress
from typing import Any

from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_hub_mcp import NAME
from mcp_hub_mcp.auth.tokens import Authenticator, IssuerUnreachableError
from mcp_hub_mcp.runtime.metrics import REFUSALS
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.asgi import is_authenticated
from mcp_hub_mcp.transport.middleware.paths import MCP_PATHS, PROBE_PATHS
from mcp_hub_mcp.transport.refusal import Refusal

SIGN_IN_PATH = "/sign-in"
_METADATA_PATH = "/.well-known/oauth-protected-resource"

# What a client may ask a token for, as paths under the public URL: the whole server, or one endpoint.
_WHOLE_SERVER = ""
_RESOURCES = (_WHOLE_SERVER, "/mcp", "/sse")


class IdentifyCaller:
    """Middleware that sets `scope["user"]` if the request has a good token. `RequireToken` refuses the others."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._backend = BearerAuthBackend(authenticator)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBE_PATHS:
            # Not for MCP calls: a browser sends a saved password by itself, whichever page makes the request.
            if scope["path"] not in MCP_PATHS:
                _use_password_as_token(MutableHeaders(scope=scope))
            try:
                identified = await self._backend.authenticate(HTTPConnection(scope))
            except IssuerUnreachableError as error:  # a 401 would make the client throw away a good token
                raise Refusal(503, str(error), {"retry-after": "5"}) from None
            if identified:
                scope["auth"], scope["user"] = identified
        await self._app(scope, receive, send)


class RequireToken:
    """Middleware that lets in only identified callers, and itself serves the routes that help others sign in.

    `welcome` is what a browser without credentials gets at `/`, as the body of the 401.
    """

    def __init__(self, app: ASGIApp, settings: Settings, welcome: ASGIApp | None) -> None:
        self._app = app
        self._settings = settings
        self._welcome = welcome
        scopes = list(settings.oidc_scopes)
        self._guarded_apps = {
            resource: RequireAuthMiddleware(
                app, scopes, self._metadata_url(resource), scopes_supported=scopes or None
            )
            for resource in _RESOURCES
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path in PROBE_PATHS:
            await self._app(scope, receive, send)
        elif path.startswith(_METADATA_PATH):
            await self._metadata(path.removeprefix(_METADATA_PATH))(scope, receive, send)
        elif path == SIGN_IN_PATH:
            await self._sign_in(scope)(scope, receive, send)
        elif is_authenticated(scope):
            await self._guarded_apps[_resource_at(path)](scope, receive, send)  # which checks the scopes
        else:
            REFUSALS.labels(401).inc()
            if path == "/" and self._welcome:
                await self._welcome(scope, receive, self._as_challenge(send))
            else:
                await self._guarded_apps[_resource_at(path)](
                    scope, receive, send
                )  # which sends the challenge

    def _sign_in(self, scope: Scope) -> Response:
        """Has a browser ask for a password, and sends it to the front page once it has a good one."""
        if not is_authenticated(scope):
            challenge = {"www-authenticate": f'Basic realm="{NAME}", charset="UTF-8"'}
            raise Refusal(401, "Give any user name, and your token as the password.", challenge)
        return RedirectResponse(f"{self._settings.prefix}/", 303)

    def _metadata_url(self, resource: str) -> AnyHttpUrl | None:
        if not self._settings.oidc_issuer:
            return None
        # Under the public prefix, since a proxy may not send us the host's root, where RFC 9728 puts it.
        return AnyHttpUrl(f"{self._settings.public_url}{_METADATA_PATH}{resource}")

    def _metadata(self, resource: str) -> Response:
        """The RFC 9728 document that tells a client which issuer to ask for a token.

        The SDK's `create_protected_resource_routes` would normalize the issuer's URL, dropping a `:443` for one,
        though a client must find it spelled exactly as the issuer spells it.
        """
        settings = self._settings
        if resource not in _RESOURCES:
            resource = resource.removeprefix(settings.prefix)  # RFC 9728's own address has the prefix here
        if not settings.oidc_issuer or resource not in _RESOURCES:
            raise Refusal(
                404, "No OAuth here. Send `Authorization: Bearer TOKEN` with a token from the operator."
            )
        metadata: dict[str, Any] = {
            "resource": f"{settings.public_url}{resource}",
            "resource_name": NAME,
            "authorization_servers": [settings.oidc_issuer],
            "bearer_methods_supported": ["header"],
        }
        if settings.oidc_scopes:
            metadata["scopes_supported"] = settings.oidc_scopes
        return JSONResponse(metadata)

    def _as_challenge(self, send: Send) -> Send:
        """A `send` that makes a page the body of a 401."""
        url = self._metadata_url(_WHOLE_SERVER)
        challenge = f'Bearer resource_metadata="{url}"' if url else 'Bearer realm="mcp"'

        async def send_challenge(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["status"] = 401
                MutableHeaders(scope=message)["www-authenticate"] = challenge
            await send(message)

        return send_challenge


def _resource_at(path: str) -> str:
    if path == "/messages":
        return "/sse"
    return path if path in _RESOURCES else _WHOLE_SERVER


def _use_password_as_token(headers: MutableHeaders) -> None:
    """Rewrites Basic credentials as a bearer token, since a password is all that a browser can be asked for."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            _user, _, password = base64.b64decode(credentials).decode("ascii").partition(":")
            headers["authorization"] = f"Bearer {password}"
