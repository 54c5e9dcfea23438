"""`/sse` with `/messages`: the deprecated transport that Roo Code and its kin still use."""

import gc
import re
from contextlib import suppress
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

from mcp_hub_mcp.runtime.metrics import OPEN_STREAMS
from mcp_hub_mcp.transport.middleware.authentication import owner_of
from mcp_hub_mcp.transport.middleware.body_limit import read_body
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.transport.sse.session import Session

if TYPE_CHECKING:
    from mcp_hub_mcp.transport.sse.relay import Replicas

_COLLECT_AFTER = 1000
_SESSION_ID = re.compile(rb"\bsession_id=([0-9a-f]{32})\b")


class SseEndpoints:
    def __init__(
        self, server: Server[Any], prefix: str, max_streams: int, replicas: "Replicas | None"
    ) -> None:
        self._server, self._max_streams, self._replicas = server, max_streams, replicas
        self._address = quote(f"{prefix}/messages")
        self._sessions: dict[str, Session] = {}
        self._closing = False
        self._uncollected = 0
        OPEN_STREAMS.set_function(lambda: len(self._sessions))

    async def close(self) -> None:
        """Take no more messages. Each stream ends by itself, so that a slow call holds up no other client."""
        self._closing = True
        if self._replicas:
            await self._replicas.leave_all()
        for session in self._sessions.values():
            session.finish()

    async def stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":  # a HEAD would hold a stream that nobody can read
            raise Refusal(405, "Open /sse with GET.", {"allow": "GET"})
        if len(self._sessions) >= self._max_streams:
            message = (
                f"The limit of {self._max_streams} open streams (MCP_HUB_MAX_STREAMS) is reached. Use /mcp."
            )
            raise Refusal(503, message, {"retry-after": "30"})
        session = Session(scope, send)
        self._sessions[session.id] = session
        if self._closing:  # and not a 503, after which an EventSource would never try again
            session.finish()
        try:
            if self._replicas:  # before the client learns the address, or its first POST could be lost
                await self._replicas.listen(session.id, session.owner, partial(_relayed, session))
            await session.serve(self._server, receive, self._address)
        finally:
            del self._sessions[session.id]
            if self._replicas:
                self._replicas.leave(session.id, session.owner)
            self._collect()

    async def message(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await read_body(scope, receive)
        if not (found := _SESSION_ID.search(scope["query_string"])):
            raise Refusal(400, "session_id is missing or malformed. Post to the address that /sse announces.")
        message, session_id, owner = _parsed(body), found[1].decode(), owner_of(scope)
        if (session := self._sessions.get(session_id)) and session.owner == owner:
            if self._closing:
                raise Refusal(503, "This server is restarting. Open /sse again.", {"retry-after": "1"})
            session.accept(message, scope)
        elif not (
            self._replicas
            and await self._replicas.relay(session_id, owner, scope.get("request_id", ""), body)
        ):
            raise Refusal(
                404,
                "No such session: open /sse again. If several replicas serve this address, "
                "they need MCP_HUB_REDIS_URL, or clients must use /mcp.",
            )
        await Response("Accepted", 202)(scope, receive, send)

    def _collect(self) -> None:
        """The SDK leaves 12 KB of cycles for each stream, too old for any but the collector's rare full pass."""
        self._uncollected += 1
        # A pass costs time for each stream still open, so it waits until more than that many have ended.
        if self._uncollected >= max(_COLLECT_AFTER, 2 * len(self._sessions)) and not self._closing:
            self._uncollected = 0
            gc.collect()


async def _relayed(session: Session, request_id: str, body: bytes) -> None:
    """A POST that another replica has answered. The relay reaches a stream only under its owner's identity."""
    message = _parsed(body)
    try:
        session.accept(message, {**session.opened_by, "request_id": request_id})
    except Refusal as refusal:
        if isinstance(message, JSONRPCRequest):
            error = ErrorData(code=-32000, message=str(refusal))
            await session.emit(JSONRPCError(jsonrpc="2.0", id=message.id, error=error))


def _parsed(body: bytes) -> JSONRPCMessage:
    with suppress(ValidationError):
        message = jsonrpc_message_adapter.validate_json(body, by_name=False)
        # A request with no usable id parses as a notification, and its client would wait for ever.
        if not isinstance(message, JSONRPCNotification) or message.method.startswith("notifications/"):
            return message
    raise Refusal(400, "The body is not a JSON-RPC message: one object, with an id if it is a request.")
