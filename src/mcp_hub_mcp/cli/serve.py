"""Serving, over HTTP or stdio."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Coroutine
from typing import Any

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.app import open_app
from mcp_hub_mcp.cli.banner import _SAMPLE, _banner, _local_url
from mcp_hub_mcp.runtime import logs
from mcp_hub_mcp.server import build_server
from mcp_hub_mcp.settings import Settings, check_authentication
from mcp_hub_mcp.settings.mistakes import find_mistakes
from mcp_hub_mcp.transport.http import open_http
from mcp_hub_mcp.transport.listener import Listener, bind, check_certificate
from mcp_hub_mcp.transport.stdio import serve_stdio
from mcp_hub_mcp.web import Site

logger = logging.getLogger(__name__)


def serve(settings: Settings, *, demo: bool, stdio: bool) -> None:
    logs.configure(settings.log_level, settings.log_format)
    if not stdio:
        check_authentication(settings)
    for mistake in find_mistakes(settings, listens=not stdio):
        logger.warning("%s", mistake.message)
    if stdio:
        _run(_over_stdio(settings, demo))
    else:
        check_certificate(settings)
        with bind(settings) as listener:  # first, so that a busy port costs no other start-up work
            _run(_over_http(settings, demo, listener))


def _run(main: Coroutine[Any, Any, None]) -> None:
    # Imports leave many objects that live for ever, and a call leaves hardly any cycles to collect.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


async def _over_stdio(settings: Settings, demo: bool) -> None:
    async with open_app(settings, demo=demo) as app:
        logger.info("%s %s is serving on stdio. %s", NAME, __version__, _SAMPLE if demo else "")
        await serve_stdio(build_server(app.toolbox), lambda: app.toolbox.running, settings.grace_seconds)


async def _over_http(settings: Settings, demo: bool, listener: socket.socket) -> None:
    async with (
        open_app(settings, demo=demo, shared=settings.exposed) as app,
        open_http(
            build_server(app.toolbox),
            settings,
            app.readiness,
            Site(app.toolbox, settings, app.readiness, demo=demo).pages,
        ) as http,
    ):
        server = Listener(http, settings)
        local = _local_url(settings, listener.getsockname()[1])
        if settings.log_format == "json":
            logger.info("%s %s is listening at %s. %s", NAME, __version__, local, _SAMPLE if demo else "")
        else:
            print(_banner(settings, local, demo), flush=True)
        if settings.exposed and not settings.authenticates:
            logger.warning(
                "Listening on %s with no authentication: anyone who can reach it can call every tool. "
                "Set MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER.",
                settings.public_url or settings.host,
            )
        await server.serve([listener])
