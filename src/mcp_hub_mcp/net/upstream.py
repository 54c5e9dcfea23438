"""Reads JSON from a service behind us, and turns each kind of failure into an error that an operator can act on."""

import asyncio
import json
import logging
import random
import ssl
import time
from collections.abc import Mapping
from contextlib import aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self

import httpx2

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.direct import transport_to
from mcp_hub_mcp.net.network import Network, tls_cause
from mcp_hub_mcp.runtime.metrics import UPSTREAM_REQUESTS
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

ATTEMPTS = 3
MAX_REPLY_BYTES = 64 * 2**20  # a Hub of 3,000 servers sends 9 MB
_MAX_CONNECTIONS = 4  # the Hub refuses everyone once 50 are open, idle ones included
_SMALL_REPLY_BYTES = 100_000  # one pass over this much JSON takes a millisecond or two
_RETRIED_STATUSES = (429, 500, 502, 503)


class UpstreamTimeoutError(UpstreamError):
    """The service did not answer in time."""


class BadReplyError(UpstreamError):
    """The service answered, but not with the JSON we asked for. `status` is 200 where only the body was wrong."""

    def __init__(
        self, message: Message, status: int, body: bytes = b"", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body
        self.retry_after = retry_after


class _TransientError(UpstreamError):
    """A failure that is worth another attempt, such as a broken connection."""


class JsonReply(NamedTuple):
    """A parsed reply."""

    json: Any
    is_small: bool  # one pass over it is quick enough for the event loop, and cheaper than using a thread


class _Origin:
    """The connections to one origin, and its cookies.

    Requests go straight to the transport. An httpx client would add nothing that is used here, at twice the CPU.
    """

    def __init__(self, url: str, network: Network) -> None:
        self.is_proxied = network.proxy_for(url) is not None
        self.transport = transport_to(url, network)
        self._cookies = httpx2.Cookies()

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        """The head of the reply, which the caller must close. A login in the URL takes the place of a token."""
        if request.url.userinfo:
            request = next(httpx2.BasicAuth(request.url.username, request.url.password).auth_flow(request))
        if self._cookies:
            self._cookies.set_cookie_header(request)
        reply = await self.transport.handle_async_request(request)
        reply.request = request
        self._cookies.extract_cookies(reply)
        return reply


class Upstream:
    """An HTTP client of one service, with retries, a deadline and a limit on the size of replies.

    `name` labels metrics, and `label` starts a sentence ("The Hub"). Messages tell the operator to check
    `setting`, which is where `url` came from, or `token_setting`, which is where `token` came from.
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
        *,
        token_setting: str | None = None,
    ) -> None:
        self.address = str(parse_url(url).without_secrets())
        self.timeout = settings.timeout_seconds
        self._name = name
        self._label = label
        self._setting = setting
        self._token_setting = token_setting or setting
        self._free_connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._extensions = {"timeout": {"connect": self.timeout}}
        self._headers = httpx2.Headers(
            {
                "user-agent": f"{NAME}/{__version__}",
                "accept": "application/json",
                "accept-encoding": "gzip, deflate",
                **(headers or {}),
            }
        )
        if token:
            self._headers["authorization"] = f"Bearer {token}"
        self._network = Network.of(settings)
        self._origins: dict[tuple[str, str], _Origin] = {}
        self._origin_of(url)  # now, so that a bad CA file or proxy stops start-up

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for origin in self._origins.values():
            await origin.transport.aclose()

    async def read(
        self,
        url: str,
        params: Mapping[str, str | int] | None = None,
        *,
        body: object = None,
        seconds: float = 0,
    ) -> Any:
        """The JSON of `fetch`'s reply."""
        reply = await self.fetch(url, params, body=body, seconds=seconds)
        return reply.json

    async def fetch(
        self,
        url: str,
        params: Mapping[str, str | int] | None = None,
        *,
        body: object = None,
        seconds: float = 0,
    ) -> JsonReply:
        """Sends a GET, or a POST of `body`. Either may be repeated, so the request must change nothing.

        `seconds` covers the wait for a connection and all attempts. The default is `timeout`.
        """
        seconds = seconds or self.timeout
        try:
            async with asyncio.timeout(seconds):
                for attempt in range(1, ATTEMPTS):
                    try:
                        return await self._attempt(url, params, body)
                    except BadReplyError as error:
                        retry_after = error.retry_after or 0
                        if error.status not in _RETRIED_STATUSES or retry_after > seconds / 4:
                            raise
                    except _TransientError:
                        retry_after = 0
                    backoff = attempt**2 * random.uniform(0.05, 0.15)
                    await asyncio.sleep(max(retry_after, backoff))
                return await self._attempt(url, params, body)  # the last: any failure is raised
        except (TimeoutError, httpx2.TimeoutException):
            UPSTREAM_REQUESTS.labels(self._name, "timeout").inc()
            raise UpstreamTimeoutError(self.message("upstream.timed_out", seconds=seconds)) from None

    def message(self, code: str, /, **params: Any) -> Message:
        """A message about this service. Its pattern may use `{service}`, `{address}` and `{setting}` too."""
        return Message(code, service=self._label, address=self.address, setting=self._setting, **params)

    def _origin_of(self, url: str) -> _Origin:
        """An issuer's keys, say, may be on another host, which needs the proxy."""
        parts = parse_url(url)
        key = (parts.scheme, parts.host_and_port)
        if key not in self._origins:
            self._origins[key] = _Origin(url, self._network)
        return self._origins[key]

    async def _attempt(self, url: str, params: Mapping[str, str | int] | None, body: object) -> JsonReply:
        method = "GET" if body is None else "POST"
        origin = self._origin_of(url)
        try:
            request = httpx2.Request(
                method, url, params=params, headers=self._headers, json=body, extensions=self._extensions
            )
            async with self._free_connections, aclosing(await origin.send(request)) as reply:
                UPSTREAM_REQUESTS.labels(self._name, reply.status_code).inc()
                content = await self._read_body(reply)
        except httpx2.TimeoutException:
            raise
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
            UPSTREAM_REQUESTS.labels(self._name, "connection_error").inc()
            raise self._connection_error(error, origin) from None
        if reply.status_code != 200:
            raise self._status_error(reply, content)
        return await self._parse(content)

    async def _read_body(self, reply: httpx2.Response) -> bytes:
        if int(reply.headers.get("content-length", 0)) > MAX_REPLY_BYTES:
            raise self._too_large_error()
        content = bytearray()
        async for chunk in reply.aiter_bytes():
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise self._too_large_error()
        return bytes(content)

    async def _parse(self, content: bytes) -> JsonReply:
        try:
            if len(content) <= _SMALL_REPLY_BYTES:
                return JsonReply(json.loads(content), is_small=True)
            return JsonReply(await asyncio.to_thread(_parse_in_thread, content), is_small=False)
        except (ValueError, RecursionError):
            if content.lstrip().startswith(b"<"):
                raise BadReplyError(self.message("upstream.html_reply"), 200) from None
            raise _TransientError(self.message("upstream.invalid_json")) from None

    def _too_large_error(self) -> BadReplyError:
        return BadReplyError(
            self.message("upstream.reply_too_large", megabytes=MAX_REPLY_BYTES // 2**20), 413
        )

    def _connection_error(self, error: Exception, origin: _Origin) -> UpstreamError:
        if explanation := self._network.explain_certificate(error):
            problem, next_step = explanation
            return UpstreamError(
                self.message("upstream.bad_certificate", problem=problem, next_step=next_step)
            )
        if isinstance(error, httpx2.ProxyError):
            return UpstreamError(self.message("upstream.proxy_refused"))
        if isinstance(error, httpx2.ConnectError):
            if origin.is_proxied:
                code = "upstream.proxy_tls_failed" if tls_cause(error) else "upstream.proxy_connection_failed"
            else:
                code = "upstream.tls_failed" if tls_cause(error) else "upstream.connection_failed"
            return _TransientError(self.message(code))
        return _TransientError(self.message("upstream.connection_broken"))

    def _status_error(self, reply: httpx2.Response, content: bytes) -> UpstreamError:
        # Bodies and Location headers are never quoted: they may hold anything, secrets included.
        status = reply.status_code
        if status in (401, 403):
            message = self.message("upstream.refused", status=status, token_setting=self._token_setting)
            return UpstreamRefusedError(message)
        if status == 407:
            message = self.message("upstream.proxy_wants_credentials")
        elif reply.is_redirect:
            message = self.message("upstream.redirects", status=status)
        else:
            message = self.message("upstream.http_error", status=status)
        return BadReplyError(message, status, content, retry_after(reply.headers.get("retry-after", "")))


def _parse_in_thread(content: bytes) -> Any:
    # The hook changes nothing. Without a call into Python, the parser would hold the GIL until it is done.
    return json.loads(content, object_hook=lambda value: value)


def retry_after(header: str) -> float | None:
    """The seconds that a Retry-After header asks for, whether it gives a number or a date."""
    with suppress(ValueError):
        if header.isdigit():
            return int(header)
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
