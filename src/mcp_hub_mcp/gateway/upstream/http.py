"""One user's HTTP requests to one listed server: what is sent with each, and what may be said of a failure."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

import httpx2

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import CallerError, UpstreamError
from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.gateway.credentials.access import TokenUnavailableError
from mcp_hub_mcp.gateway.upstream.errors import NotRunError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.body import Body
from mcp_hub_mcp.probe.model import Failure
from mcp_hub_mcp.probe.network import checked_url, encode_headers, explain_network_error
from mcp_hub_mcp.probe.quoting import Quoter
from mcp_hub_mcp.probe.replies import explain_redirect, explain_reply, media_type

MAX_MESSAGE_BYTES = 16 * 2**20
EVENT_STREAM = "text/event-stream"

_TOO_LARGE = Message("forwarding.message_too_large", mib=MAX_MESSAGE_BYTES >> 20)
_NETWORK_ERRORS = (httpx2.RequestError, OSError)
_MAX_REDIRECTS = 3
_LINES_PER_SECOND = 20_000  # of one stream. A message takes two or three, however long it is
_LINES_BETWEEN_PAUSES = 500
# At these, no byte of the request has reached the server.
_BEFORE_SENDING = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Channel:
    """Sends requests with nothing of the caller's own request in them. Its cookies are this user's alone."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, access: Access) -> None:
        self.access = access
        self.quote = Quoter(access.hide)
        # Anyone can list any allowed address, such as a page of the intranet. So nothing that it answers is
        # quoted until a handshake has shown it to be an MCP server.
        self.is_mcp = False
        url, headers = checked_url(access.url, self.quote), encode_headers(access.headers, self.quote)
        if isinstance(url, Failure):
            raise NotRunError(url.message)
        if isinstance(headers, Failure):
            raise CallerError("forwarding.bad_headers", problem=headers.message, fix=headers.fix)
        self.url = url
        headers.setdefault("user-agent", f"{NAME}/{__version__}")
        self._headers = {name.decode().lower(): value for name, value in headers.raw}
        self._headers.pop("host", None)  # it could lead to a site at that address which is not allowed
        # Never closed, since that would close the shared transport. Each call has a deadline of its own.
        self._client = httpx2.AsyncClient(
            transport=transport, auth=access.auth, timeout=None, trust_env=False
        )

    async def send(
        self, method: str, headers: Mapping[str, str], message: Any = None, url: httpx2.URL | None = None
    ) -> httpx2.Response:
        """The response, with its body still to be read. Redirects are followed only within the origin."""
        request = httpx2.Request(
            method,
            url or self.url,
            headers={**self._headers, **headers},  # type: ignore[arg-type]
            content=None if message is None else json.dumps(message, separators=(",", ":")).encode(),
            extensions={"mcp.server_url": self.access.url},  # tells the SDK's OAuth whose token to send
        )
        if self._client.cookies:
            self._client.cookies.set_cookie_header(request)
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                response = await self._client.send(request, stream=True)
            except _NETWORK_ERRORS as error:
                raise self._network_error(error) from None
            except httpx2.InvalidURL:
                raise UpstreamError("forwarding.invalid_redirect") from None
            except TokenUnavailableError as error:
                raise NotRunError(error.message) from None
            if response.status_code == 403 and not self.is_mcp:  # as many proxies ask for a key
                await response.aclose()
                raise self.access.refused()
            if response.next_request is None:
                return response
            await response.aclose()
            request = response.next_request
            if request.method != method or not self.is_same_origin(request.url):
                raise UpstreamError(self._describe_redirect(request.url))
        raise NotRunError("forwarding.redirect_loop")

    def is_same_origin(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port)

    async def read(self, response: httpx2.Response) -> bytes:
        """The whole body, within the size limit."""
        body = bytearray()
        try:
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > MAX_MESSAGE_BYTES:
                        raise UpstreamError(_TOO_LARGE)
        except _NETWORK_ERRORS as error:
            raise self._network_error(error) from None
        return bytes(body)

    def describe(self, response: httpx2.Response, body: bytes) -> Message:
        """What to say of a response that is not the answer that was asked for."""
        if self.is_mcp:
            return explain_reply(response, body, False, self.quote).message
        status = f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".rstrip()
        return Message("forwarding.no_handshake", url=self.quote.url(self.url), status=status)

    def _describe_redirect(self, destination: httpx2.URL) -> Message:
        if self.is_mcp:
            return explain_redirect(self.url, destination, self.quote).message
        return Message("forwarding.redirect_not_followed", url=self.quote.url(self.url))

    def _network_error(self, error: Exception) -> UpstreamError:
        message = explain_network_error(error, self.url, False, self.quote).message
        return NotRunError(message) if isinstance(error, _BEFORE_SENDING) else UpstreamError(message)


def is_event_stream(response: httpx2.Response) -> bool:
    return response.is_success and media_type(response) == EVENT_STREAM


async def read_events(response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent]:
    """A stream's events, until it ends or breaks."""
    # Its Content-Type is replaced because an event stream is UTF-8, whatever charset that names.
    headers = {"content-type": f"{EVENT_STREAM}; charset=utf-8-sig"}
    body = Body(response, _paced(response))
    paced = httpx2.Response(200, headers=headers, stream=body, request=response.request)
    source = httpx2.EventSource(paced, max_event_size=MAX_MESSAGE_BYTES)
    try:
        async with aclosing(paced), aclosing(aiter(source)) as events:  # type: ignore[type-var]
            async for event in events:
                yield event
    except httpx2.SSEError:
        raise UpstreamError(_TOO_LARGE) from None
    except _NETWORK_ERRORS:
        return


async def _paced(response: httpx2.Response) -> AsyncGenerator[bytes]:
    """A stream's bytes, at a rate at which a server that floods it leaves the event loop to the others."""
    lines = 0
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            if lines > _LINES_BETWEEN_PAUSES:
                await asyncio.sleep(lines / _LINES_PER_SECOND)
                lines = 0
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            yield chunk
