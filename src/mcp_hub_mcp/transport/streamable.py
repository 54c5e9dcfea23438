"""`/mcp`: stateless Streamable HTTP, forgiving enough for a bare curl."""

import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette.sse import AppStatus
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_hub_mcp.transport.asgi import replay_body, with_header
from mcp_hub_mcp.transport.middleware.body_limit import read_body
from mcp_hub_mcp.transport.sdk_adapter import accepted_formats, fast_tool_call

_INITIALIZE_DEFAULTS: dict[str, Any] = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "unknown", "version": "0"},
}
_CURL_CONTENT_TYPE = "application/x-www-form-urlencoded"


class StreamableEndpoint:
    """The ASGI app at `/mcp`. It mends what lax clients leave out, and picks the cheapest way to answer.

    `identify_client` turns the name in a client's handshake into that client's id, if it is a known one.
    """

    def __init__(self, server: Server[Any], identify_client: Callable[[str], str | None]) -> None:
        # Otherwise a signal would cut the streams that still owe a reply.
        AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
        self._server = server
        self._identify_client = identify_client
        # A JSON reply costs half of what an event stream does, but only a stream can carry progress.
        self._json_replies = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
        self._streamed_replies = StreamableHTTPSessionManager(server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._json_replies.run(), self._streamed_replies.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await read_body(scope, receive)
        _fill_in_headers(scope)
        request = Request(scope)
        accept = request.headers["accept"]
        accepts_json, accepts_stream = accepted_formats(request)
        if accepts_stream and not accepts_json:
            # The SDK refuses a client that accepts only event streams, so we ask for JSON and convert it.
            accept = "application/json, text/event-stream"
            MutableHeaders(scope=scope)["accept"] = accept
            accepts_json = True
            send = _as_event_stream(send)

        # Searching the bytes, here and for a progress token, spares every other request a second parse.
        if b'"initialize"' in body:
            body, client_name = _complete_initialize(body)
            # No session is kept. A client repeats this header, which tells us later which client is calling.
            if client_id := self._identify_client(client_name):
                send = with_header(send, "mcp-session-id", f"{secrets.token_hex(16)}.{client_id}")
        scope["client_name"] = request.headers.get("mcp-session-id", "").partition(".")[2]

        respond: ASGIApp = self._json_replies.handle_request
        if b'"progressToken"' in body and "text/event-stream" in accept and "json" in accept:
            respond = self._streamed_replies.handle_request
        elif accepts_json and (response := await fast_tool_call(self._server, request, body)):
            respond = response
        await respond(scope, replay_body(body, receive), send)


def _fill_in_headers(scope: Scope) -> None:
    """Gives a request the `Accept` and `Content-Type` that the SDK insists on, where its client chose none."""
    headers = MutableHeaders(scope=scope)
    headers.setdefault("accept", "*/*")
    if headers.get("content-type", _CURL_CONTENT_TYPE) == _CURL_CONTENT_TYPE:
        headers["content-type"] = "application/json"  # a form on another site is stopped by its Origin


def _as_event_stream(send: Send) -> Send:
    """A `send` that turns a successful JSON reply, which the SDK writes on one line, into a stream of one event."""
    is_converting = False
    prefix = b"event: message\r\ndata: "

    async def send_converted(message: Message) -> None:
        nonlocal is_converting, prefix
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if message["status"] == 200 and headers.get("content-type", "").startswith("application/json"):
                is_converting = True
                headers["content-type"] = "text/event-stream; charset=utf-8"
                del headers["content-length"]
        elif is_converting:
            suffix = b"" if message.get("more_body") else b"\r\n\r\n"
            message = {**message, "body": prefix + message.get("body", b"") + suffix}
            prefix = b""  # only the first chunk has it
        await send(message)

    return send_converted


def _complete_initialize(body: bytes) -> tuple[bytes, str]:
    """An `initialize` request with defaults for what it leaves out, and the name of its client.

    Any other body comes back as it is, with no name.
    """
    with suppress(ValueError, TypeError, KeyError):  # the SDK says what is wrong with it
        message = json.loads(body)
        if message["method"] == "initialize":
            params = _INITIALIZE_DEFAULTS | (message.get("params") or {})
            completed = json.dumps(message | {"params": params}).encode()
            return completed, str(params["clientInfo"]["name"])
    return body, ""
