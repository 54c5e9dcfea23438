"""Joins the snapshots of all sources into one view and one search index."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.catalog.view import View
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.runtime.background import Background

if TYPE_CHECKING:
    from mcp_hub_mcp.catalog.search.servers import CatalogSearch


class MergedSources:
    """A mirror of each source, and the `view` of all their servers, which is rebuilt when a snapshot changes."""

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        search: "CatalogSearch",
        folder: Path | None,
        background: Background,
    ) -> None:
        self.mirrors = {source.name: Mirror(source, folder, self._publish, background) for source in sources}
        self.view = View()
        self._search = search
        self._servers_by_source: dict[str, tuple[Server, ...]] = dict.fromkeys(self.mirrors, ())
        self._listeners: dict[str, Callable[[], None]] = {}
        self._publishing = asyncio.Lock()

    @property
    def has_data(self) -> bool:
        return any(mirror.snapshot for mirror in self.mirrors.values())

    def require_data(self) -> None:
        """Raises if no source has a snapshot, so that an outage never reads as an empty catalog."""
        if not self.has_data:
            raise UpstreamError(" ".join(mirror.why_unavailable() for mirror in self.mirrors.values()))

    def notices(self, except_for: Collection[str] = ()) -> tuple[str, ...]:
        """What is old or missing in the view, leaving out the sources with these names."""
        mirrors = [mirror for name, mirror in self.mirrors.items() if name not in except_for]
        return tuple(notice for mirror in mirrors for notice in mirror.notices())

    def on_change(self, source_name: str, listener: Callable[[], None]) -> None:
        """Has `listener` called whenever `view` has taken in a change to this source's servers."""
        self._listeners[source_name] = listener

    async def _publish(self, source_name: str, snapshot: Snapshot | None) -> None:
        servers = snapshot.servers if snapshot else ()
        async with self._publishing:
            # Even comparing thousands of servers takes too long for the event loop.
            if await asyncio.to_thread(lambda: servers == self._servers_by_source[source_name]):
                return
            servers_by_source = self._servers_by_source | {source_name: servers}
            view = await asyncio.to_thread(View, tuple(chain(*servers_by_source.values())))
            await self._search.index(view.servers)
            self.view = view
            self._servers_by_source = servers_by_source
            if listener := self._listeners.get(source_name):
                listener()
