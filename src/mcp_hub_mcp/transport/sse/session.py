"""One SSE stream: messages in for the SDK's server loop, events out, and the count of replies that it owes.

The SDK's own SseServerTransport spends six tasks on a stream and keeps three copies of its last reply, which
doubles what an idle client costs. Nor can it say when a stream may end without losing a reply.
"""

import asyncio
import random
import secrets
from contextlib import suppress
from functools import partial
from typing import Any, Self

import anyio
from mcp.server import Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp_types import (
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from mcp_hub_mcp.transport.duplex import serve_duplex
from mcp_hub_mcp.transport.middleware.authentication import owner_of
from mcp_hub_mcp.transport.refusal import Refusal

MAX_UNANSWERED = 1000
_PING_SECONDS = 15
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
# Read first on every stream: after a restart, clients reconnect and call with no handshake.
_INITIALIZED = SessionMessage(JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized"))


class Session:
    """One client's open stream. It is also the write stream of the server loop."""

    def __init__(self, opened_by: Scope, send: Send) -> None:
        self.id, self.owner, self.opened_by = secrets.token_hex(16), owner_of(opened_by), opened_by
        self._send = send
        self._inbox, self._unread = anyio.create_memory_object_stream[SessionMessage](MAX_UNANSWERED)
        self._inbox.send_nowait(_INITIALIZED)
        self._owed: list[RequestId] = []
        self._finishing = self._ended = False

    async def serve(self, server: Server[Any], receive: Receive, address: str) -> None:
        """Until the client leaves, or `finish` has its way."""
        with self._inbox, self._unread:
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._write(f"event: endpoint\r\ndata: {address}?session_id={self.id}")
            async with asyncio.TaskGroup() as group:
                watching = group.create_task(self._watch(receive))
                await serve_duplex(server, self._unread, self)
                watching.cancel()
        # Sooner than an EventSource's own 3 s, in which its calls fail, and not all clients at once.
        await self._write(f"retry: {random.randint(100, 1000)}", last=True)

    def accept(self, message: JSONRPCMessage, scope: Scope) -> None:
        """Hand a message to the server, or raise a `Refusal`."""
        metadata = ServerMessageMetadata(request_context=Request(scope))
        try:
            if isinstance(message, JSONRPCRequest):
                if len(self._owed) >= MAX_UNANSWERED:
                    raise anyio.WouldBlock
                metadata.on_request_unanswered = partial(self._settle, message.id)  # when it is cancelled
            self._inbox.send_nowait(SessionMessage(message, metadata))
        except anyio.WouldBlock:
            problem = (
                f"This stream is at the limit of {MAX_UNANSWERED} unanswered requests. Read its replies."
            )
            raise Refusal(429, problem, {"retry-after": "1"}) from None
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise Refusal(404, "This session has ended: open /sse again.") from None
        if isinstance(message, JSONRPCRequest):
            self._owed.append(message.id)

    def finish(self) -> None:
        """End the stream as soon as it owes no reply."""
        self._finishing = True
        if not self._owed:
            self._inbox.close()

    async def send(self, item: SessionMessage, /) -> None:
        await self.emit(message := item.message)
        if isinstance(message, JSONRPCResponse | JSONRPCError) and message.id is not None:
            await self._settle(message.id)

    async def emit(self, message: JSONRPCMessage) -> None:
        await self._write(
            f"event: message\r\ndata: {message.model_dump_json(by_alias=True, exclude_unset=True)}"
        )

    async def aclose(self) -> None:
        """`serve` ends the response itself."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def _settle(self, request_id: RequestId) -> None:
        with suppress(ValueError):
            self._owed.remove(request_id)
        if self._finishing:
            self.finish()

    async def _write(self, event: str, *, last: bool = False) -> None:
        if not self._ended:
            self._ended = last
            body = f"{event}\r\n\r\n".encode()
            await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def _watch(self, receive: Receive) -> None:
        """Ping, so that no proxy takes the stream for dead, until the client leaves. That cancels its calls."""
        while True:
            try:
                async with asyncio.timeout(_PING_SECONDS):
                    if (await receive())["type"] == "http.disconnect":
                        return self._inbox.close()
            except TimeoutError:
                await self._write(": ping")
