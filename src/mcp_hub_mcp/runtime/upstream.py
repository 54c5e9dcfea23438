"""Reads JSON from a service behind us, and turns every way that can fail into words an operator can act on."""

import asyncio
import json
import logging
import random
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import httpx

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.metrics import UPSTREAM_REQUESTS
from mcp_hub_mcp.runtime.network import Network, tls_cause
from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

ATTEMPTS = 3
MAX_REPLY_BYTES = 64 * 2**20  # a Hub of 3,000 servers sends 9 MB
_CONNECTIONS = 4  # the Hub refuses everyone once 50 are open, idle ones included
_LARGE_BYTES = 100_000
_CHECK_PROXY = "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
_TOKEN_SETTINGS = {"hub": "MCP_HUB_API_TOKEN", "registry": "MCP_HUB_REGISTRY_TOKEN"}


class UpstreamTimeoutError(UpstreamError):
    pass


class BadReplyError(UpstreamError):
    """It answered, but not with the JSON we asked for. `status` is 200 where only the body was wrong."""

    def __init__(
        self, message: str, status: int, body: bytes = b"", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.body, self.retry_after = status, body, retry_after


class _PassingError(UpstreamError):
    """Worth another attempt."""


class _Route(NamedTuple):
    """The way to one origin."""

    client: httpx.AsyncClient
    is_proxied: bool


class Upstream:
    """A client of one service.

    `name` labels metrics, `label` starts a sentence ("The Hub"), and `setting` is where `url` came from.
    """

    def __init__(
        self,
        name: str,
        label: str,
        setting: str,
        url: str,
        settings: Settings,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        parts = urlsplit(url)
        # For messages, so without the parts that may hold a secret.
        self.address = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
        self.timeout = settings.timeout_seconds
        self._name, self._label, self._setting = name, label, setting
        self._turns = asyncio.Semaphore(_CONNECTIONS)  # httpx's own queue costs CPU quadratic in its length
        self._headers = {
            "user-agent": f"{NAME}/{__version__}",
            "accept": "application/json",
            **(headers or {}),
        }
        if token:
            self._headers["authorization"] = f"Bearer {token}"
        self._network = Network.of(settings)
        self._routes: dict[tuple[str, str], _Route] = {}
        self._route_to(url)  # now, so that a bad CA file or proxy stops start-up

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for route in self._routes.values():
            await route.client.aclose()

    async def read(
        self,
        url: str,
        params: Mapping[str, str | int] | None = None,
        *,
        body: object = None,
        seconds: float = 0,
    ) -> Any:
        """GET, or POST `body`, to a route that changes nothing. `seconds` covers the queue and all attempts."""
        seconds = seconds or self.timeout
        try:
            async with asyncio.timeout(seconds):
                for attempt in range(1, ATTEMPTS):
                    try:
                        return await self._attempt(url, params, body)
                    except BadReplyError as error:
                        if error.status not in (429, 500, 502, 503) or (error.retry_after or 0) > seconds / 4:
                            raise
                        pause = error.retry_after or 0
                    except _PassingError:
                        pause = 0
                    await asyncio.sleep(max(pause, attempt**2 * random.uniform(0.05, 0.15)))
                return await self._attempt(url, params, body)
        except (TimeoutError, httpx.TimeoutException):
            UPSTREAM_REQUESTS.labels(self._name, "timeout").inc()
            problem = f"timed out: no answer within {seconds:g} s"
            raise UpstreamTimeoutError(
                self.say(problem, "Try again; if it lasts, tell its operator")
            ) from None

    def say(self, problem: str, next_step: str = "") -> str:
        next_step = (
            next_step or f"Try again; if it lasts, check that it is running and that {self._setting} is right"
        )
        return f"{self._label} at {self.address} {problem}. {next_step}."

    def _route_to(self, url: str) -> _Route:
        """Each origin has its own: an issuer's keys may be on a host that needs the proxy when the issuer does not."""
        origin = urlsplit(url)[:2]
        if origin not in self._routes:
            options = self._network.client_options(url, httpx.Proxy)
            client = httpx.AsyncClient(
                headers=self._headers,
                limits=httpx.Limits(max_connections=_CONNECTIONS, keepalive_expiry=4),
                timeout=httpx.Timeout(None, connect=self.timeout),
                **options,
            )
            self._routes[origin] = _Route(client, is_proxied=options["proxy"] is not None)
        return self._routes[origin]

    async def _attempt(self, url: str, params: Mapping[str, str | int] | None, body: object) -> Any:
        method, route = "GET" if body is None else "POST", self._route_to(url)
        try:
            async with self._turns, route.client.stream(method, url, params=params, json=body) as reply:
                UPSTREAM_REQUESTS.labels(self._name, reply.status_code).inc()
                content = await self._bounded(reply)
        except httpx.TimeoutException:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
            UPSTREAM_REQUESTS.labels(self._name, "connection_error").inc()
            raise self._unreachable(error, route) from None
        if reply.status_code != 200:
            raise self._refusal(reply, content)
        try:
            return (
                await asyncio.to_thread(_parse, content) if len(content) > _LARGE_BYTES else _parse(content)
            )
        except (ValueError, RecursionError):
            if content.lstrip().startswith(b"<"):
                raise BadReplyError(self.say("answered with an HTML page instead of JSON"), 200) from None
            raise _PassingError(self.say("sent JSON that is incomplete or invalid")) from None

    async def _bounded(self, reply: httpx.Response) -> bytes:
        too_large = BadReplyError(self.say(f"sent a reply over the limit of {MAX_REPLY_BYTES >> 20} MB"), 413)
        if int(reply.headers.get("content-length", 0)) > MAX_REPLY_BYTES:
            raise too_large
        content = bytearray()
        async for chunk in reply.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise too_large
        return bytes(content)

    def _unreachable(self, error: Exception, route: _Route) -> UpstreamError:
        if explanation := self._network.explain_certificate(error):
            return UpstreamError(self.say(*explanation))
        if isinstance(error, httpx.ProxyError):
            return UpstreamError(self.say("cannot be reached through the proxy", _CHECK_PROXY))
        if isinstance(error, httpx.ConnectError):
            reason = "TLS handshake failed" if tls_cause(error) else "connection failed"
            if route.is_proxied:
                return _PassingError(
                    self.say(f"cannot be reached through the proxy ({reason})", _CHECK_PROXY)
                )
            return _PassingError(self.say(f"cannot be reached ({reason})"))
        return _PassingError(self.say("broke the connection before its answer was complete"))

    def _refusal(self, reply: httpx.Response, content: bytes) -> UpstreamError:
        # Bodies and Location headers are never quoted: they may hold anything, secrets included.
        status = reply.status_code
        if status in (401, 403):
            setting = _TOKEN_SETTINGS.get(self._name, self._setting)
            return UpstreamRefusedError(self.say(f"refused access (HTTP {status})", f"Check {setting}"))
        if status == 407:
            message = self.say("is behind a proxy that wants credentials (HTTP 407)", _CHECK_PROXY)
        elif reply.is_redirect:
            message = self.say(
                f"redirects elsewhere (HTTP {status})", f"Set {self._setting} to the final address"
            )
        else:
            message = self.say(f"answered HTTP {status}")
        return BadReplyError(message, status, content, _retry_after(reply.headers.get("retry-after", "")))


def _parse(content: bytes) -> Any:
    # The hook changes nothing, but calling into Python lets the event loop's thread take its turns.
    return json.loads(content, object_hook=lambda value: value)


def _retry_after(header: str) -> float | None:
    with suppress(ValueError):
        return max(
            0.0, int(header) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
        )
    return None
