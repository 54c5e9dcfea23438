"""The ASGI app: its routes, and the middleware that a request passes on the way in."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from mcp.server import Server
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.auth.tokens import Authenticator
from mcp_hub_mcp.errors import missing_extra
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.middleware.authentication import IdentifyCaller, RequireToken
from mcp_hub_mcp.transport.middleware.host_check import HostCheck
from mcp_hub_mcp.transport.middleware.paths import NormalizePath
from mcp_hub_mcp.transport.middleware.rate_limit import RateLimit
from mcp_hub_mcp.transport.middleware.request_id import AssignRequestId
from mcp_hub_mcp.transport.monitoring import monitoring_routes
from mcp_hub_mcp.transport.refusal import Refusal, SendRefusals
from mcp_hub_mcp.transport.splicing import Splicing
from mcp_hub_mcp.transport.sse.endpoints import SseEndpoints
from mcp_hub_mcp.transport.streamable import StreamableEndpoint
from mcp_hub_mcp.urls import SERVER_ENDPOINTS_PATH

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.registry_routes import RegistryBackend
    from mcp_hub_mcp.transport.sse.relay import Replicas


@dataclass(frozen=True)
class Pages:
    """What browsers get. `welcome` is for one without credentials, and must show no catalog data."""

    routes: Sequence[BaseRoute] = ()
    welcome: ASGIApp | None = None
    first_routes: Sequence[BaseRoute] = ()  # tried before the MCP endpoints


@dataclass(frozen=True)
class HttpApp:
    """The app, and the controls that a server needs to stop it in good order, or to put a user out."""

    asgi: ASGIApp
    draining: asyncio.Event  # once it is set, `/ready` says 503
    close_streams: Callable[[], Awaitable[None]]  # has each SSE stream end as soon as it owes no reply
    end_streams_of: Callable[[Collection[str]], None]  # these owners, at once


@asynccontextmanager
async def open_http(
    server: Server[Any],
    settings: Settings,
    readiness: Callable[[], dict[str, Any]],
    pages: Pages,
    *,
    authenticator: Authenticator,
    identify_client: Callable[[str], str | None],
    registry: "RegistryBackend | None" = None,
    endpoint_server: Server[Any] | None = None,
) -> AsyncIterator[HttpApp]:
    """The app that serves `server` and `pages`, and `endpoint_server` at each listed server's own URL."""
    async with AsyncExitStack() as stack:
        replicas = await _connect_replicas(settings, stack)
        sse = SseEndpoints(server, unquote(settings.prefix), settings.max_streams, replicas)
        streamable = StreamableEndpoint(server, identify_client)
        await stack.enter_async_context(streamable.running())
        server_endpoint: ASGIApp = _AsgiEndpoint(_refuse_without_gateway)
        if endpoint_server:
            listed = StreamableEndpoint(endpoint_server, identify_client)
            await stack.enter_async_context(listed.running())
            server_endpoint = Splicing(listed)
        draining = asyncio.Event()
        routes = [
            *pages.first_routes,
            Route("/mcp", streamable),
            Route(SERVER_ENDPOINTS_PATH + "{server:path}", server_endpoint),
            Route("/messages", _AsgiEndpoint(sse.post_message), methods=["POST"]),
            Route("/sse", _AsgiEndpoint(sse.open_stream), methods=["GET"]),
            *monitoring_routes(readiness, draining, replicas),
            *pages.routes,
        ]

        # Each layer wraps the ones before it, so a request meets them from the last to the first.
        app: ASGIApp = Starlette(routes=routes, exception_handlers={Refusal: _refusal_response})
        if settings.authenticates:
            app = RequireToken(app, settings, pages.welcome)
        if settings.rate_limit:
            app = RateLimit(app, settings.rate_limit, replicas)
        if settings.authenticates:
            app = IdentifyCaller(app, authenticator)
        app = SendRefusals(app)  # inside CORS, or a web page could not read them
        if settings.allowed_origins:
            app = CORSMiddleware(
                app,
                allow_origin_regex=".*",  # an origin that gets this far has passed `HostCheck`
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
                expose_headers=["www-authenticate", "retry-after", "mcp-session-id"],
            )
        app = HostCheck(app, settings)
        if registry:  # its routes are open, so their requests meet none of the layers above
            from mcp_hub_mcp.transport.registry_routes import ServeRegistry

            app = ServeRegistry(app, registry, settings, replicas)
        if settings.log_format == "json":
            app = AssignRequestId(app)
        app = NormalizePath(app, unquote(settings.prefix))
        yield HttpApp(app, draining, sse.close, sse.end_streams_of)


async def _connect_replicas(settings: Settings, stack: AsyncExitStack) -> "Replicas | None":
    if settings.redis_url is None:
        return None
    with missing_extra("redis", "MCP_HUB_REDIS_URL"):
        from mcp_hub_mcp.transport.sse.relay import Replicas
    replicas = Replicas(settings.redis_url.get_secret_value(), Network.of(settings))
    return await stack.enter_async_context(replicas)


@dataclass(frozen=True)
class _AsgiEndpoint:
    """Marks a method as an ASGI app. Starlette would take a bare one for a handler of `Request` objects."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


async def _refuse_without_gateway(scope: Scope, receive: Receive, send: Send) -> None:
    raise Refusal(404, Message("endpoint.gateway_is_off"))


async def _refusal_response(request: Request, refusal: Exception) -> Response:
    """Answers an endpoint's refusal, which Starlette would turn into a 500 before `SendRefusals` saw it."""
    assert isinstance(refusal, Refusal)
    return refusal.response(request.scope)
