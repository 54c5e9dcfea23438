"""One SSE stream: messages in for the SDK's server loop, events out, and the replies that it still owes.

The SDK's own SseServerTransport spends six tasks on a stream and keeps three copies of its last reply, which
doubles what an idle client costs. Nor can it say when a stream may end without losing a reply.
"""

import asyncio
import json
import random
import secrets
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote

import anyio
from mcp.server import Server
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCRequest, JSONRPCResponse, RequestId
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport.asgi import owner_of, proxy_id_of
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.transport.sdk_adapter import Incoming, posted_message, serve_duplex, skip_handshake

_MAX_UNANSWERED = 1000
_PING_SECONDS = 15
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx would hold events back
]


class Posted(NamedTuple):
    """A message, with the ids of the POST that brought it, which may be empty, and the groups in its token."""

    request_id: str  # for the log. It has no white space
    proxy_id: str  # its `X-Request-ID`, by which a resent write is known
    groups: frozenset[str] | None
    body: bytes

    def encode(self) -> bytes:
        groups = "" if self.groups is None else quote(json.dumps(list(self.groups)))
        return f"{self.request_id} {groups} {self.proxy_id}\n".encode() + self.body

    @classmethod
    def decode(cls, published: bytes) -> Self:
        ids, _, body = published.partition(b"\n")
        request_id, _, rest = ids.decode().partition(" ")
        groups, _, proxy_id = rest.partition(" ")
        return cls(request_id, proxy_id, frozenset(json.loads(unquote(groups))) if groups else None, body)


class _State(Enum):
    OPEN = auto()
    DRAINING = auto()  # the server is stopping, and the stream ends when every request has its reply
    ENDED = auto()  # the last event has been written


class SseSession:
    """One client's open stream. `scope` and `send` are those of the GET request that opened it."""

    def __init__(self, scope: Scope, send: Send) -> None:
        self.id = secrets.token_hex(16)
        self.owner = owner_of(scope)
        self.scope = scope
        self._send = send
        self._to_server, self._from_client = anyio.create_memory_object_stream[Incoming](_MAX_UNANSWERED)
        # After a restart, clients reconnect and call with no new handshake.
        self._to_server.send_nowait(skip_handshake())
        self._unanswered: list[RequestId] = []
        self._from_proxy: dict[RequestId, tuple[str, JSONRPCRequest]] = {}  # of those, with the proxy's id
        self._state = _State.OPEN

    async def serve(self, server: Server[Any], receive: Receive, messages_path: str) -> None:
        """Streams until the client leaves, or until `drain` has been called and no reply is owed."""
        with self._to_server, self._from_client:
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._write(f"event: endpoint\r\ndata: {messages_path}?session_id={self.id}")
            async with asyncio.TaskGroup() as group:
                pinging = group.create_task(self._ping_until_disconnect(receive))
                await serve_duplex(server, self._from_client, self._send_from_server)
                pinging.cancel()
        # When to reconnect, in ms: sooner than an EventSource's own 3 s, in which its calls fail, and not all
        # clients at once.
        await self._write(f"retry: {random.randint(100, 1000)}", last=True)

    def accept(self, message: JSONRPCMessage, scope: Scope) -> None:
        """Hands the server a message that was posted under `scope`, or raises a `Refusal`."""
        on_unanswered, proxy_id = None, proxy_id_of(scope)
        if isinstance(message, JSONRPCRequest):
            if self._from_proxy.get(message.id) == (proxy_id, message):
                return  # a proxy has sent it again. A second reply could overtake the real one
            if len(self._unanswered) >= _MAX_UNANSWERED:
                raise _too_many_unanswered()
            on_unanswered = partial(self._mark_answered, message.id)
        try:
            self._to_server.send_nowait(posted_message(message, Request(scope), on_unanswered))
        except anyio.WouldBlock:
            raise _too_many_unanswered() from None
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise Refusal(404, Message("transport.session_ended")) from None
        if isinstance(message, JSONRPCRequest):
            self._unanswered.append(message.id)
            if proxy_id:
                self._from_proxy[message.id] = (proxy_id, message)

    def drain(self) -> None:
        """Ends the stream as soon as it owes no reply."""
        if self._state is _State.OPEN:
            self._state = _State.DRAINING
        if not self._unanswered:
            self._to_server.close()

    def end(self) -> None:
        """Ends the stream now, and cancels its calls."""
        self._to_server.close()

    async def send_message(self, message: JSONRPCMessage) -> None:
        data = message.model_dump_json(by_alias=True, exclude_unset=True)
        await self._write(f"event: message\r\ndata: {data}")

    async def _send_from_server(self, message: JSONRPCMessage) -> None:
        await self.send_message(message)
        if isinstance(message, JSONRPCResponse | JSONRPCError) and message.id is not None:
            await self._mark_answered(message.id)

    async def _mark_answered(self, request_id: RequestId) -> None:
        """Notes that a request is owed nothing more: it has its reply, or was cancelled."""
        self._from_proxy.pop(request_id, None)
        with suppress(ValueError):
            self._unanswered.remove(request_id)
        if self._state is _State.DRAINING and not self._unanswered:
            self._to_server.close()

    async def _write(self, event: str, *, last: bool = False) -> None:
        if self._state is _State.ENDED:
            return
        if last:
            self._state = _State.ENDED
        body = f"{event}\r\n\r\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def _ping_until_disconnect(self, receive: Receive) -> None:
        """Pings, so that no proxy takes the stream for dead. When the client leaves, its calls are cancelled."""
        while True:
            try:
                async with asyncio.timeout(_PING_SECONDS):
                    event = await receive()
            except TimeoutError:
                await self._write(": ping")
                continue
            if event["type"] == "http.disconnect":
                self._to_server.close()
                return


def _too_many_unanswered() -> Refusal:
    problem = Message("transport.too_many_unanswered", limit=_MAX_UNANSWERED)
    return Refusal(429, problem, {"retry-after": "1"})
