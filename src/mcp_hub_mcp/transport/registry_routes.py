"""The routes of the MCP Registry API, under /v0.1. Editors send no credentials, so these alone are open.

They are an app of their own, with its own middleware. A request that enters it can reach nothing else.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from starlette.datastructures import QueryParams
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.metrics import REFUSALS
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.middleware.host_check import HostCheck
from mcp_hub_mcp.transport.middleware.rate_limit import RateLimit
from mcp_hub_mcp.transport.refusal import Refusal

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas

# The window of desktop VS Code and of its forks, and VS Code in a browser. Other editors send no Origin.
_EDITOR_ORIGINS = (
    "vscode-file://vscode-app",
    "https://vscode.dev",
    "https://insiders.vscode.dev",
    "https://github.dev",
)
_ROOT = "/v0.1/"
# The slash in a name is sent as %2F, and has been decoded by the time that a path gets here.
_VERSIONS = re.compile(r"servers/(?P<name>[^/]+/[^/]+)/versions(?:/(?P<version>[^/]+))?")
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-cache"}


class RegistryBackend(Protocol):
    """What answers the requests: each method with a JSON body, or with None for "not found"."""

    async def servers(self, parameters: Mapping[str, str]) -> bytes: ...

    async def versions(self, name: str, parameters: Mapping[str, str]) -> bytes | None: ...

    async def version(self, name: str, version: str, parameters: Mapping[str, str]) -> bytes | None: ...

    async def kiro_document(self) -> bytes: ...


class ServeRegistry:
    """Middleware that hands the registry its requests, and all others to `app`."""

    def __init__(
        self, app: ASGIApp, registry: RegistryBackend, settings: Settings, replicas: "Replicas | None"
    ) -> None:
        self._app = app
        routes: ASGIApp = _Routes(registry)
        if settings.rate_limit:
            routes = RateLimit(routes, settings.rate_limit, replicas)
        routes = CORSMiddleware(
            _SendErrors(routes),  # inside CORS, or an editor could not read them
            allow_origin_regex=".*",  # an origin that gets this far has passed `HostCheck`
            allow_methods=["GET", "OPTIONS"],
            allow_headers=["*"],
            allow_private_network=True,  # for an editor in a browser, since a catalog is on the intranet
            expose_headers=["retry-after"],
        )
        self._routes = HostCheck(routes, settings, _EDITOR_ORIGINS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._routes if scope["path"].startswith(_ROOT) else self._app
        await respond(scope, receive, send)


class _Routes:
    def __init__(self, registry: RegistryBackend) -> None:
        self._registry = registry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "OPTIONS":  # not a browser's preflight, which the CORS layer has answered
            response = Response(status_code=204, headers={"allow": "GET, HEAD, OPTIONS"})
        elif scope["method"] in ("GET", "HEAD"):
            body = await self._body(scope["path"].removeprefix(_ROOT), QueryParams(scope["query_string"]))
            response = Response(body, headers=_HEADERS, media_type="application/json")
        else:
            raise Refusal(405, Message("transport.registry_read_only"), {"allow": "GET, HEAD, OPTIONS"})
        await response(scope, receive, send)

    async def _body(self, path: str, parameters: Mapping[str, str]) -> bytes:
        if path == "servers":
            return await self._registry.servers(parameters)
        if path == "kiro.json":
            return await self._registry.kiro_document()
        route = _VERSIONS.fullmatch(path)
        if route is None:
            raise Refusal(404, Message("transport.unknown_registry_route"))
        if route["version"]:
            body = await self._registry.version(route["name"], route["version"], parameters)
        else:
            body = await self._registry.versions(route["name"], parameters)
        if body is None:
            raise Refusal(404, Message("transport.not_in_registry"))
        return body


class _SendErrors:
    """Middleware that answers with any expected error, in the API's own form."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
            return
        except Refusal as error:
            refusal = error
        except CallerError as error:
            refusal = Refusal(400, error.message)
        except ExpectedError as error:  # never a 404, which tells an editor that the server was withdrawn
            refusal = Refusal(503, error.message, {"retry-after": "5"})
        REFUSALS.labels(refusal.status).inc()
        await JSONResponse({"error": str(refusal)}, refusal.status, refusal.headers)(scope, receive, send)
