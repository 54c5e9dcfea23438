"""What the two memory benchmarks share: a real server with only that toolset, and a client for each owner."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tests.support.product import Product, connected


def serving(folder: Path, model: str, cache: Path, owners: Iterable[str], **settings: Any) -> Product:
    """A server with the memory toolset, where each owner's token is its name."""
    return Product(
        folder,
        "--toolsets=memory",
        MCP_HUB_EMBEDDING_MODEL=model,
        MCP_HUB_CACHE_DIR=cache,
        MCP_HUB_TOKENS=",".join(f"{owner}:{owner}" for owner in owners),
        MCP_HUB_RATE_LIMIT=0,
        **settings,
    )


class Owner:
    """One owner's client, which times its calls."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.seconds = 0.0  # that the last call took

    async def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        started = time.perf_counter()
        result = await self._client.call_tool(tool, arguments)
        self.seconds = time.perf_counter() - started
        assert not result.is_error, result.content
        return dict(result.structured_content)

    async def keys(self, query: str, **arguments: Any) -> list[str]:
        """The keys that getContext returns."""
        found = await self.call("getContext", query=query, **arguments)
        assert "notices" not in found, found["notices"]  # such as a ranking by keywords only
        return [item["key"] for item in found["results"]]


@asynccontextmanager
async def acting_as(server: Product, owner: str) -> AsyncIterator[Owner]:
    async with connected(f"{server.url}/mcp", token=owner) as client:
        yield Owner(client)
