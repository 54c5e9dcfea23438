"""The outermost layer: one spelling for each path, Host and Origin checks, request ids, and refusals."""

import logging
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_hub_mcp.runtime.logs import request_id
from mcp_hub_mcp.settings import Settings, is_loopback
from mcp_hub_mcp.transport.refusal import Refusal

logger = logging.getLogger(__name__)

PROBES = ("/health", "/ready")
MCP_PATHS = ("/mcp", "/sse", "/messages")

_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class Names:
    """The Hosts and Origins that this deployment accepts."""

    def __init__(self, settings: Settings) -> None:
        public = [settings.public_url] if settings.public_url else []
        self._any_host = not (is_loopback(settings.host) or public or settings.allowed_hosts)
        self._hosts = [_hostname(host) for host in (*public, *settings.allowed_hosts)]
        self._origins = [_origin(origin) for origin in (*public, *settings.allowed_origins)]
        # Remembered for speed, and so that a refused name is logged once.
        self.accepts_host = lru_cache(256)(self._accepts_host)
        self.accepts_origin = lru_cache(256)(self._accepts_origin)

    def _accepts_host(self, host: str) -> bool:
        name = _hostname(host)
        if self._any_host or is_loopback(name) or any(fnmatchcase(name, known) for known in self._hosts):
            return True
        logger.warning("Refused Host %r. If it is ours, add it to MCP_HUB_ALLOWED_HOSTS.", host[:100])
        return False

    def _accepts_origin(self, origin: str) -> bool:
        # Agreeing with Host earns an Origin nothing: that is just how a DNS rebinding attack looks.
        if is_loopback(_hostname(origin)) or any(
            fnmatchcase(_origin(origin), known) for known in self._origins
        ):
            return True
        logger.warning("Refused Origin %r. If it is ours, add it to MCP_HUB_ALLOWED_ORIGINS.", origin[:100])
        return False


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._names = app, Names(settings)
        self._prefix = unquote(settings.prefix)
        self._tags_requests = settings.log_format == "json"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scope["path"] = self._route(scope["path"], headers)
        if self._tags_requests:
            given = headers.get("x-request-id", "")
            scope["request_id"] = given if _REQUEST_ID.fullmatch(given) else uuid4().hex
            request_id.set(scope["request_id"])
            send = adding_header(send, b"x-request-id", scope["request_id"].encode())
        try:
            # Balancers and orchestrators probe by address, whatever the public name is.
            if scope["path"] not in PROBES and not self._names.accepts_host(headers.get("host", "")):
                raise Refusal(
                    421, "This Host is not accepted. The operator can add it to MCP_HUB_ALLOWED_HOSTS."
                )
            if "origin" in headers and not self._names.accepts_origin(headers["origin"]):
                raise Refusal(
                    403, "This Origin is not accepted. The operator can add it to MCP_HUB_ALLOWED_ORIGINS."
                )
            await self._app(scope, receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)

    def _route(self, path: str, headers: Headers) -> str:
        """The path without a trailing slash, and without the public prefix if the proxy kept it."""
        path = path.rstrip("/")
        if path == self._prefix and path in MCP_PATHS and "text/html" not in headers.get("accept", ""):
            return path  # under the prefix /mcp, this is either the page or a stripped /mcp/mcp
        return (path.removeprefix(self._prefix) if f"{path}/".startswith(f"{self._prefix}/") else path) or "/"


def adding_header(send: Send, name: bytes, value: bytes) -> Send:
    async def tagged(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (name, value)]
        await send(message)

    return tagged


def _hostname(address: str) -> str:
    with suppress(ValueError):
        return (urlsplit(address if "://" in address else f"//{address}").hostname or "").rstrip(".")
    return ""


def _origin(url: str) -> str:
    """Scheme, host and port as a browser writes them. A bare name in a setting stands for https."""
    if url in ("*", "null"):
        return url
    scheme, _, rest = url.lower().rpartition("://")
    scheme = scheme or "https"
    return f"{scheme}://" + rest.partition("/")[0].removesuffix(
        {"https": ":443", "http": ":80"}.get(scheme, "")
    )
