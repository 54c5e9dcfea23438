"""Reads a request's body within limits, and hands it on."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from mcp_hub_mcp.errors import BusyError
from mcp_hub_mcp.runtime.workers import Lane
from mcp_hub_mcp.transport.refusal import Refusal

MAX_BODY_BYTES = 4 * 2**20
MAX_NESTING = 64
# The SDK parses on the event loop, where 4 MiB of tiny values would take a third of a second.
MAX_VALUES = 100_000
_UPLOAD_SECONDS = 30
_CLOSE = {"connection": "close"}  # rather than read the rest

_BRACKETS = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_MEASURING = Lane("reading large requests", max_jobs=256)
_SMALL_BYTES = 20_000  # measured in well under a millisecond


async def read_body(scope: Scope, receive: Receive) -> bytes:
    body = bytearray()
    declared = int(Headers(scope=scope).get("content-length", 0))
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            while max(declared, len(body)) <= MAX_BODY_BYTES:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(400, "The request body was cut off.")
                body += message.get("body", b"")
                if not message.get("more_body"):
                    break
    except TimeoutError:
        raise Refusal(408, f"The request body did not arrive within {_UPLOAD_SECONDS} s.", _CLOSE) from None
    if max(declared, len(body)) > MAX_BODY_BYTES:
        raise Refusal(413, f"The request body is over the limit of {MAX_BODY_BYTES >> 20} MiB.")
    if len(body) <= _SMALL_BYTES:
        _check_shape(body)
    else:
        try:
            await _MEASURING.run(_check_shape, body)
        except BusyError as error:
            raise Refusal(503, str(error), {"retry-after": "1"}) from None
    return bytes(body)


def _check_shape(body: bytes | bytearray) -> None:
    """Refuses JSON that would be costly to parse."""
    if body.count(b"[") + body.count(b"{") > MAX_NESTING and is_too_deep(body):
        raise Refusal(400, f"The JSON is nested deeper than the limit of {MAX_NESTING} levels.")
    if len(body) > MAX_VALUES and _count_values(body) > MAX_VALUES:
        raise Refusal(413, f"The JSON has more than the limit of {MAX_VALUES:,} values.")


def _count_values(body: bytes | bytearray) -> int:
    """Roughly: every value but the outermost follows a comma or an opening bracket."""
    outside = _outside_strings(body)
    return outside.count(b",") + outside.count(b"[") + outside.count(b"{")


def _outside_strings(body: bytes | bytearray) -> bytes:
    return b"".join(bytes(body).replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])


def is_too_deep(body: bytes | bytearray) -> bool:
    """Without parsing: each round removes the innermost pairs of the brackets that lie outside strings."""
    brackets = _outside_strings(body).translate(_BRACKETS, _ALL_BUT_BRACKETS)
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
    return b"[]" in brackets or brackets.count(b"[") > MAX_NESTING


def replaying(body: bytes, then: Receive) -> Receive:
    pending = [body]

    async def receive() -> Message:
        return {"type": "http.request", "body": pending.pop()} if pending else await then()

    return receive
