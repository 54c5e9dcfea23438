"""Joins the snapshots of all sources into one view and one search index."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.trust.assessment import Annotator
from mcp_hub_mcp.trust.history.service import History
from mcp_hub_mcp.trust.view import View

if TYPE_CHECKING:
    from mcp_hub_mcp.discovery.search.servers import CatalogSearch


class MergedSources:
    """A mirror of each source, and the `view` of all their servers with their evidence.

    The view is rebuilt when a snapshot or the history changes.
    """

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        search: "CatalogSearch",
        history: History,
        folder: Path | None,
        background: Background,
    ) -> None:
        self.mirrors = {source.name: Mirror(source, folder, self._publish, background) for source in sources}
        self.view = View()
        self.rebuilds = 0  # of `view`
        self.annotator = Annotator(history)
        self._search = search
        self._history = history
        self._background = background
        self._listings: Sequence[Server] = ()  # the servers of `view`, as their sources gave them
        self._history_version = history.version  # that `view` was built with
        self._catching_up: asyncio.Task[None] | None = None
        self._catch_up_at = 0.0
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

    async def catch_up(self) -> None:
        """Takes in what other processes have recorded, unless that was done a moment ago."""
        if time.monotonic() < self._catch_up_at or (self._catching_up and not self._catching_up.done()):
            return
        self._catching_up = self._background.start("reading the history", self.sync_history)
        if not self._history.failure:
            await asyncio.wait([self._catching_up], timeout=waiting.CATCH_UP_SECONDS)

    async def sync_history(self) -> None:
        """Brings the history into step with its store, and the view with the history."""
        self._catch_up_at = time.monotonic() + waiting.CATCH_UP_INTERVAL_SECONDS
        await self._history.sync()
        if self._history.failure:
            self._catch_up_at = time.monotonic() + waiting.CATCH_UP_RETRY_SECONDS
        await self.show_history()

    async def show_history(self) -> None:
        """Rebuilds the view if the history has changed since it was built."""
        if self._history.version == self._history_version:
            return
        async with self._publishing:
            if self._history.version != self._history_version:
                await self._rebuild(self._listings)

    async def _publish(self, source_name: str, snapshot: Snapshot | None) -> None:
        servers = snapshot.servers if snapshot else ()
        async with self._publishing:
            if snapshot:
                self._history.note_snapshot(source_name, snapshot)
                saving = self._background.start("saving the history", self._history.sync)
                if not self._history.failure:
                    await asyncio.wait([saving], timeout=waiting.SAVE_HISTORY_SECONDS)
            # Even comparing thousands of servers takes too long for the event loop.
            if await asyncio.to_thread(lambda: servers == self._servers_by_source[source_name]):
                return
            servers_by_source = self._servers_by_source | {source_name: servers}
            await self._rebuild(tuple(chain(*servers_by_source.values())))
            self._servers_by_source = servers_by_source
            if listener := self._listeners.get(source_name):
                listener()

    async def _rebuild(self, listings: Sequence[Server]) -> None:
        """Builds the view and the index. The caller holds `_publishing`."""
        version = self._history.version
        view = await asyncio.to_thread(lambda: View(self.annotator.annotate_all(listings)))
        await self._search.index(view.servers)
        self.view, self._listings, self._history_version = view, listings, version
        self.rebuilds += 1
