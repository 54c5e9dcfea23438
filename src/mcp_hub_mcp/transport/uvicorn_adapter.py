"""All that depends on uvicorn: the server with its shutdown, and limits on slow clients.

Both classes override uvicorn's internals, so its minor version is pinned. When raising it, read this file against
the new source; test_shutdown.py and test_limits.py in tests/transport cover the two.
"""

import asyncio
import ipaddress
import logging
import re
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.http import HttpApp
from mcp_hub_mcp.transport.listener import BACKLOG, UNREAD_SECONDS

logger = logging.getLogger(__name__)

_KEEP_ALIVE_SECONDS = 75  # longer than a proxy keeps an idle connection, so that the proxy closes it first
_FLUSH_SECONDS = 1  # at a shutdown, for the last replies to leave
_POLL_SECONDS = 0.05

# A request's head is its first line and its headers.
_MAX_HEAD_BYTES = 64 * 2**10
_HEAD_SECONDS = 20
_H2C_UPGRADE = re.compile(rb"\r\nupgrade: *h2c *(?=\r\n)", re.IGNORECASE)


class HttpServer(uvicorn.Server):
    """Serves the app until a signal comes, and then stops without losing a call.

    1. After SIGTERM it serves on for MCP_HUB_DRAIN_SECONDS (uvicorn's "lame duck"), while `/ready` says 503 and
       each reply closes its connection. A proxy thus drops its pooled connections in good order.
    2. It stops listening, and gives requests in flight MCP_HUB_GRACE_SECONDS. Each SSE stream ends once it owes
       no reply.
    3. It cuts what is left. A SIGINT during the first two steps skips to this one.
    """

    def __init__(self, http: HttpApp, settings: Settings) -> None:
        config = uvicorn.Config(
            http.asgi,
            http=_LimitedConnection,
            lifespan="off",
            ws="none",
            workers=1,
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            # uvicorn declares whole seconds, but works with fractions too.
            timeout_lame_duck=cast("int", settings.drain_seconds),
            timeout_graceful_shutdown=cast("int", settings.grace_seconds),
            forwarded_allow_ips=list(_with_ipv6_forms(settings.trusted_proxies)),
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
        )
        super().__init__(config)
        self._http = http

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Starts the shutdown. Unlike uvicorn's, it does not raise the signal again later, so we exit with 0."""
        if self.should_exit:
            if sig == signal.SIGINT:
                self.force_exit = True
        elif sig != signal.SIGTERM:
            self.config.timeout_lame_duck = 0  # a person at a terminal has no proxy to wait for
        self._http.draining.set()
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logger.info("Stopping: finishing calls in flight.")
        await super().shutdown(sockets)

        # Only briefly: closing a TLS connection waits for the client's close_notify, which an idle one never sends.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                await self._wait_while(lambda: self.server_state.connections)
        self._abort_connections()
        if unfinished := list(self.server_state.tasks):
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished, timeout=_FLUSH_SECONDS)

    async def _wait_tasks_to_complete(self) -> None:
        """Step 2, which uvicorn cancels when the grace period ends.

        Its own version waits for every connection to close, which an SSE stream never does unless told to.
        """
        requests = self.server_state.tasks
        try:
            await self._http.close_streams()
            await self._wait_while(lambda: requests)
        finally:
            # For each request that it cancels, uvicorn would log a traceback and send a 500.
            logging.getLogger("uvicorn.error").disabled = True
            if requests:
                logger.warning("Stopping with %d requests unfinished.", len(requests))
                self._abort_connections()

    async def _wait_while(self, is_busy: Callable[[], object]) -> None:
        while is_busy() and not self.force_exit:  # noqa: ASYNC110 (uvicorn's sets have no event to wait on)
            await asyncio.sleep(_POLL_SECONDS)

    def _abort_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class _LimitedConnection(HttpToolsProtocol):
    """One HTTP connection, with the limits that uvicorn lacks. They matter where no proxy stands in front.

    A request's head is limited in size and in time, and a client that stops reading its reply is dropped.
    """

    _head_bytes: int | None = 0  # how much of the head has arrived; None while the body is arriving
    _head_timer: asyncio.TimerHandle | None = None
    _unread_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(_HEAD_SECONDS, transport.abort)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        self._stop_unread_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            # The parser gets no more than fits the limit. If the head ends within that, it resets the count.
            room = _MAX_HEAD_BYTES - self._head_bytes
            within_limit, data = data[:room], data[room:]
            self._head_bytes += len(within_limit)
            super().data_received(_without_h2c_upgrade(within_limit))
            if self._head_bytes == _MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(str(Message("transport.headers_too_large", kib=_MAX_HEAD_BYTES >> 10)))
        if data and not self.transport.is_closing():
            super().data_received(data)

        # What has arrived stopped uvicorn's idle timer, which starts again only when a reply ends.
        between_requests = self.cycle is None or self.cycle.response_complete
        if between_requests and not self._head_timer:
            is_idle = self._head_bytes == 0  # that was the end of a body which we had refused unread
            seconds = self.timeout_keep_alive if is_idle else _HEAD_SECONDS
            self._head_timer = self.loop.call_later(seconds, self.transport.abort)

    def on_headers_complete(self) -> None:
        self._stop_head_timer()
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._stop_head_timer()
        self._head_bytes = 0
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        if not self._unread_timer:
            self._unread_timer = self.loop.call_later(UNREAD_SECONDS, self._drop_unread)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_unread_timer()

    def shutdown(self) -> None:
        if self.cycle is None:  # just accepted, perhaps: its first request gets a moment to arrive
            self.loop.call_later(_POLL_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def _stop_head_timer(self) -> None:
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None

    def _stop_unread_timer(self) -> None:
        if self._unread_timer:
            self._unread_timer.cancel()
            self._unread_timer = None

    def _drop_unread(self) -> None:
        logger.warning("Closed a connection that its client had not read for %d s.", UNREAD_SECONDS)
        self.transport.abort()


def _without_h2c_upgrade(data: bytes) -> bytes:
    """Removes an offer to upgrade to HTTP/2. Java's client makes one, at which the parser would drop the body."""
    if b"h2c" not in data:
        return data
    head, blank_line, body = data.partition(b"\r\n\r\n")
    return _H2C_UPGRADE.sub(b"", head + blank_line) + body


def _with_ipv6_forms(networks: Sequence[str]) -> Iterator[str]:
    """The networks, and each IPv4 one again as a socket on `::` sees it: 10.0.0.1 as ::ffff:10.0.0.1."""
    if "*" in networks:
        yield "*"
        return
    for network in map(ipaddress.ip_network, networks):
        yield str(network)
        if network.version == 4:
            yield f"::ffff:{network.network_address}/{96 + network.prefixlen}"
