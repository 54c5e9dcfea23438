"""The listening socket and its certificate, checked first so that a mistake in either is one clear line."""

import logging
import os
import socket
import ssl
import sys
from contextlib import suppress

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

BACKLOG = 4096
UNREAD_SECONDS = 20  # how long a client may leave a reply unread before its connection is dropped


def bind(settings: Settings) -> socket.socket:
    """A socket that listens on HOST and PORT. Raises `OperatorError` if that cannot be done."""
    if os.environ.get("WEB_CONCURRENCY", "1") != "1":
        logger.warning(
            "WEB_CONCURRENCY is ignored: this is one process. Run replicas with MCP_HUB_REDIS_URL."
        )
    host = settings.host
    try:
        listener = socket.create_server(
            (host, settings.port),
            family=socket.AF_INET6 if ":" in host else socket.AF_INET,
            backlog=BACKLOG,
            dualstack_ipv6=host == "::",
        )
    except (OSError, ValueError, TypeError) as error:
        # Python adds the address in brackets, which our message already has.
        reason = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise OperatorError("transport.cannot_listen", host=host, port=settings.port, reason=reason) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        # Closing a connection waits for its buffer to empty, which a client that never reads would prevent.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2 * UNREAD_SECONDS * 1000)
    # The usual soft limit of 1,024 files would cap streams long before MCP_HUB_MAX_STREAMS does.
    _allow_open_files(2 * settings.max_streams + 1024)
    return listener


def check_certificate(settings: Settings) -> None:
    """Raises `OperatorError` if a TLS certificate is set and cannot be served."""
    if not settings.tls_cert_file:
        return
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With a password, so that an encrypted key is an error and not a prompt.
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError:
        raise OperatorError("transport.bad_certificate") from None


def _allow_open_files(count: int) -> None:
    """Raises this process's limit on open files towards `count`, as far as the system lets it."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard != resource.RLIM_INFINITY:
            count = min(count, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
