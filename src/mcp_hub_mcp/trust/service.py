"""The catalog as everything above sees it: each listing assessed, before anyone can be shown it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NoReturn, Self

from mcp_hub_mcp.catalog.model import Listing, ListingDetails
from mcp_hub_mcp.catalog.service import Catalog
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.catalog.waiting import RECORD_SECONDS
from mcp_hub_mcp.errors import ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.storage import Step
from mcp_hub_mcp.trust.assessment import Assessor
from mcp_hub_mcp.trust.history.service import History
from mcp_hub_mcp.trust.model import Block, Change, Server, ServerDetails, Verification
from mcp_hub_mcp.trust.view import View

# Other replicas and commands write to the history too. While its store is known to be down, no call waits for it.
_SAVE_SECONDS = 1.5  # for new listings to be recorded before they are shown
_CATCH_UP_SECONDS = 0.25  # for a call to learn what others have recorded
_CATCH_UP_INTERVAL_SECONDS = 1
_IDLE_INTERVAL_SECONDS = 10  # while nobody is calling, or the store is down

_CHANGES_IN_DETAILS = 5
_MAX_CACHED_DETAILS = 256


class AssessedCatalog:
    """The `view` of all sources' servers. It is rebuilt when a snapshot or the history changes, and given to `index`.

    `sources`, `folder` and `timeout` are for `listings`, the catalog that it assesses. With `on_demand`, their lists
    are not read until something needs them.
    """

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        folder: Path | None,
        timeout: float,
        history: History,
        index: Callable[[Sequence[Server]], Awaitable[None]],
        *,
        on_demand: bool = False,
    ) -> None:
        self._on_demand = on_demand
        self._is_following = False
        self._background = Background()
        self.listings = Catalog(sources, folder, timeout, self._publish, self._background)
        self.view = View()
        self._history = history
        self._index = index
        self._assessor = Assessor(history)
        self._by_source: dict[str, tuple[Listing, ...]] = {source.name: () for source in sources}
        self._in_view: Sequence[Listing] = ()
        self._history_version = history.version  # that `view` was built with
        self._details: dict[int, tuple[ListingDetails, ServerDetails]] = {}  # emptied with each new view
        self._catching_up: asyncio.Task[None] | None = None
        self._catch_up_at = 0.0
        self._publishing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._history.open()
        await self._background.__aenter__()
        if not self._on_demand:
            self._follow_sources()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._history.close()

    def _follow_sources(self) -> None:
        if self._is_following:
            return
        self._is_following = True
        for name, mirror in self.listings.mirrors.items():
            self._background.keep_running(f"refreshing the {name} snapshot", mirror.run)
        if self.listings.mirrors:
            self._background.keep_running("following the history", self._follow_history)

    # Reading

    async def refresh(self, *, may_use_own_search: bool = False) -> None:
        """Brings `view` up to date, as far as a call may wait for that."""
        self._follow_sources()
        if self.listings.mirrors:
            await self._catch_up()
        await self.listings.wait_for_snapshots(may_use_own_search=may_use_own_search)

    async def browse(self) -> tuple[View, tuple[Message, ...]]:
        """Every server, with notices of what is old or missing. Having no data at all is an error."""
        await self.refresh()
        self.listings.require_data()
        return self.view, self.listings.notices()

    async def load(self) -> tuple[View, tuple[Message, ...]]:
        """As `browse`, for a command that needs every server: it waits as long as the sources and the store take."""
        self._follow_sources()
        await self.listings.wait_until_read()
        await self.sync_history()
        return await self.browse()

    async def load_one(self, server_id: int) -> tuple[Message, ...]:
        """As `load`, for a decision on one server: the history gets its record, and no list is waited for.

        The lists are still read for a new history, which needs its baseline, and if the source does not answer.
        """
        if self._is_following and self.listings.has_data:
            _, notices = await self.browse()  # `by_id` will correct the snapshot, which the history follows
            return notices
        await self.sync_history()
        if self._history.began_at:
            with suppress(UpstreamError, TimeoutError):
                async with asyncio.timeout(RECORD_SECONDS):
                    record = await self.listings.details(server_id)
                self._history.note_listings(record.listing.source, [record.listing])
                await self.sync_history()
                return ()
        _, notices = await self.load()
        return notices

    async def by_id(self, server_id: int) -> ServerDetails:
        """The server with this id as its source has it now, whatever its status."""
        if self.listings.hub:
            await self._catch_up()
        record = await self.listings.details(server_id)
        cached = self._details.get(server_id)
        if cached and cached[0] is record:
            return cached[1]
        [server] = await self.assess([record.listing])
        details = ServerDetails(server, record.feedback, record.notices, self.latest_changes(server))
        if len(self._details) >= _MAX_CACHED_DETAILS:
            del self._details[next(iter(self._details))]
        self._details[server_id] = (record, details)
        return details

    async def assess(self, listings: Sequence[Listing]) -> list[Server]:
        """For listings of one source that did not come with its list. Showing one counts as its first sighting."""
        if unseen := [it for it in listings if it.approved and self._history.record_of(it) is None]:
            self._history.note_listings(unseen[0].source, unseen)
            await self._wait_for(self.sync_history, _SAVE_SECONDS)
        return list(map(self._assessor.assess, listings))

    async def with_decision(self, server: Server) -> Server:
        """`server` once the history has had time to say what is accepted. Raises if there is no history."""
        if server.decision.state != "unknown":
            return server
        await self.require_history()
        return self.reassessed(server)

    def reassessed(self, server: Server) -> Server:
        """`server` with what is known of it now."""
        return self._assessor.assess(server)

    # The history

    @property
    def history_began_at(self) -> datetime | None:
        """When the baseline was taken: every launch of that moment was accepted without review."""
        return self._history.began_at

    @property
    def history_failure(self) -> ExpectedError | None:
        """That of the latest exchange with the store."""
        return self._history.failure

    def latest_changes(self, server: Server) -> tuple[Change, ...]:
        return tuple(self._history.changes_of(server)[:_CHANGES_IN_DETAILS])

    async def changes(self, since: datetime | None = None) -> tuple[list[Change], tuple[Message, ...]]:
        """What has changed, newest first, and notices. A public registry's changes follow the company's own."""
        view, notices = await self.browse()
        await self.require_history()
        history = self._history
        if history.failure:
            notices += (Message("trust.changes_missing", cause=history.failure.message),)
        if history.began_at and (since is None or since < history.began_at):
            notices += (Message("trust.history_begins", time=history.began_at),)
        shown = [
            change
            for change in history.changes
            if (since is None or change.noticed_at >= since) and _may_be_shown(change, view)
        ]
        return sorted(shown, key=lambda change: change.source not in view.in_house_sources), notices

    async def require_history(self) -> None:
        """Raises unless the store has been read at least once."""
        history = self._history
        if not history.is_loaded and not history.failure:
            await self.sync_history()
        if history.failure and not history.is_loaded:
            await self._catch_up()
            raise OperatorError("trust.no_history", cause=history.failure.message)
        await self._show_history()

    async def save_history(self) -> ExpectedError | None:
        """Waits until all that this process has seen is in the store, and gives the failure if it is not."""
        for mirror in self.listings.mirrors.values():
            await mirror.wait_for_corrections()
        await self.sync_history()
        return self._history.failure

    def approving(self, server: Server, approver: str) -> Step:
        """Accepts the launches of this very `server` object, whatever its listing has become since."""
        return self._history.approving(server, approver)

    def blocking(self, server: Server, block: Block) -> Step:
        """Sets a block, or with no reason lifts one. Like an approval, it shows after `sync_history`."""
        return self._history.blocking(server, block)

    async def record_verifications(self, results: Sequence[tuple[Server, Verification]]) -> None:
        for server, verification in results:
            self._history.note_verification(server, verification)
        if self._history.failure:
            await self._show_history()  # they are saved once the store is back
        elif results:
            await self.sync_history()

    async def sync_history(self) -> None:
        """Brings the history into step with its store, and the view with the history."""
        self._catch_up_at = time.monotonic() + _CATCH_UP_INTERVAL_SECONDS
        await self._history.sync()
        if self._history.failure:
            self._catch_up_at = time.monotonic() + _IDLE_INTERVAL_SECONDS
        await self._show_history()

    async def _catch_up(self) -> None:
        """Takes in what other processes have recorded, unless that was done a moment ago."""
        if time.monotonic() < self._catch_up_at or (self._catching_up and not self._catching_up.done()):
            return
        self._catching_up = self._background.start("reading the history", self.sync_history)
        if not self._history.failure:
            await asyncio.wait([self._catching_up], timeout=_CATCH_UP_SECONDS)

    async def _follow_history(self) -> NoReturn:
        """Syncs while no call does, so that an idle process too writes back what the store has missed or lost."""
        while True:
            await asyncio.sleep(_IDLE_INTERVAL_SECONDS)
            await self._catch_up()

    async def _wait_for(self, sync: Callable[[], Awaitable[None]], seconds: float) -> None:
        saving = self._background.start("saving the history", sync)
        if not self._history.failure:
            await asyncio.wait([saving], timeout=seconds)

    # The view

    async def _publish(self, source_name: str, snapshot: Snapshot | None) -> None:
        listings = snapshot.servers if snapshot else ()
        async with self._publishing:
            if snapshot:
                self._history.note_snapshot(source_name, snapshot)
                await self._wait_for(self._history.sync, _SAVE_SECONDS)
            # Even comparing thousands of listings takes too long for the event loop.
            if await asyncio.to_thread(lambda: listings != self._by_source[source_name]):
                by_source = self._by_source | {source_name: listings}
                await self._rebuild(tuple(chain(*by_source.values())))
                self._by_source = by_source
            elif (
                self._history.version != self._history_version
            ):  # or details would be ahead of lists and checks
                await self._rebuild(self._in_view)

    async def _show_history(self) -> None:
        """Rebuilds the view if the history has changed since it was built."""
        if self._history.version == self._history_version:
            return
        async with self._publishing:
            if self._history.version != self._history_version:
                await self._rebuild(self._in_view)

    async def _rebuild(self, listings: Sequence[Listing]) -> None:
        """Builds the view and the index. The caller holds `_publishing`."""
        version = self._history.version
        self._details.clear()
        assessor = self._assessor
        view = await asyncio.to_thread(lambda: View(assessor.assess_all(listings), assessor.withdrawn()))
        await self._index(view.servers)
        self.view, self._in_view, self._history_version = view, listings, version
        self._details.clear()  # those cached during the rebuild may lack its look-alike warnings


def _may_be_shown(change: Change, view: View) -> bool:
    """For a server that is no longer approved, only the `added` and `withdrawn` changes are shown."""
    if change.server_id is None or change.kind in ("added", "withdrawn"):
        return True
    server = view.by_id.get(change.server_id)
    return server is not None and server.approved
