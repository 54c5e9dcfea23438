"""The socket and uvicorn: binding with a clear error, and a shutdown that loses no call."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
import ssl
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FrameType

import uvicorn

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.calls import TICK_SECONDS, finished
from mcp_hub_mcp.transport.http import Http
from mcp_hub_mcp.transport.uvicorn_adapter import UNREAD_SECONDS, Connection

logger = logging.getLogger(__name__)

_BACKLOG = 4096
_FLUSH_SECONDS = 1
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy keeps an idle connection, so that the proxy closes it first


def bind(settings: Settings) -> socket.socket:
    if os.environ.get("WEB_CONCURRENCY", "1") != "1":
        logger.warning(
            "WEB_CONCURRENCY is ignored: this is one process. Run replicas with MCP_HUB_REDIS_URL."
        )
    host, is_v6 = settings.host, ":" in settings.host
    try:
        listener = socket.create_server(
            (host, settings.port),
            family=socket.AF_INET6 if is_v6 else socket.AF_INET,
            backlog=_BACKLOG,
            dualstack_ipv6=host == "::",
        )
    except (OSError, ValueError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise OperatorError(
            f"Cannot listen on {host}:{settings.port}: {reason}. Change PORT or HOST."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        # Closing a connection waits for its buffer to empty, which a client that never reads would prevent.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2 * UNREAD_SECONDS * 1000)
    if sys.platform != "win32":
        import resource

        # The usual soft limit of 1,024 files would cap streams long before MCP_HUB_MAX_STREAMS does.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * settings.max_streams + 1024
        with suppress(ValueError, OSError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (max(soft, wanted if hard < 0 else min(wanted, hard)), hard)
            )
    return listener


def check_certificate(settings: Settings) -> None:
    if settings.tls_cert_file:
        try:  # with a password, so that an encrypted key is an error and not a prompt
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
        except OSError:
            raise OperatorError(
                "Bad setting MCP_HUB_TLS_CERT_FILE or MCP_HUB_TLS_KEY_FILE: "
                "expected a readable PEM certificate and its own unencrypted key."
            ) from None


class Listener(uvicorn.Server):
    def __init__(self, http: Http, settings: Settings) -> None:
        config = uvicorn.Config(
            http.app,
            http=Connection,
            lifespan="off",
            ws="none",
            workers=1,
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            forwarded_allow_ips=list(_in_both_families(settings.trusted_proxies)),
            ssl_certfile=settings.tls_cert_file,
            ssl_keyfile=settings.tls_key_file,
        )
        super().__init__(config)
        self._http, self._settings = http, settings
        self._drain_seconds = 0.0

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again afterwards: an orderly stop exits with 0."""
        if not self.should_exit:
            self._drain_seconds = self._settings.drain_seconds if sig == signal.SIGTERM else 0
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        self._http.draining.set()
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logger.info("Stopping: finishing calls in flight.")
        state = self.server_state
        # We go on serving while /ready says 503, and each reply closes its connection. A proxy thus drops
        # its pooled connections in good order, and none is closed under a request that it is just sending.
        state.lame_duck = True
        for connection in list(state.connections):
            connection.retire(within=self._drain_seconds / 2)
        await finished(lambda: not self.force_exit, time.monotonic() + self._drain_seconds)

        deadline = time.monotonic() + self._settings.grace_seconds
        for listener in (*self.servers, *(sockets or ())):
            listener.close()
        await asyncio.sleep(TICK_SECONDS)  # for the request of a connection just accepted
        for connection in list(state.connections):
            connection.shutdown()
        closing = asyncio.create_task(self._http.sse.close())
        await finished(lambda: state.tasks and not self.force_exit, deadline)
        if state.tasks:
            logger.warning("Stopping with %d requests unfinished.", len(state.tasks))
        # Only briefly: closing a TLS connection waits for a farewell, which an idle client never sends.
        await finished(lambda: state.connections and not self.force_exit, time.monotonic() + _FLUSH_SECONDS)

        logging.getLogger("uvicorn.error").disabled = True  # it would print a traceback for each task
        for connection in list(state.connections):
            connection.transport.abort()
        for task in (unfinished := [closing, *state.tasks]):
            task.cancel()
        await asyncio.wait(unfinished, timeout=_FLUSH_SECONDS)


def _in_both_families(networks: Sequence[str]) -> Iterator[str]:
    """A socket on `::` sees the IPv4 address 10.0.0.1 as ::ffff:10.0.0.1."""
    if "*" in networks:
        yield "*"
        return
    for network in map(ipaddress.ip_network, networks):
        yield str(network)
        if network.version == 4:
            yield f"::ffff:{network.network_address}/{96 + network.prefixlen}"
