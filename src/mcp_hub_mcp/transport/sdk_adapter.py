"""A plain `tools/call` of the revisions before 2026-07-28, served the way that the SDK serves the newer ones.

For each such request its own path builds a transport, streams and three tasks, which triples the cost of a cached
call. Anything unusual is still left to it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import anyio
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import modern_error_data, serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import DEFAULT_NEGOTIATED_VERSION, JSONRPCError, JSONRPCRequest, JSONRPCResponse, RequestId
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response


@dataclass
class _Exchange:
    """The SDK's `DispatchContext` where nothing but the reply can reach the client."""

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


async def plain_call(server: Server[Any], request: Request, body: bytes) -> Response | None:
    """The reply, or None if the request is of another kind."""
    revision = request.headers.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)
    is_json = request.headers["content-type"].partition(";")[0] == "application/json"
    if not (revision in HANDSHAKE_PROTOCOL_VERSIONS and request.method == "POST" and is_json):
        return None
    try:
        call = JSONRPCRequest.model_validate_json(body, by_name=False)
    except ValidationError:
        return None
    if call.method != "tools/call" or not check_accept_headers(request)[0]:
        return None

    exchange = _Exchange(call.id, ServerMessageMetadata(request_context=request))
    connection = Connection.from_envelope(revision, None, None)
    reply: JSONRPCResponse | JSONRPCError
    try:
        result = await serve_one(
            server, exchange, call.method, call.params, connection=connection, lifespan_state=None
        )
        reply = JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
    except Exception as error:  # noqa: BLE001 (the SDK words it, and logs what it did not expect)
        reply = JSONRPCError(jsonrpc="2.0", id=call.id, error=modern_error_data(error))
    return Response(reply.model_dump_json(by_alias=True, exclude_unset=True), media_type="application/json")
