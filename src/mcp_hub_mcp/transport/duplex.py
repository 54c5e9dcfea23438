"""The server loop for a connection that stays open in both directions: stdio, or an SSE session."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any, Protocol, cast

import anyio
from mcp.server import Server
from mcp.server.runner import serve_dual_era_loop
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCRequest

Incoming = SessionMessage | Exception


class Writer(Protocol):
    async def send(self, item: SessionMessage, /) -> None: ...


async def serve_duplex(server: Server[Any], reader: AsyncIterable[Incoming], writer: Writer) -> None:
    """Serves until `reader` ends, in the protocol era of the first request that is not `server/discover`.

    The SDK lets that probe fix the era too. But a client that tires of waiting for its answer, as it may while
    we start, falls back to `initialize`, which would then be refused for good.
    """

    async def without_probes() -> AsyncIterator[Incoming]:
        era_is_open = True
        async for item in reader:
            if era_is_open and isinstance(item, SessionMessage) and isinstance(item.message, JSONRPCRequest):
                if item.message.method == "server/discover":
                    await writer.send(await _answer_alone(server, item))
                    continue
                era_is_open = False
            yield item

    await serve_dual_era_loop(server, cast("Any", without_probes()), cast("Any", writer), lifespan_state=None)


async def _answer_alone(server: Server[Any], request: SessionMessage) -> SessionMessage:
    """The reply that `request` gets on a connection of its own."""
    requests, server_reads = anyio.create_memory_object_stream[Incoming](1)
    server_writes, replies = anyio.create_memory_object_stream[SessionMessage](1)
    with requests, server_reads, server_writes, replies:
        async with asyncio.TaskGroup() as group:
            group.create_task(serve_dual_era_loop(server, server_reads, server_writes, lifespan_state=None))
            requests.send_nowait(request)
            reply = await replies.receive()
            requests.close()
    return reply
