"""One conversation with one URL over one HTTP transport, with every request and reply watched."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import NoReturn

import anyio
import anyio.lowlevel
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import jsonrpc_message_adapter

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.probe.body import Body
from mcp_hub_mcp.probe.conversation import MAX_BYTES, Conversation
from mcp_hub_mcp.probe.model import Cause, Failure, HttpTransport, Success
from mcp_hub_mcp.probe.network import explain_network_error
from mcp_hub_mcp.probe.quoting import WINDOW, Quoter
from mcp_hub_mcp.probe.replies import explain_redirect, explain_reply, media_type

NETWORK_ERRORS = (httpx2.RequestError, OSError, UnicodeError, ExpectedError)

_MAX_REDIRECTS = 10
_ERROR_BODY_SECONDS = 1
_ENDPOINT_SECONDS = 5  # an SSE server names its endpoint as soon as the stream is open
_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\r?\ndata: ?(\S+)\r?\n", re.MULTILINE)
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n", b"\r\r")
_ENDPOINT_FIX = Message("probe.sse_endpoint_fix")


@dataclass(frozen=True)
class Route:
    """What all attempts at an endpoint share."""

    network: httpx2.AsyncBaseTransport
    via_proxy: bool
    headers: httpx2.Headers
    quote: Quoter
    max_bytes: int
    revision: str


class HttpAttempt(httpx2.AsyncBaseTransport):
    """Stands between the SDK and the network, where a 401 can still be told from a 500."""

    def __init__(self, route: Route, url: httpx2.URL, transport: HttpTransport, seconds: float) -> None:
        self._route = route
        self._url = url
        self._is_sse = transport == "sse"
        self._conversation = Conversation(transport, seconds, route.quote, route.max_bytes, route.revision)
        self._redirects = 0
        self._stream_opened = anyio.Event()
        self._refusal: Failure | None = None

    @property
    def passed_handshake(self) -> bool:
        return self._conversation.step != "initialize"

    async def run(self) -> Success | Failure:
        # The conversation has the deadline. The client is this attempt's own, since it keeps cookies.
        client = httpx2.AsyncClient(transport=self, headers=self._route.headers, timeout=None)
        if self._is_sse:
            connection = sse_client(
                str(self._url), httpx_client_factory=lambda *_, **__: client, max_sse_event_size=2 * MAX_BYTES
            )
        else:
            connection = streamable_http_client(
                str(self._url), http_client=client, max_sse_event_size=2 * MAX_BYTES
            )
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._expect_endpoint)
            outcome = await self._conversation.run(connection)
            tasks.cancel_scope.cancel()

        if isinstance(outcome, Success) or self.passed_handshake:
            return outcome
        awaits_endpoint = self._stream_opened.is_set() and not self._conversation.connected
        if awaits_endpoint and outcome.cause in (Cause.TIMEOUT, Cause.PROTOCOL_ERROR):
            return self._no_endpoint()
        return self._refusal or outcome

    async def _expect_endpoint(self) -> None:
        """Give up early on a silent SSE stream, which is what many Streamable HTTP servers open for a GET."""
        await self._stream_opened.wait()
        await anyio.sleep(_ENDPOINT_SECONDS)
        if not self._conversation.connected:
            self._conversation.fail(self._no_endpoint())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Streamable HTTP's GET stream and closing DELETE are optional, and clients work on when they fail.
        essential = self._is_sse or request.method == "POST"
        try:
            response = await self._route.network.handle_async_request(request)
        except NETWORK_ERRORS as error:
            if essential:
                await self._stop(self._network_failure(error))
            raise
        response.request = request

        if essential and not response.is_success:
            return await self._handle_unsuccessful(response)
        if not response.is_success:
            await response.aclose()
            return httpx2.Response(405)
        if self._is_sse and request.method == "GET":
            if media_type(response) != "text/event-stream":
                await self._stop(self._explain(response, await self._start_of_body(response)))
            self._stream_opened.set()
        elif not self._is_sse and _expects_answer(request) and media_type(response) != "text/event-stream":
            return await self._handle_json(response)
        return _with_body(response, Body(response, self._chunks(response, essential)))

    async def _handle_unsuccessful(self, response: httpx2.Response) -> httpx2.Response:
        request, status = response.request, response.status_code
        body = await self._start_of_body(response)
        if response.has_redirect_location:
            await self._check_redirect(response)
        elif self._is_sse and request.method == "POST" and status in (404, 405):
            address = self._route.quote.url(request.url)
            message = Message("probe.sse_endpoint_fails", url=address, status=status)
            await self._stop(Failure(Cause.BAD_SSE_ENDPOINT, message, _ENDPOINT_FIX))
        elif not self._is_sse and status in (400, 404) and not self.passed_handshake:
            # This is also how a server with no handshake refuses one, so `server/discover` gets its turn.
            self._refusal = self._refusal or self._explain(response, body)
        else:
            await self._stop(self._explain(response, body))
        return _with_body(response, httpx2.ByteStream(body))

    async def _check_redirect(self, response: httpx2.Response) -> None:
        """Let the SDK follow a redirect only within the origin, and only if the message is sent again."""
        source = response.request.url
        try:
            destination = source.join(response.headers["location"])
        except (httpx2.InvalidURL, ValueError):
            await self._stop(self._explain(response, b""))
        keeps_message = response.request.method == "GET" or response.status_code in (307, 308)
        self._redirects += 1
        if self._redirects > _MAX_REDIRECTS:
            message = Message("probe.redirect_loop", url=self._route.quote.url(self._url))
            await self._stop(Failure(Cause.REDIRECT, message, Message("probe.redirect_loop_fix")))
        if not keeps_message or not _same_origin(source, destination):
            await self._stop(explain_redirect(source, destination, self._route.quote))

    async def _handle_json(self, response: httpx2.Response) -> httpx2.Response:
        if media_type(response) != "application/json":
            await self._stop(self._explain(response, await self._start_of_body(response)))
        async with aclosing(response), aclosing(self._chunks(response, essential=True)) as chunks:
            body = b"".join([chunk async for chunk in chunks])
        try:
            jsonrpc_message_adapter.validate_json(body, by_name=False)
        except ValueError:
            await self._stop(self._explain(response, body))
        return _with_body(response, httpx2.ByteStream(body))

    async def _chunks(self, response: httpx2.Response, essential: bool) -> AsyncGenerator[bytes]:
        """The body, counted after decompression. An event stream's start is checked for an SSE endpoint."""
        self._redirects = 0
        is_stream = media_type(response) == "text/event-stream"
        start = b""
        try:
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    events = sum(map(chunk.count, _EVENT_ENDS)) if is_stream else 0
                    if not self._conversation.count(len(chunk), events):
                        await anyio.lowlevel.checkpoint()
                        return
                    if essential and is_stream and len(start) < WINDOW:
                        start += chunk
                        await self._check_endpoint(start)
                    yield chunk
        except NETWORK_ERRORS as error:
            if self._is_sse or (essential and not is_stream):  # Streamable HTTP can resume a broken stream
                await self._stop(self._network_failure(error))
            raise

    async def _check_endpoint(self, start_of_stream: bytes) -> None:
        event = _ENDPOINT_EVENT.search(start_of_stream)
        if not event:
            return
        quote = self._route.quote
        if not self._is_sse:
            message = Message("probe.sse_session", url=quote.url(self._url))
            await self._stop(Failure(Cause.NOT_MCP, message, Message("probe.sse_session_fix")))
        endpoint = self._url.join(event[1].decode(errors="replace"))
        if not _same_origin(self._url, endpoint):
            message = Message("probe.sse_endpoint_elsewhere", url=quote.url(endpoint))
            await self._stop(Failure(Cause.BAD_SSE_ENDPOINT, message, _ENDPOINT_FIX))

    async def _start_of_body(self, response: httpx2.Response) -> bytes:
        """Enough of a body to quote. A slow or broken body is no error here: the status is what gets reported."""
        body = b""
        async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
            with anyio.move_on_after(_ERROR_BODY_SECONDS), suppress(*NETWORK_ERRORS):
                async for chunk in chunks:
                    body += chunk
                    if len(body) > WINDOW:
                        return body
                return body
        return body.rpartition(b" ")[0]  # it broke off, perhaps in the middle of a secret

    async def _stop(self, failure: Failure) -> NoReturn:
        self._conversation.fail(failure)
        await anyio.lowlevel.checkpoint()  # raises the cancellation
        raise httpx2.TransportError(failure.cause)  # reached only inside a shielded scope

    def _explain(self, response: httpx2.Response, body: bytes) -> Failure:
        return explain_reply(response, body, self._route.via_proxy, self._route.quote)

    def _network_failure(self, error: Exception) -> Failure:
        return explain_network_error(error, self._url, self._route.via_proxy, self._route.quote)

    def _no_endpoint(self) -> Failure:
        message = Message("probe.sse_endpoint_missing", url=self._route.quote.url(self._url))
        return Failure(Cause.BAD_SSE_ENDPOINT, message, _ENDPOINT_FIX)


def _with_body(response: httpx2.Response, decoded_body: httpx2.AsyncByteStream) -> httpx2.Response:
    headers = response.headers.copy()
    headers.pop("content-encoding", None)
    return httpx2.Response(response.status_code, headers=headers, stream=decoded_body)


def _expects_answer(request: httpx2.Request) -> bool:
    """Whether it carries a JSON-RPC request, which must be answered, and not a notification or a response."""
    return request.method == "POST" and {"id", "method"} <= json.loads(request.read()).keys()


def _same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)
