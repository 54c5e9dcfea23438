"""One user's HTTP requests to one listed server: what is sent with each, and what may be said of a failure."""

import asyncio
import json
import math
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import ExitStack, aclosing, suppress
from enum import Enum, auto
from typing import Any

import httpx2

from mcp_hub_mcp import NAME, __version__
from mcp_hub_mcp.errors import CallerError, ExpectedError, UpstreamError
from mcp_hub_mcp.gateway.credentials import Access
from mcp_hub_mcp.gateway.credentials.access import CredentialsNeededError, TokenUnavailableError
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.gateway.upstream.errors import NotRunError
from mcp_hub_mcp.gateway.upstream.events import EVENT_STREAM, Event, EventParser
from mcp_hub_mcp.gateway.upstream.large import LARGE_BYTES, MAX_MESSAGE_BYTES, LargeMessages
from mcp_hub_mcp.gateway.upstream.messages import RpcMessage, decode, is_answer, read_messages
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.upstream import retry_after
from mcp_hub_mcp.probe.model import Failure
from mcp_hub_mcp.probe.network import checked_url, encode_headers, explain_network_error
from mcp_hub_mcp.probe.quoting import Quoter
from mcp_hub_mcp.probe.replies import explain_redirect, explain_reply, media_type
from mcp_hub_mcp.runtime.thread_pools import run_by_size

_NETWORK_ERRORS = (httpx2.RequestError, OSError)
# At these, no byte of the request has reached the server.
_BEFORE_SENDING = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_MAX_REDIRECTS = 3
_LINES_PER_SECOND = 20_000  # of one stream. A message takes two or three, however long it is
_LINES_BETWEEN_PAUSES = 500
# How the SDKs for TypeScript, Go and Python word their guard against DNS rebinding.
_WRONG_HOST = re.compile(rb"invalid host|host header|host (?:is )?not allowed", re.IGNORECASE)

AuthFlow = AsyncGenerator[httpx2.Request, httpx2.Response]


class Verdict(Enum):
    """What a 401 or a 403 says about the user's credentials."""

    AT_FAULT = auto()  # and the request was turned away, so it may be sent again with a new token
    SUSPECT = auto()  # the same, but the request may have been acted on, and is not sent again
    ANSWERED = auto()  # as `SUSPECT`, and the response holds the answer, so a need to sign in is only noted
    NOT_AT_FAULT = auto()


Judge = Callable[[httpx2.Response], Awaitable[Verdict]]


async def leave_alone(refusal: httpx2.Response) -> Verdict:
    """The judge of a request whose refusal is no reason to renew a token, or to ask the user for anything."""
    return Verdict.NOT_AT_FAULT


class Channel:
    """Sends requests with nothing of the caller's own request in them. Its cookies are this user's alone.

    It uses no httpx client, which would send a request again after a 401 before anyone had read that answer.
    """

    def __init__(
        self, transport: httpx2.AsyncBaseTransport, access: Access, large: LargeMessages | None = None
    ) -> None:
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
        self._transport = transport
        self._large = large or LargeMessages()
        self._cookies = httpx2.Cookies()

    # Sending

    async def send(
        self,
        method: str,
        headers: Mapping[str, str],
        message: Any = None,
        url: httpx2.URL | None = None,
        *,
        judge: Judge | None = None,
        delivery: Delivery | None = None,
    ) -> httpx2.Response:
        """The response. Its body is still to be read if it is a success, and is its `content` otherwise."""
        delivery = delivery or Delivery()
        body = None if message is None else json.dumps(message, separators=(",", ":")).encode()
        flow = self.access.auth.async_auth_flow(
            self._request(method, url or self.url, {**self._headers, **headers}, body)
        )
        try:
            request = await self._advance(flow, None)
            while request:
                response = await self._follow(request, delivery)
                if response.status_code not in (401, 403, 421):
                    break
                verdict = await judge(response) if judge else Verdict.AT_FAULT
                request = await self._after_refusal(flow, response, verdict, delivery)
            return response
        finally:
            if not flow.ag_running:  # type: ignore[attr-defined]
                await flow.aclose()

    def is_same_origin(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port)

    def _request(self, method: str, url: httpx2.URL, headers: Any, body: bytes | None) -> httpx2.Request:
        extensions = {"mcp.server_url": self.access.url}  # tells the SDK's OAuth whose token to send
        request = httpx2.Request(method, url, headers=headers, content=body, extensions=extensions)
        if self._cookies:
            self._cookies.set_cookie_header(request)
        return request

    async def _advance(self, flow: AuthFlow, response: httpx2.Response | None) -> httpx2.Request | None:
        """The next request that the user's auth wants sent, if any."""

        async def step() -> httpx2.Request | None:
            try:
                return await (flow.asend(response) if response else anext(flow))
            except StopAsyncIteration:
                return None
            except TokenUnavailableError as error:
                raise NotRunError(error.message) from None

        if not self.access.has_oauth:
            return await step()
        # The SDK finishes a renewal even when it is cancelled, or the new token would be lost. We do not wait.
        task = asyncio.create_task(step())
        task.add_done_callback(lambda it: it.cancelled() or it.exception())
        try:
            return await asyncio.shield(task)
        finally:
            task.cancel()

    async def _after_refusal(
        self, flow: AuthFlow, response: httpx2.Response, verdict: Verdict, delivery: Delivery
    ) -> httpx2.Request | None:
        """The request with a new token, if it is to be sent again. Raises if the user must give credentials."""
        is_handshake = not self.is_mcp and response.status_code != 401
        if is_handshake and (response.status_code == 421 or _WRONG_HOST.search(response.content)):
            raise NotRunError(
                "forwarding.host_refused", url=self.quote.url(self.url), status=status_of(response)
            )
        if verdict is Verdict.NOT_AT_FAULT:
            return None
        delivery.may_have_run = verdict is not Verdict.AT_FAULT
        try:
            request = await self._advance(flow, response)
            if is_handshake and not request:  # as many proxies ask for a key
                raise self.access.refused()
        except ExpectedError as error:
            if verdict is Verdict.ANSWERED:
                delivery.notices.append(error.message)
                return None
            if is_handshake and isinstance(error, CredentialsNeededError):
                error.add_context(
                    "forwarding.handshake_forbidden", url=self.quote.url(self.url), status=status_of(response)
                )
            elif reason := self.quote.line(self.words_of(response)):
                error.add_context("forwarding.with_reason", reason=reason)
            raise
        return request if verdict is Verdict.AT_FAULT else None

    async def _follow(self, request: httpx2.Request, delivery: Delivery) -> httpx2.Response:
        """Sends a request, and follows the redirects that keep both its method and its origin."""
        for _ in range(_MAX_REDIRECTS + 1):
            response = await self._send_once(request, delivery)
            if not response.has_redirect_location or any(it.get("id") for it in answers_in(response)):
                return response
            try:
                url = request.url.join(response.headers["location"])
            except (httpx2.InvalidURL, ValueError):
                raise UpstreamError("forwarding.invalid_redirect") from None
            keeps_method = request.method == "GET" or response.status_code in (307, 308)
            if not keeps_method or url.userinfo or not self.is_same_origin(url):
                raise UpstreamError(self._describe_redirect(url))
            delivery.may_have_run = False
            headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"cookie"]
            if "cookie" in self._headers:
                headers.append((b"cookie", self._headers["cookie"]))
            request = self._request(request.method, url, headers, request.content or None)
        raise NotRunError("forwarding.redirect_loop")

    async def _send_once(self, request: httpx2.Request, delivery: Delivery) -> httpx2.Response:
        delivery.may_have_run = True
        try:
            response = await self._transport.handle_async_request(request)
        except ExpectedError:  # the outbound policy's
            delivery.may_have_run = False
            raise
        except _NETWORK_ERRORS as error:
            delivery.may_have_run = not isinstance(error, _BEFORE_SENDING)
            raise self._network_error(error) from None
        response.request = request
        if "set-cookie" in response.headers:
            self._cookies.extract_cookies(response)
        if response.is_success:
            return response
        with ExitStack() as memory:
            body = await self.read(response, memory, LARGE_BYTES)
        response.headers.pop("content-encoding", None)
        return httpx2.Response(response.status_code, headers=response.headers, content=body, request=request)

    # Reading. What a large message takes is given back when `memory` is closed.

    async def read(
        self, response: httpx2.Response, memory: ExitStack, limit: int = MAX_MESSAGE_BYTES
    ) -> bytes:
        """The whole body."""
        body, has_room = bytearray(), False
        try:
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    has_room = await self._make_room(len(body), limit, has_room, memory)
        except _NETWORK_ERRORS as error:
            raise self._network_error(error) from None
        return bytes(body)

    async def events(self, response: httpx2.Response, memory: ExitStack) -> AsyncGenerator[Event]:
        """A stream's events, until it ends or breaks. `memory` is closed after each of them."""
        parser, lines, has_room = EventParser(response.charset_encoding), 0, False
        with suppress(*_NETWORK_ERRORS):
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    # A server that floods its stream must leave the event loop to the others.
                    if lines > _LINES_BETWEEN_PAUSES:
                        await asyncio.sleep(lines / _LINES_PER_SECOND)
                        lines = 0
                    lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
                    for event in parser.feed(chunk):
                        yield event
                        event.data = b""  # or a large one would be kept until the next comes
                        memory.close()
                        has_room = False
                    has_room = await self._make_room(parser.size, MAX_MESSAGE_BYTES, has_room, memory)
            for event in parser.finish():
                yield event

    async def parse(self, data: bytes, memory: ExitStack, charset: str | None = None) -> list[RpcMessage]:
        if len(data) <= LARGE_BYTES:
            return read_messages(data, charset)
        await self._large.wait_to_parse(memory)
        return await run_by_size(len(data), lambda: read_messages(data, charset))

    async def _make_room(self, size: int, limit: int, has_room: bool, memory: ExitStack) -> bool:
        """Waits until a message that has grown to `size` may be read on, and says whether it has taken room."""
        if size > limit:
            raise UpstreamError("forwarding.message_too_large", mib=limit >> 20)
        if size > LARGE_BYTES and not has_room:
            await self._large.wait_to_read(self.url.netloc.decode(), memory)
            return True
        return has_room

    # Describing

    def failure(self, kind: type[UpstreamError], response: httpx2.Response, body: bytes) -> UpstreamError:
        """The error for a response that is not the answer that was asked for."""
        if not self.is_mcp:
            error = kind("forwarding.no_handshake", url=self.quote.url(self.url), status=status_of(response))
        elif response.status_code in (401, 403):  # for which the credentials were found not to be at fault
            reason = self.quote.line(self.words_of(response))
            error = kind("forwarding.refused", status=status_of(response))
            if reason:
                error.add_context("forwarding.with_reason", reason=reason)
        else:
            error = kind(explain_reply(response, body, False, self.quote).message)
        if (seconds := wait_asked_by(response)) is not None:
            error.retry_after = seconds
            error.add_context("forwarding.with_wait", wait=Message("forwarding.wait", seconds=seconds))
        return error

    def words_of(self, response: httpx2.Response, body: bytes | None = None) -> str:
        """The body of a failure, if it may be shown and is not a web page."""
        if not self.is_mcp:
            return ""
        words = decode(response.content if body is None else body, response.charset_encoding)
        # The label alone says little, since Flask, Express and PHP give it to any text.
        return "" if is_labelled_html(response) and words.lstrip().startswith("<") else words

    def _describe_redirect(self, destination: httpx2.URL) -> Message:
        if self.is_mcp:
            return explain_redirect(self.url, destination, self.quote).message
        return Message("forwarding.redirect_not_followed", url=self.quote.url(self.url))

    def _network_error(self, error: Exception) -> UpstreamError:
        message = explain_network_error(error, self.url, False, self.quote).message
        return NotRunError(message) if isinstance(error, _BEFORE_SENDING) else UpstreamError(message)


def status_of(response: httpx2.Response) -> str:
    return f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".rstrip()


def is_event_stream(response: httpx2.Response) -> bool:
    """Its type may be given twice, as when both a server and its framework set it."""
    return response.is_success and media_type(response).startswith(EVENT_STREAM)


def is_labelled_html(response: httpx2.Response) -> bool:
    return media_type(response) == "text/html"


def wait_asked_by(response: httpx2.Response) -> int | None:
    """The seconds of its Retry-After header."""
    seconds = retry_after(response.headers.get("retry-after", ""))
    return None if seconds is None else math.ceil(seconds)


def answers_in(refusal: httpx2.Response) -> list[RpcMessage]:
    """The JSON-RPC answers in a response that is not a success."""
    bodies = [refusal.content]
    if media_type(refusal) == EVENT_STREAM:
        bodies = [event.data for event in EventParser().feed(refusal.content + b"\n\n")]
    messages = (message for body in bodies for message in read_messages(body, refusal.charset_encoding))
    return list(filter(is_answer, messages))
