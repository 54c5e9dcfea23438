"""Reads JSON from a service behind us, and turns each kind of failure into an error that an operator can act on."""

import asyncio
import json
import logging
import random
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from http.cookiejar import CookieJar
from typing import Any, NamedTuple, Self

import httpx

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.messages import Message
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


class _OriginClients:
    """The connections to one origin, each in an httpx client of its own. The clients share their cookies.

    One client for all of them would cost two thirds more CPU, because its pool polls every idle socket several
    times during each request.
    """

    def __init__(self, *, is_proxied: bool, **client_options: Any) -> None:
        self.is_proxied = is_proxied
        self._new_client = partial(httpx.AsyncClient, cookies=CookieJar(), **client_options)
        self._clients = [self._new_client()]
        self._idle_clients = list(self._clients)

    @contextmanager
    def idle_client(self) -> Iterator[httpx.AsyncClient]:
        """Lends the client that was used last, whose connection is the likeliest to be open still, or a new one."""
        if self._idle_clients:
            client = self._idle_clients.pop()
        else:
            client = self._new_client()
            self._clients.append(client)
        try:
            yield client
        finally:
            self._idle_clients.append(client)

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()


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
        self._headers = {
            "user-agent": f"{NAME}/{__version__}",
            "accept": "application/json",
            **(headers or {}),
        }
        if token:
            self._headers["authorization"] = f"Bearer {token}"
        self._network = Network.of(settings)
        self._by_origin: dict[tuple[str, str], _OriginClients] = {}
        self._clients_for(url)  # now, so that a bad CA file or proxy stops start-up

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for clients in self._by_origin.values():
            await clients.aclose()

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
        except (TimeoutError, httpx.TimeoutException):
            UPSTREAM_REQUESTS.labels(self._name, "timeout").inc()
            raise UpstreamTimeoutError(self.message("upstream.timed_out", seconds=seconds)) from None

    def message(self, code: str, /, **params: Any) -> Message:
        """A message about this service. Its pattern may use `{service}`, `{address}` and `{setting}` too."""
        return Message(code, service=self._label, address=self.address, setting=self._setting, **params)

    def _clients_for(self, url: str) -> _OriginClients:
        """Each origin has its own. An issuer's keys, say, may be on another host, which needs the proxy."""
        parts = parse_url(url)
        origin = (parts.scheme, parts.host_and_port)
        if origin not in self._by_origin:
            options = self._network.client_options(url, httpx.Proxy)
            self._by_origin[origin] = _OriginClients(
                is_proxied=options["proxy"] is not None,
                headers=self._headers,
                limits=httpx.Limits(keepalive_expiry=4),
                timeout=httpx.Timeout(None, connect=self.timeout),
                **options,
            )
        return self._by_origin[origin]

    async def _attempt(self, url: str, params: Mapping[str, str | int] | None, body: object) -> JsonReply:
        method = "GET" if body is None else "POST"
        clients = self._clients_for(url)
        try:
            async with self._free_connections:
                with clients.idle_client() as client:
                    async with client.stream(method, url, params=params, json=body) as reply:
                        UPSTREAM_REQUESTS.labels(self._name, reply.status_code).inc()
                        content = await self._read_body(reply)
        except httpx.TimeoutException:
            raise
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
            UPSTREAM_REQUESTS.labels(self._name, "connection_error").inc()
            raise self._connection_error(error, clients) from None
        if reply.status_code != 200:
            raise self._status_error(reply, content)
        return await self._parse(content)

    async def _read_body(self, reply: httpx.Response) -> bytes:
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

    def _connection_error(self, error: Exception, clients: _OriginClients) -> UpstreamError:
        if explanation := self._network.explain_certificate(error):
            problem, next_step = explanation
            return UpstreamError(
                self.message("upstream.bad_certificate", problem=problem, next_step=next_step)
            )
        if isinstance(error, httpx.ProxyError):
            return UpstreamError(self.message("upstream.proxy_refused"))
        if isinstance(error, httpx.ConnectError):
            if clients.is_proxied:
                code = "upstream.proxy_tls_failed" if tls_cause(error) else "upstream.proxy_connection_failed"
            else:
                code = "upstream.tls_failed" if tls_cause(error) else "upstream.connection_failed"
            return _TransientError(self.message(code))
        return _TransientError(self.message("upstream.connection_broken"))

    def _status_error(self, reply: httpx.Response, content: bytes) -> UpstreamError:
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
