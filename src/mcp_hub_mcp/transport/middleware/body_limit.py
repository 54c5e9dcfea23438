"""Reads a request's body within limits: on its size, its upload time, and the cost of parsing it as JSON.

Starlette and the SDK each have a middleware for the size alone. Both answer in plain text that names no limit,
where our clients get a JSON-RPC error, so the size is checked here with the rest.
"""

import asyncio

from starlette.datastructures import Headers
from starlette.types import Receive, Scope

from mcp_hub_mcp.errors import BusyError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.json_limits import MAX_NESTING, MAX_VALUES, has_too_many_values, is_too_deep
from mcp_hub_mcp.runtime.thread_pools import ThreadPool
from mcp_hub_mcp.transport import MAX_MESSAGE_BYTES
from mcp_hub_mcp.transport.refusal import Refusal

_UPLOAD_SECONDS = 30
_TOO_LARGE = Message("transport.body_too_large", mib=MAX_MESSAGE_BYTES >> 20)

_SMALL_BODY_BYTES = 20_000  # checked in well under a millisecond, so on the event loop
_LARGE_BODIES = ThreadPool("reading large requests", max_jobs=256)


async def read_body(scope: Scope, receive: Receive) -> bytes:
    """The whole body. Raises a `Refusal` if it is past a limit."""
    if int(Headers(scope=scope).get("content-length", 0)) > MAX_MESSAGE_BYTES:
        raise Refusal(413, _TOO_LARGE)
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            body = await _receive_all(receive)
    except TimeoutError:
        message = Message("transport.body_too_slow", seconds=_UPLOAD_SECONDS)
        raise Refusal(408, message, {"connection": "close"}) from None  # rather than wait for the rest

    if len(body) <= _SMALL_BODY_BYTES:
        _check_parsing_cost(body)
    else:
        try:
            await _LARGE_BODIES.run(_check_parsing_cost, body)
        except BusyError as error:
            raise Refusal(503, error.message, {"retry-after": "1"}) from None
    return body


async def _receive_all(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, Message("transport.body_cut_off"))
        body += message.get("body", b"")
        if len(body) > MAX_MESSAGE_BYTES:  # a chunked body declares no length
            raise Refusal(413, _TOO_LARGE)
        if not message.get("more_body"):
            return bytes(body)


def _check_parsing_cost(body: bytes) -> None:
    """Refuses JSON that is too deep or has too many values."""
    if is_too_deep(body):
        raise Refusal(400, Message("transport.json_too_deep", limit=MAX_NESTING))
    if has_too_many_values(body):
        raise Refusal(413, Message("transport.too_many_values", limit=MAX_VALUES))
