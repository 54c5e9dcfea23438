"""`/mcp`: stateless Streamable HTTP, forgiving enough for a bare curl."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp.server import Server
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette.sse import AppStatus
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from mcp_hub_mcp.install import client_called
from mcp_hub_mcp.transport.middleware.body_limit import read_body, replaying
from mcp_hub_mcp.transport.middleware.host_check import adding_header
from mcp_hub_mcp.transport.sdk_adapter import plain_call

_HELLO: dict[str, Any] = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "unknown", "version": "0"},
}
_CURL_TYPE = "application/x-www-form-urlencoded"


class StreamableEndpoint:
    def __init__(self, server: Server[Any]) -> None:
        AppStatus.enable_automatic_graceful_drain = False  # or a signal would cut streams that owe a reply
        self._server = server
        # A JSON reply costs half of what an event stream does, but only a stream can carry progress.
        self._plain = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
        self._streaming = StreamableHTTPSessionManager(server, stateless=True)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._plain.run(), self._streaming.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await read_body(scope, receive)
        takes_json, takes_stream = check_accept_headers(Request(scope))
        headers = MutableHeaders(scope=scope)
        accept = headers.setdefault("accept", "*/*")
        if takes_stream and not takes_json:
            # The SDK refuses a client that takes only event streams, though it would often send one.
            accept = headers["accept"] = "application/json, text/event-stream"
            send = _as_event_stream(send)
        if headers.get("content-type", _CURL_TYPE) == _CURL_TYPE:
            headers["content-type"] = "application/json"  # a form on another site is stopped by its Origin
        if b'"initialize"' in body:
            body, name = _completed(body)
            # No session is kept. The id only has a client that we know name itself in each later request.
            if client := client_called(name):
                send = adding_header(send, b"mcp-session-id", f"{secrets.token_hex(16)}.{client.id}".encode())
        scope["client_name"] = headers.get("mcp-session-id", "").partition(".")[2]
        wants_progress = b'"progressToken"' in body and "text/event-stream" in accept and "json" in accept
        if wants_progress:
            await self._streaming.handle_request(scope, replaying(body, receive), send)
        else:
            reply = await plain_call(self._server, Request(scope), body) or self._plain.handle_request
            await reply(scope, replaying(body, receive), send)


def _as_event_stream(send: Send) -> Send:
    """Sends a successful JSON reply, which the SDK writes on one line, as a stream of one event."""
    before_body: bytes | None = None  # None while nothing is being converted

    async def converting(message: Message) -> None:
        nonlocal before_body
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            if message["status"] == 200 and headers.get("content-type", "").startswith("application/json"):
                headers["content-type"] = "text/event-stream; charset=utf-8"
                del headers["content-length"]
                before_body = b"event: message\r\ndata: "
        elif before_body is not None:
            after_body = b"" if message.get("more_body") else b"\r\n\r\n"
            message = {**message, "body": before_body + message.get("body", b"") + after_body}
            before_body = b""
        await send(message)

    return converting


def _completed(body: bytes) -> tuple[bytes, str]:
    """An `initialize` with whatever it leaves out filled in, and the name of its client."""
    with suppress(ValueError, TypeError, KeyError):
        message = json.loads(body)
        if message["method"] == "initialize":
            params = _HELLO | (message.get("params") or {})
            return json.dumps(message | {"params": params}).encode(), str(params["clientInfo"]["name"])
    return body, ""
