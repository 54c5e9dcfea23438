"""One client, over stdin and stdout."""

import asyncio
import json
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, cast

from mcp.server import Server
from mcp.server.stdio import _claim_fd, _open_stdin_diversion, stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError

from mcp_hub_mcp.transport.calls import finished
from mcp_hub_mcp.transport.duplex import serve_duplex
from mcp_hub_mcp.transport.middleware.body_limit import MAX_BODY_BYTES


async def serve_stdio(server: Server[Any], running: Callable[[], int], grace_seconds: float) -> None:
    """Serve until stdin ends or a signal comes, and finish the calls in flight either way."""
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[str | JSONRPCError | None] = asyncio.Queue()  # None ends it

    def deliver(item: str | JSONRPCError | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(inbox.put_nowait, item)

    def read(stdin: BinaryIO) -> None:
        try:
            with suppress(OSError):
                for item in _messages(stdin):
                    deliver(item)
        finally:
            deliver(None)

    async def lines() -> AsyncIterator[str]:
        while (item := await inbox.get()) is not None:
            if isinstance(item, JSONRPCError):
                await writer.send(SessionMessage(item))
            else:
                yield item
        await finished(running, time.monotonic() + grace_seconds)

    # On Windows no native library can be loaded while a thread blocks on descriptor 0, so the SDK moves the
    # pipe off it. It does so unasked only for its own reader, whose thread cannot be abandoned, so that no
    # signal could end the process. The pipe is never moved back: our thread may still be reading it.
    stdin, _ = _claim_fd(0, sys.stdin, "rb", _open_stdin_diversion)
    threading.Thread(target=read, args=(stdin,), name="stdin", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: deliver(None))
    async with stdio_server(stdin=cast("Any", lines())) as (reader, writer), reader:
        await serve_duplex(server, reader, writer)


def _messages(stdin: BinaryIO) -> Iterator[str | JSONRPCError]:
    """Each line for the SDK to read or, where the SDK would say nothing, the error to answer it with."""
    while data := stdin.readline(MAX_BODY_BYTES + 1):
        if len(data.removesuffix(b"\n")) > MAX_BODY_BYTES:
            while data and not data.endswith(b"\n"):
                data = stdin.readline(MAX_BODY_BYTES)
            yield _error(INVALID_REQUEST, f"The message is over the limit of {MAX_BODY_BYTES >> 20} MiB.")
        elif (line := data.decode("utf-8-sig", errors="replace")).strip():
            yield _problem_with(line) or line


def _problem_with(line: str) -> JSONRPCError | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return _error(PARSE_ERROR, "The line cannot be read as JSON. Send each message whole, on one line.")
    match message:
        case list():
            return _error(
                INVALID_REQUEST, "Batches are not supported. Send each message on a line of its own."
            )
        case {"method": str()} | {"id": _, "method": _} | {"result": _} | {"error": _}:
            return None  # the SDK answers a request that is malformed; nobody answers anything else
        case {"id": request_id} if _can_be_echoed(request_id):
            return _error(INVALID_REQUEST, "The request has no method.", request_id)
    return _error(INVALID_REQUEST, "The line is not a JSON-RPC message: one object, with a method.")


def _can_be_echoed(request_id: object) -> bool:
    """True is no id, and a lone surrogate cannot be written."""
    return type(request_id) is int or (isinstance(request_id, str) and request_id.isprintable())


def _error(code: int, message: str, request_id: int | str | None = None) -> JSONRPCError:
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=message))
