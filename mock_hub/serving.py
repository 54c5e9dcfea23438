"""Serving an ASGI app from a background thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.auto import AutoHTTPProtocol

TRANSPORT = "mock_hub.transport"


class _Protocol(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
    """Hands the connection to the app, because ASGI has no way to hang up."""

    app_state: dict[str, Any]

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self.app_state = {**self.app_state, TRANSPORT: transport}


class _Server(uvicorn.Server):
    """uvicorn's server, which says when it is ready and does not wait for requests when it stops."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready: Future[None] = Future()

    def serve_on(self, listener: socket.socket) -> None:
        try:
            self.run([listener])
        finally:
            if not self.ready.done():
                self.ready.set_exception(RuntimeError("The app failed to start."))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self.ready.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        for task in self.server_state.tasks:
            task.cancel()
        await super().shutdown(sockets)


def transport_of(scope: Scope) -> asyncio.Transport | None:
    """The connection of a request, if `running` serves it."""
    transport: asyncio.Transport | None = scope.get("state", {}).get(TRANSPORT)
    return transport


@contextmanager
def running(app: ASGIApp, *, host: str = "127.0.0.1", port: int = 0, **uvicorn_options: Any) -> Iterator[str]:
    """Serves `app` and yields its origin. Leaving the block cuts off requests in flight."""
    defaults: dict[str, Any] = {
        "log_config": None,
        "http": _Protocol,
        "ws": "none",
        "timeout_keep_alive": 180,  # as the Hub
        "timeout_graceful_shutdown": 1,
    }
    config = uvicorn.Config(app, **defaults | uvicorn_options)
    config.load()  # here, so that a bad certificate raises in the caller's thread
    server = _Server(config)
    family, name = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    with socket.create_server((host, port), family=family) as listener:
        # asyncio leaves Nagle's algorithm on for such a socket, which costs 40 ms a request.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        origin = f"{'https' if config.is_ssl else 'http'}://{name}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.serve_on, args=[listener], name="mock-hub", daemon=True)
        with _quiet_logs(thread, server):
            thread.start()
            try:
                server.ready.result()
                yield origin
            finally:
                server.should_exit = True
                thread.join()


@contextmanager
def _quiet_logs(thread: threading.Thread, server: uvicorn.Server) -> Iterator[None]:
    """Drops this server's routine log lines only: the process may run another uvicorn, with the same loggers."""

    def keep(record: logging.LogRecord) -> bool:
        return record.thread != thread.ident or (record.levelno >= logging.ERROR and not server.should_exit)

    loggers = [logging.getLogger("uvicorn.error"), logging.getLogger("uvicorn.access")]
    for logger in loggers:
        logger.addFilter(keep)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(keep)
