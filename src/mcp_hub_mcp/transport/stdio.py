"""The stdio transport: one client, and one JSON-RPC message on each line of stdin and stdout."""

import asyncio
import json
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from mcp.server import Server
from mcp_types import INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.transport import MAX_MESSAGE_BYTES
from mcp_hub_mcp.transport.sdk_adapter import claim_stdin, open_stdio, serve_duplex

_POLL_SECONDS = 0.05

# A line for the SDK to parse, the error that answers a bad line, or None at the end.
_Input = str | JSONRPCError | None


async def serve_stdio(server: Server[Any], running_calls: Callable[[], int], grace_seconds: float) -> None:
    """Serves until stdin ends or a signal comes. Calls in flight then have `grace_seconds` to finish."""
    inbox = _start_reading()

    async def lines() -> AsyncIterator[str]:
        while (item := await inbox.get()) is not None:
            if isinstance(item, JSONRPCError):
                await send(item)
            else:
                yield item
        # The SDK cancels whatever still runs as soon as the lines end.
        await _wait_for_calls(running_calls, grace_seconds)

    async with open_stdio(lines()) as (incoming, send):
        await serve_duplex(server, incoming, send)


def _start_reading() -> asyncio.Queue[_Input]:
    """A queue of what arrives on stdin, which also ends at a signal.

    The reader is a daemon thread, because a blocking read cannot be cancelled, only left behind.
    """
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[_Input] = asyncio.Queue()

    def deliver(item: _Input) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    def read(stdin: BinaryIO) -> None:
        try:
            with suppress(OSError):
                for item in _checked_lines(stdin):
                    deliver(item)
        finally:
            deliver(None)

    threading.Thread(target=read, args=(claim_stdin(),), name="stdin", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: deliver(None))
    return inbox


async def _wait_for_calls(running_calls: Callable[[], int], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    await asyncio.sleep(_POLL_SECONDS)  # so that a message just received can start its call
    while running_calls() and time.monotonic() < deadline:  # noqa: ASYNC110 (a count has no event to wait on)
        await asyncio.sleep(_POLL_SECONDS)
    await asyncio.sleep(_POLL_SECONDS)  # so that the last reply can be written


def _checked_lines(stdin: BinaryIO) -> Iterator[str | JSONRPCError]:
    """Each line for the SDK to parse or, where the SDK would say nothing, the error to answer it with."""
    while data := stdin.readline(MAX_MESSAGE_BYTES + 1):
        if len(data.removesuffix(b"\n")) > MAX_MESSAGE_BYTES:
            while data and not data.endswith(b"\n"):  # skip the rest of the line
                data = stdin.readline(MAX_MESSAGE_BYTES)
            yield _error(INVALID_REQUEST, Message("transport.line_too_long", mib=MAX_MESSAGE_BYTES >> 20))
            continue
        line = data.decode("utf-8-sig", errors="replace")
        if line.strip():
            yield _problem_with(line) or line


def _problem_with(line: str) -> JSONRPCError | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _error(PARSE_ERROR, Message("transport.line_not_json"))
    match message:
        case list():
            return _error(INVALID_REQUEST, Message("transport.batch"))
        case {"method": str()} | {"id": _, "method": _} | {"result": _} | {"error": _}:
            return None  # the SDK answers a malformed request, and notifications and replies get no answer
        case {"id": request_id} if _can_be_echoed(request_id):
            return _error(INVALID_REQUEST, Message("transport.no_method"), request_id)
    return _error(INVALID_REQUEST, Message("transport.line_not_json_rpc"))


def _can_be_echoed(request_id: object) -> bool:
    """Whether a reply can carry this id. A boolean is not an id, and a lone surrogate cannot be encoded."""
    return type(request_id) is int or (isinstance(request_id, str) and request_id.isprintable())


def _error(code: int, message: Message, request_id: int | str | None = None) -> JSONRPCError:
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=str(message)))
