"""All that depends on the MCP SDK's internals: private names, and public ones that its guides do not promise.

The SDK's minor version is pinned for this module's sake. When raising it, read this file against the new source;
tests/transport/test_sdk_adapter.py checks that the fast path still answers as the SDK does.
"""

import asyncio
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NoReturn, Self, cast

import anyio
from mcp.server import Server
from mcp.server._otel import OpenTelemetryMiddleware
from mcp.server.connection import Connection
from mcp.server.context import ServerMiddleware
from mcp.server.runner import modern_error_data, serve_dual_era_loop, serve_one
from mcp.server.stdio import _claim_fd, _open_stdin_diversion, stdio_server
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.shared.transport_context import TransportContext
from mcp_types import (
    DEFAULT_NEGOTIATED_VERSION,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

Incoming = SessionMessage | Exception  # an exception stands for a message that could not be parsed
SendMessage = Callable[[JSONRPCMessage], Awaitable[None]]


def replace_tracing(server: Server[Any], middleware: ServerMiddleware[Any] | None) -> None:
    """Puts `middleware`, if any, in place of the SDK's OpenTelemetry layer, which costs CPU even when it is off."""
    others = [layer for layer in server.middleware if not isinstance(layer, OpenTelemetryMiddleware)]
    server.middleware[:] = [middleware, *others] if middleware else others


# Connections that stay open in both directions: stdio, and an SSE session.


async def serve_duplex(server: Server[Any], incoming: AsyncIterable[Incoming], send: SendMessage) -> None:
    """Serves one connection until `incoming` ends.

    A connection speaks either the revisions that have a handshake or those that have none, and the SDK lets the
    first request decide. We do not let `server/discover` decide: a client that tires of waiting for its answer,
    as it may while we start, falls back to `initialize`, which would then be refused for good.
    """

    async def without_early_discovery() -> AsyncIterator[Incoming]:
        is_decided = False
        async for item in incoming:
            if (
                not is_decided
                and isinstance(item, SessionMessage)
                and isinstance(item.message, JSONRPCRequest)
            ):
                if item.message.method == "server/discover":
                    await send(await _answer_on_new_connection(server, item))
                    continue
                is_decided = True
            yield item

    # The SDK declares its own stream types, but only iterates over the first, and sends to the second.
    read_stream = cast("Any", without_early_discovery())
    write_stream = cast("Any", _WriteStream(send))
    await serve_dual_era_loop(server, read_stream, write_stream, lifespan_state=None)


async def _answer_on_new_connection(server: Server[Any], request: SessionMessage) -> JSONRPCMessage:
    requests, server_reads = anyio.create_memory_object_stream[Incoming](1)
    server_writes, replies = anyio.create_memory_object_stream[SessionMessage](1)
    with requests, server_reads, server_writes, replies:
        async with asyncio.TaskGroup() as group:
            group.create_task(serve_dual_era_loop(server, server_reads, server_writes, lifespan_state=None))
            requests.send_nowait(request)
            reply = await replies.receive()
            requests.close()
    return reply.message


class _WriteStream:
    """A function in the shape of the SDK's write stream. Closing it does nothing: the transport owns the wire."""

    def __init__(self, send: SendMessage) -> None:
        self._send = send

    async def send(self, item: SessionMessage, /) -> None:
        await self._send(item.message)

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        pass


def skip_handshake() -> SessionMessage:
    """A message after which `serve_duplex` takes calls with no handshake. A real one is still answered."""
    return SessionMessage(JSONRPCNotification(jsonrpc="2.0", method="notifications/initialized"))


def posted_message(
    message: JSONRPCMessage, request: Request, on_unanswered: Callable[[], Awaitable[None]] | None
) -> SessionMessage:
    """A message that came by HTTP, for `serve_duplex`. `on_unanswered` runs if it is cancelled with no reply."""
    metadata = ServerMessageMetadata(request_context=request, on_request_unanswered=on_unanswered)
    return SessionMessage(message, metadata)


# Stdio.


def claim_stdin() -> BinaryIO:
    """Moves the client's pipe off descriptor 0, for good, and returns it.

    On Windows no native library can be loaded while a thread blocks on descriptor 0. The SDK moves the pipe by
    itself only for its own reader, whose thread cannot be abandoned, so that no signal could end the process.
    The pipe is never moved back, since our thread may still be reading it.
    """
    stdin, _move_back = _claim_fd(0, sys.stdin, "rb", _open_stdin_diversion)
    return stdin


@asynccontextmanager
async def open_stdio(lines: AsyncIterator[str]) -> AsyncIterator[tuple[AsyncIterable[Incoming], SendMessage]]:
    """The SDK's stdio transport on our own source of lines: their messages, and a function that writes one."""
    # The SDK declares a file, but only iterates over it. Closing the write stream lets it flush and stop.
    async with (
        stdio_server(stdin=cast("Any", lines)) as (read_stream, write_stream),
        read_stream,
        write_stream,
    ):

        async def send(message: JSONRPCMessage) -> None:
            await write_stream.send(SessionMessage(message))

        yield read_stream, send


# Streamable HTTP.


def accepted_formats(request: Request) -> tuple[bool, bool]:
    """Whether the client accepts JSON, and whether it accepts an event stream, as the SDK reads `Accept`."""
    return check_accept_headers(request)


async def fast_tool_call(server: Server[Any], request: Request, body: bytes) -> Response | None:
    """The JSON reply to a plain `tools/call` of the revisions before 2026-07-28, or None for any other request.

    For each such call the SDK builds a transport, streams and three tasks, which triples the cost of a cached
    one. This serves it the way that the SDK serves the newer revisions. The client must accept JSON.
    """
    revision = request.headers.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)
    is_json = request.headers["content-type"].partition(";")[0] == "application/json"
    if not (revision in HANDSHAKE_PROTOCOL_VERSIONS and request.method == "POST" and is_json):
        return None
    try:
        call = JSONRPCRequest.model_validate_json(body, by_name=False)
    except ValidationError:
        return None
    if call.method != "tools/call":
        return None

    context = _ReplyOnlyContext(call.id, ServerMessageMetadata(request_context=request))
    connection = Connection.from_envelope(revision, None, None)
    reply: JSONRPCResponse | JSONRPCError
    try:
        result = await serve_one(
            server, context, call.method, call.params, connection=connection, lifespan_state=None
        )
        reply = JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
    except Exception as error:  # noqa: BLE001 (the SDK words it, and logs what it did not expect)
        reply = JSONRPCError(jsonrpc="2.0", id=call.id, error=modern_error_data(error))
    return Response(reply.model_dump_json(by_alias=True, exclude_unset=True), media_type="application/json")


@dataclass
class _ReplyOnlyContext:
    """The SDK's `DispatchContext` for a JSON response, where nothing but the reply can reach the client."""

    request_id: RequestId
    message_metadata: ServerMessageMetadata
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)
    transport = TransportContext(kind="streamable-http", can_send_request=False)
    can_send_request = False

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: object = None
    ) -> NoReturn:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> None:
        pass

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        pass
