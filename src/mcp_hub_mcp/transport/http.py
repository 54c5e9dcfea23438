"""The Starlette app: its routes, and the layers that a request passes on the way in."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from mcp.server import Server
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import missing_extra
from mcp_hub_mcp.runtime.network import Network
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.middleware.authentication import Identify, Require, Tokens
from mcp_hub_mcp.transport.middleware.host_check import Gate
from mcp_hub_mcp.transport.middleware.rate_limit import RateLimit
from mcp_hub_mcp.transport.refusal import Refusal, sending_refusals
from mcp_hub_mcp.transport.sse.endpoints import SseEndpoints
from mcp_hub_mcp.transport.streamable import StreamableEndpoint

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas


@dataclass(frozen=True)
class Pages:
    """What browsers get. `welcome` is for one without credentials, and must show no catalog data."""

    routes: Sequence[BaseRoute] = ()
    welcome: ASGIApp | None = None


@dataclass(frozen=True)
class Http:
    app: ASGIApp
    sse: SseEndpoints
    draining: asyncio.Event


@dataclass(frozen=True)
class _Raw:
    """Starlette would take a bound method for a request handler."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


@asynccontextmanager
async def open_http(
    server: Server[Any], settings: Settings, readiness: Callable[[], dict[str, Any]], pages: Pages
) -> AsyncIterator[Http]:
    async with AsyncExitStack() as stack:
        replicas = await _replicas(settings, stack)
        sse = SseEndpoints(server, unquote(settings.prefix), settings.max_streams, replicas)
        streamable, draining = StreamableEndpoint(server), asyncio.Event()
        await stack.enter_async_context(streamable.running())

        async def ready(request: Request) -> Response:
            report = readiness() | ({"redis": replicas.state} if replicas else {})
            if draining.is_set():
                report |= {"ready": False, "draining": True}
            return JSONResponse(report, 200 if report["ready"] else 503)

        routes = [
            Route("/mcp", streamable),
            Route("/messages", _Raw(sse.message), methods=["POST"]),
            Route("/sse", _Raw(sse.stream), methods=["GET"]),
            Route("/health", _health),
            Route("/ready", ready),
            Route("/metrics", _metrics),
            *pages.routes,
        ]

        # From the inside out.
        app: ASGIApp = Starlette(routes=routes, exception_handlers={Refusal: _refuse})
        if settings.authenticates:
            app = Require(app, settings, pages.welcome)
        if settings.rate_limit:
            app = RateLimit(app, settings.rate_limit, replicas)
        if settings.authenticates:
            app = Identify(app, await _tokens(settings, stack))
        if settings.allowed_origins:
            # Any origin that gets this far has passed the gate.
            exposed = ["www-authenticate", "retry-after", "mcp-session-id"]
            app = CORSMiddleware(
                sending_refusals(app),  # inside, or a page could not read them
                allow_origin_regex=".*",
                allow_methods=["GET", "POST"],
                allow_headers=["*"],
                expose_headers=exposed,
            )
        yield Http(Gate(app, settings), sse, draining)


async def _replicas(settings: Settings, stack: AsyncExitStack) -> "Replicas | None":
    if settings.redis_url is None:
        return None
    with missing_extra("redis", "MCP_HUB_REDIS_URL"):
        from mcp_hub_mcp.transport.sse.relay import Replicas
    return await stack.enter_async_context(
        Replicas(settings.redis_url.get_secret_value(), Network.of(settings))
    )


async def _tokens(settings: Settings, stack: AsyncExitStack) -> Tokens:
    if settings.oidc_issuer is None:
        return Tokens(settings, None)
    from mcp_hub_mcp.auth.oidc import OidcVerifier

    return Tokens(settings, await stack.enter_async_context(OidcVerifier(settings.oidc_issuer, settings)))


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "healthy", "service": NAME})


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})


async def _refuse(request: Request, refusal: Any) -> Any:
    return refusal.response()
