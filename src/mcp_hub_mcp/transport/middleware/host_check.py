"""Checks `Host` and `Origin`, so that no web page can use a visitor's browser to reach this server."""

import logging
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.transport.middleware.paths import PROBE_PATHS, is_mcp_path
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.urls import is_loopback, parse_url

logger = logging.getLogger(__name__)

_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


class HostCheck:
    """Middleware that accepts only loopback names, the public URL's, and those that the settings allow.

    A server that listens beyond loopback and has been told none of its names accepts any Host. `more_origins` are
    accepted besides those of the settings.
    """

    def __init__(self, app: ASGIApp, settings: Settings, more_origins: Iterable[str] = ()) -> None:
        self._app = app
        public_urls = [settings.public_url] if settings.public_url else []
        self._host_patterns = [_hostname(host) for host in (*public_urls, *settings.allowed_hosts)]
        origins = (*public_urls, *settings.allowed_origins, *more_origins)
        self._origin_patterns = [_origin(origin) for origin in origins]
        self._accepts_any_host = not self._host_patterns and not is_loopback(settings.host)
        # Cached for speed, and so that a refused name is logged once.
        self._accepts_host = lru_cache(256)(self._check_host)
        self._accepts_origin = lru_cache(256)(self._check_origin)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        respond = self._app
        # Balancers and orchestrators probe by address, whatever the public name is.
        if scope["path"] not in PROBE_PATHS and not self._accepts_host(headers.get("host", "")):
            respond = Refusal(421, Message("transport.host_refused")).response(scope)
        elif "origin" in headers and not (
            _is_own_form(scope, headers) or self._accepts_origin(headers["origin"])
        ):
            respond = Refusal(403, Message("transport.origin_refused")).response(scope)
        await respond(scope, receive, send)

    def _check_host(self, host: str) -> bool:
        name = _hostname(host)
        if self._accepts_any_host or is_loopback(name) or _matches(name, self._host_patterns):
            return True
        logger.warning(
            "Refused Host %r. If it is ours, add it to MCP_HUB_ALLOWED_HOSTS.", shortened(host, 100)
        )
        return False

    def _check_origin(self, origin: str) -> bool:
        # An Origin is not accepted for agreeing with Host: that is just how a DNS rebinding attack looks.
        if is_loopback(_hostname(origin)) or _matches(_origin(origin), self._origin_patterns):
            return True
        logger.warning(
            "Refused Origin %r. If it is ours, add it to MCP_HUB_ALLOWED_ORIGINS.", shortened(origin, 100)
        )
        return False


def _is_own_form(scope: Scope, headers: Headers) -> bool:
    """Whether one of the site's pages posts a form, under whichever accepted Host the visitor reached it by.

    A DNS rebinding attack looks the same, so this never holds for MCP calls. On the site such a page gains
    nothing: it can already read what needs no sign-in, and the browser gives it none of our cookies.
    """
    if scope["method"] != "POST" or is_mcp_path(scope["path"]):
        return False
    if headers.get("sec-fetch-site") == "same-origin":  # which holds even if a proxy has rewritten Host
        return True
    origin = parse_url(headers["origin"].lower())
    return bool(origin.scheme) and origin.host_and_port == headers.get("host", "?").lower()


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _hostname(address: str) -> str:
    """The host's name in a URL or in `host:port`, or "" if there is none."""
    url = parse_url(address)
    return "" if "://" in address and not url.scheme else url.hostname.rstrip(".")


def _origin(url: str) -> str:
    """Scheme, host and port as a browser writes them. A bare name in a setting stands for https."""
    if url in ("*", "null"):
        return url
    # Not `parse_url`, which would take the first * of the pattern `*://wiki.example` for its host.
    scheme, _, rest = url.lower().rpartition("://")
    scheme = scheme or "https"
    host_and_port = rest.partition("/")[0].removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    return f"{scheme}://{host_and_port}"
