"""What the program does when it is given no command: it serves, over HTTP or stdio."""

import asyncio
import logging
import socket
import sys
from collections.abc import Coroutine
from typing import Any

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.app import Setup, open_app, open_http_app
from mcp_hub_mcp.cli.banner import DEMO_NOTICE, banner, local_url
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime import logs
from mcp_hub_mcp.server import build_server
from mcp_hub_mcp.settings import Settings, check_authentication
from mcp_hub_mcp.settings.mistakes import find_mistakes
from mcp_hub_mcp.transport.stdio import serve_stdio

logger = logging.getLogger(__name__)


def serve(settings: Settings, *, demo: bool, stdio: bool) -> None:
    """Serves until a signal comes or, over stdio, the client leaves."""
    logs.configure(settings.log_level, settings.log_format)
    if not stdio:
        check_authentication(settings)
    for mistake in find_mistakes(settings, listens=not stdio):
        logger.warning("%s", mistake.message)
    if stdio:
        _run(_over_stdio(settings, demo=demo))
        return

    from mcp_hub_mcp.transport.listener import bind, check_certificate

    check_certificate(settings)
    with bind(settings) as listening_socket:  # first, so that a busy port costs no other start-up work
        _run(_over_http(settings, listening_socket, demo=demo))


def _run(main: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


async def _over_stdio(settings: Settings, *, demo: bool) -> None:
    """Answers the client first and opens the catalog next: some clients do not wait for a slow tool list."""
    async with open_app(Setup(settings, demo), defer_catalog=True) as app:
        logger.info("%s %s is serving on stdio. %s", NAME, __version__, DEMO_NOTICE if demo else "")
        await serve_stdio(build_server(app.toolbox), lambda: app.toolbox.running, settings.grace_seconds)


async def _over_http(settings: Settings, listening_socket: socket.socket, *, demo: bool) -> None:
    from mcp_hub_mcp.transport.uvicorn_adapter import HttpServer  # which a client on stdio need not wait for

    port = listening_socket.getsockname()[1]
    # Beyond loopback, only the public URL says by which name users reach us.
    site_url = settings.public_url or ("" if settings.exposed else local_url(settings, port))
    async with open_http_app(Setup(settings, demo, site_url=site_url)) as http:
        server = HttpServer(http, settings)
        _announce(settings, port, demo=demo)
        await server.serve([listening_socket])


def _announce(settings: Settings, port: int, *, demo: bool) -> None:
    url = local_url(settings, port)
    if settings.log_format == "json":
        logger.info("%s %s is listening at %s. %s", NAME, __version__, url, DEMO_NOTICE if demo else "")
    else:
        print(banner(settings, url, demo=demo), flush=True)
    if settings.serve_registry:
        logger.warning("%s", Message("command.open_registry", url=settings.public_url or url))
    if settings.exposed and not settings.authenticates:
        logger.warning("%s", Message("command.open_to_all", address=settings.public_url or settings.host))
