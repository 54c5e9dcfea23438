"""Authentication over HTTP: finding a request's token or session, and challenging a request that has neither.

These are two layers because the rate limit stands between them. It must know who is calling, and must also count
the requests that are about to be refused.
"""

import base64
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser, BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from pydantic import AnyHttpUrl
from starlette.authentication import AuthCredentials
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as AsgiMessage

from mcp_hub_mcp import NAME
from mcp_hub_mcp.auth import CALLBACK_PATH
from mcp_hub_mcp.auth.errors import IssuerUnreachableError
from mcp_hub_mcp.auth.tokens import Authenticator
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.metrics import REFUSALS
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.asgi import is_authenticated
from mcp_hub_mcp.transport.cookies import SESSION_COOKIE
from mcp_hub_mcp.transport.middleware.paths import PROBE_PATHS, is_mcp_path
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.urls import OAUTH_CLIENT_PATH, SERVER_ENDPOINTS_PATH

if TYPE_CHECKING:
    from mcp_hub_mcp.auth.sessions import BrowserSession

SIGN_IN_PATH = "/sign-in"
COMPANY_LOGIN_PATH = "/sign-in/oidc"
SIGN_OUT_PATH = "/sign-out"
OPEN_PAGES = (SIGN_IN_PATH, COMPANY_LOGIN_PATH, CALLBACK_PATH, SIGN_OUT_PATH, OAUTH_CLIENT_PATH)
_METADATA_PATH = "/.well-known/oauth-protected-resource"

# What a client may ask a token for, as paths under the public URL: the whole server, or one endpoint.
_WHOLE_SERVER = ""
_RESOURCES = (_WHOLE_SERVER, "/mcp", "/sse")


class IdentifyCaller:
    """Middleware that sets `scope["user"]` for a good token or session. `RequireToken` refuses the rest.

    Only a revoked person's token is refused here, with 403: after a 401 their client would fetch another.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator
        assert authenticator.admission
        self._admission = authenticator.admission
        self._backend = BearerAuthBackend(authenticator)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if is_mcp_path(scope["path"]):
            # Not by Basic password or cookie: a browser adds those by itself, even to another site's request.
            await self._identify_by_token(scope)
        elif scope["path"] not in PROBE_PATHS:
            _use_password_as_token(MutableHeaders(scope=scope))
            await self._identify_by_token(scope)
            if not is_authenticated(scope):
                self._identify_by_cookie(scope)
        await self._app(scope, receive, send)

    async def _identify_by_token(self, scope: Scope) -> None:
        try:
            identified = await self._backend.authenticate(HTTPConnection(scope))
        except IssuerUnreachableError as error:  # a 401 would make the client throw away a good token
            raise Refusal(503, error.message, {"retry-after": "5"}) from None
        if identified:
            scope["auth"], scope["user"] = identified
            scope["identity"] = scope["user"].access_token.identity
            if not self._admission.admits(scope["identity"]):
                raise Refusal(403, Message("sign_in.revoked"))

    def _identify_by_cookie(self, scope: Scope) -> None:
        settings = self._authenticator.settings
        cookie = SESSION_COOKIE.read(HTTPConnection(scope), settings)
        session = self._authenticator.sessions.read(cookie) if cookie else None
        if session and not self._admission.has_ended(
            session.identity.owner, session.csrf_token, session.began_at
        ):
            scopes = list(settings.oidc_scopes)  # no session starts without them
            scope["session"], scope["identity"] = session, session.identity
            scope["auth"] = AuthCredentials(scopes)
            scope["user"] = AuthenticatedUser(
                AccessToken(token="", client_id=session.identity.owner, scopes=scopes)
            )


class RequireToken:
    """Middleware that lets in only identified callers, but for the routes that help others sign in.

    `welcome` serves the sign-in page, which a browser without a session gets at any path as the body of the 401.
    It is not redirected, so that every program gets the same status and challenge whatever it accepts.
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
        guarded_app = self._guarded_apps[_resource_at(path)]
        if path in PROBE_PATHS or path in OPEN_PAGES:
            await self._app(scope, receive, send)
        elif path.startswith(_METADATA_PATH):
            await self._metadata(path.removeprefix(_METADATA_PATH))(scope, receive, send)
        elif is_authenticated(scope):
            await guarded_app(scope, receive, send)  # which checks the scopes
        else:
            REFUSALS.labels(401).inc()
            if self._welcome and (path == "/" or asks_for_a_page(scope)):
                challenge = await _challenge_of(guarded_app, scope, receive)
                asked = {"asked_path": path, "asked_method": scope["method"]}
                page = {**scope, **asked, "method": "GET", "path": SIGN_IN_PATH}
                await self._welcome(page, receive, _as_refusal(send, challenge))
            else:
                await guarded_app(scope, receive, send)  # which sends the challenge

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
        if resource and not is_mcp_path(resource):
            resource = resource.removeprefix(settings.prefix)  # RFC 9728's own address has the prefix here
        if resource.startswith(SERVER_ENDPOINTS_PATH):
            resource = _resource_at(resource)
        if not settings.oidc_issuer or resource not in _RESOURCES:
            raise Refusal(404, Message("transport.no_oauth"))
        metadata: dict[str, Any] = {
            "resource": f"{settings.public_url}{resource}",
            "resource_name": NAME,
            "authorization_servers": [settings.oidc_issuer],
            "bearer_methods_supported": ["header"],
        }
        if settings.oidc_scopes:
            metadata["scopes_supported"] = settings.oidc_scopes
        return JSONResponse(metadata)


def session_of(scope: Scope) -> "BrowserSession | None":
    """The browser's session. None without authentication, and for a caller who sent a token."""
    return scope.get("session")


def asks_for_a_page(scope: Scope) -> bool:
    """Whether the request is a browser's for a page. At an MCP path only a plain GET can be."""
    accepted = Headers(scope=scope).get("accept", "")
    if is_mcp_path(scope["path"]) and (scope["method"] != "GET" or "text/event-stream" in accepted):
        return False
    return "text/html" in accepted


async def _challenge_of(guarded_app: ASGIApp, scope: Scope, receive: Receive) -> str:
    """The WWW-Authenticate header with which the SDK refuses a request that has no good token."""
    sent: list[AsgiMessage] = []

    async def keep(message: AsgiMessage) -> None:
        sent.append(message)

    await guarded_app(scope, receive, keep)
    return Headers(raw=sent[0]["headers"])["www-authenticate"]


def _as_refusal(send: Send, challenge: str) -> Send:
    """A `send` that makes a page the body of a 401. A redirect stays one."""

    async def send_refusal(message: AsgiMessage) -> None:
        if message["type"] == "http.response.start" and message["status"] != 303:
            message["status"] = 401
            MutableHeaders(scope=message)["www-authenticate"] = challenge
        await send(message)

    return send_refusal


def _resource_at(path: str) -> str:
    if path == "/messages":
        return "/sse"
    if path.startswith(SERVER_ENDPOINTS_PATH):  # so that one sign-in serves them all
        return "/mcp"
    return path if path in _RESOURCES else _WHOLE_SERVER


def _use_password_as_token(headers: MutableHeaders) -> None:
    """Rewrites Basic credentials as a bearer token. The user name is ignored, whatever its encoding."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            _user, _, password = base64.b64decode(credentials).partition(b":")
            headers["authorization"] = f"Bearer {password.decode('ascii')}"
