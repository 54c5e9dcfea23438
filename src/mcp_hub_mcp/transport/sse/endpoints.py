"""`/sse` with `/messages`: the deprecated transport that Roo Code and its kin still use.

A client opens a stream with GET /sse, and is told an address under /messages. It posts each message there, and
reads the replies from the stream.
"""

import gc
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from mcp.server import Server
from mcp_types import (
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.metrics import OPEN_STREAMS
from mcp_hub_mcp.transport.asgi import identity_of, owner_of, proxy_id_of, with_proxy_id
from mcp_hub_mcp.transport.middleware.body_limit import read_body
from mcp_hub_mcp.transport.refusal import SERVER_ERROR, Refusal
from mcp_hub_mcp.transport.sse.session import Posted, SseSession

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas

_STREAMS_PER_COLLECTION = 1000
_SESSION_ID = re.compile(rb"\bsession_id=([0-9a-f]{32})\b")


class SseEndpoints:
    """The two ASGI apps of the transport, and the sessions that are open on this replica."""

    def __init__(
        self, server: Server[Any], prefix: str, max_streams: int, replicas: "Replicas | None"
    ) -> None:
        self._server = server
        self._messages_path = quote(f"{prefix}/messages")
        self._max_streams = max_streams
        self._replicas = replicas
        self._sessions: dict[str, SseSession] = {}
        self._closing = False
        self._ended_since_collection = 0
        OPEN_STREAMS.set_function(lambda: len(self._sessions))

    async def close(self) -> None:
        """Takes no more messages. Each stream ends by itself, so that a slow call holds up no other client."""
        self._closing = True
        if self._replicas:
            await self._replicas.leave_all()
        for session in self._sessions.values():
            session.drain()

    def end_streams_of(self, owners: Collection[str]) -> None:
        for session in self._sessions.values():
            if session.owner in owners:
                session.end()

    async def open_stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":  # a HEAD would hold a stream that nobody can read
            raise Refusal(405, Message("transport.sse_needs_get"), {"allow": "GET"})
        if len(self._sessions) >= self._max_streams:
            message = Message("transport.too_many_streams", limit=self._max_streams)
            raise Refusal(503, message, {"retry-after": "30"})
        session = SseSession(scope, send)
        self._sessions[session.id] = session
        if self._closing:  # the stream opens and ends at once. After a 503, an EventSource never reconnects
            session.drain()
        try:
            if self._replicas:  # before the client learns the address, or its first POST could be lost
                await self._replicas.listen(session.id, session.owner, partial(_accept_relayed, session))
            await session.serve(self._server, receive, self._messages_path)
        finally:
            del self._sessions[session.id]
            if self._replicas:
                self._replicas.leave(session.id, session.owner)
            self._collect_garbage_if_due()

    async def post_message(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await read_body(scope, receive)
        if not (found := _SESSION_ID.search(scope["query_string"])):
            raise Refusal(400, Message("transport.bad_session_id"))
        session_id = found[1].decode()
        message = _parse_message(body)

        session = self._sessions.get(session_id)
        if session and session.owner == owner_of(scope):
            if self._closing:
                raise Refusal(503, Message("transport.restarting"), {"retry-after": "1"})
            session.accept(message, scope)
        elif not await self._relay(session_id, scope, body):
            raise Refusal(404, Message("transport.unknown_session"))
        await Response("Accepted", 202)(scope, receive, send)

    async def _relay(self, session_id: str, scope: Scope, body: bytes) -> bool:
        """Passes a message to the replica that holds its session. Returns whether there is one."""
        if self._replicas is None:
            return False
        posted = Posted(scope.get("request_id", ""), proxy_id_of(scope), identity_of(scope).groups, body)
        return await self._replicas.relay(session_id, owner_of(scope), posted)

    def _collect_garbage_if_due(self) -> None:
        """Runs a full garbage collection once enough streams have ended.

        The SDK leaves 12 KB of reference cycles for each, in the oldest generation, which Python seldom collects.
        """
        self._ended_since_collection += 1
        # A pass costs time for each stream still open, so it waits until more than that many have ended.
        due_at = max(_STREAMS_PER_COLLECTION, 2 * len(self._sessions))
        if self._ended_since_collection >= due_at and not self._closing:
            self._ended_since_collection = 0
            gc.collect()


async def _accept_relayed(session: SseSession, posted: Posted) -> None:
    """Takes a message that was posted to another replica.

    It runs as the owner who opened the stream, since the relay brings only their messages. Its ids and groups are
    those of its own POST: a stream can outlive many tokens.
    """
    identity = replace(identity_of(session.scope), groups=posted.groups, groups_as_of=None)
    scope = {**session.scope, "request_id": posted.request_id, "identity": identity}
    message = _parse_message(posted.body)
    try:
        session.accept(message, with_proxy_id(scope, posted.proxy_id))
    except Refusal as refusal:
        if isinstance(message, JSONRPCRequest):  # the POST has had its 202, so the stream must say it
            error = ErrorData(code=SERVER_ERROR, message=str(refusal))
            await session.send_message(JSONRPCError(jsonrpc="2.0", id=message.id, error=error))


def _parse_message(body: bytes) -> JSONRPCMessage:
    with suppress(ValidationError):
        message = jsonrpc_message_adapter.validate_json(body, by_name=False)
        # A request with no usable id parses as a notification, and its client would wait for ever.
        if not isinstance(message, JSONRPCNotification) or message.method.startswith("notifications/"):
            return message
    raise Refusal(400, Message("transport.body_not_json_rpc"))
