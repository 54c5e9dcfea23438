"""Uses a source's own search until the first snapshot of that source has arrived."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.sources import SearchApi
from mcp_hub_mcp.errors import BusyError, UpstreamError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import LoadingCache


class FallbackSearch:
    """One source's own search, behind a short cache."""

    def __init__(self, api: SearchApi, mirror: Mirror, background: Background) -> None:
        self.mirror = mirror
        self._api = api
        self._results: LoadingCache[str, list[Listing]] = LoadingCache(
            f"{mirror.source.name}_search", waiting.FALLBACK_TTL_SECONDS, background
        )

    @property
    def is_needed(self) -> bool:
        return self.mirror.snapshot is None

    @property
    def is_ready(self) -> bool:
        """Whether it is known to stand in for a snapshot that is on its way."""
        return self._api.has_answered and self.mirror.is_loading

    @property
    def notice(self) -> str:
        return (
            f"The {self.mirror.source.title}'s catalog is not loaded yet, so this is from its own search, which "
            "matches only literal words in names, descriptions and tags. A server may be missing: search again "
            "in a minute."
        )

    async def find(self, keywords: Iterable[str], seconds: float) -> list[Listing] | None:
        """The servers that contain any of the keywords, or None if the source answered for none in time."""
        if self.mirror.is_refused:
            self._results.clear()
            return None
        if self.mirror.failure and not self._api.has_answered:
            return None

        replies: list[list[Listing]] = []
        # One at a time, since the source is busy with our list. What has arrived by the deadline is kept.
        with suppress(TimeoutError, UpstreamError, BusyError):
            async with asyncio.timeout(seconds):
                for keyword in dict.fromkeys(keywords):
                    replies.append(await self._results.get(keyword, self._api.servers_containing))
        if not replies:
            return None
        distinct = {server.key: server for reply in replies for server in reply}
        return [server for server in distinct.values() if not self.mirror.is_withdrawn(server.id)]
