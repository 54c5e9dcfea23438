"""The listings of all sources: a mirror of each, single records, and a source's own search while it has no snapshot."""

import asyncio
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.details import DetailsReader
from mcp_hub_mcp.catalog.mirror import Mirror, Publish
from mcp_hub_mcp.catalog.model import Listing, ListingDetails
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource, SearchApi
from mcp_hub_mcp.errors import BusyError, CallerError, OperatorError, UpstreamError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background, wait_for_first
from mcp_hub_mcp.runtime.cache import LoadingCache


class Catalog:
    """Follows `sources`, which come in order of precedence, and gives each new snapshot to `publish`.

    Snapshots are kept in `folder`, if there is one. `timeout` is the time limit of one request to a source, and
    waiting.py says how long each method waits for a slow one. Its owner runs each of `mirrors`.
    """

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        folder: Path | None,
        timeout: float,
        publish: Publish,
        background: Background,
    ) -> None:
        self._timeout = timeout
        self._publish = publish
        self.mirrors = {source.name: Mirror(source, folder, self._take_in, background) for source in sources}
        self.publish_url = next((source.publish_url for source in sources if source.publish_url), "")
        readers = [
            DetailsReader(api, mirror, timeout, background)
            for mirror in self.mirrors.values()
            if (api := mirror.source.record_api)
        ]
        if len(readers) > 1:
            raise ValueError("Only one source can have a record_api, since ids would be ambiguous.")
        self._details = readers[0] if readers else None
        self._own_searches = [
            _OwnSearch(search_api, mirror, background)
            for mirror in self.mirrors.values()
            if (search_api := mirror.source.search_api)
        ]

    @property
    def hub(self) -> Mirror | None:
        """The copy of the source whose servers have ids."""
        return self._details.mirror if self._details else None

    @property
    def has_data(self) -> bool:
        return any(mirror.snapshot for mirror in self.mirrors.values())

    @property
    def is_loading(self) -> bool:
        return any(mirror.is_loading for mirror in self.mirrors.values())

    @property
    def is_ready(self) -> bool:
        """Whether a search can be answered."""
        return self.has_data or any(search.is_ready for search in self._own_searches)

    @property
    def needs_own_search(self) -> bool:
        """Whether a source that has no snapshot offers a search of its own."""
        return any(search.mirror.snapshot is None for search in self._own_searches)

    def require_data(self) -> None:
        """Raises if no source has a snapshot, so that an outage never reads as an empty catalog."""
        if not self.has_data:
            reasons = tuple(mirror.why_unavailable() for mirror in self.mirrors.values())
            raise UpstreamError("catalog.unavailable", reasons=reasons)

    def notices(self, except_for: Collection[str] = ()) -> tuple[Message, ...]:
        """What is old or missing in the snapshots, leaving out the sources with these names."""
        mirrors = [mirror for name, mirror in self.mirrors.items() if name not in except_for]
        return tuple(notice for mirror in mirrors for notice in mirror.notices())

    async def wait_for_snapshots(self, *, may_use_own_search: bool = False) -> None:
        """Starts the refreshes that are due, and waits for those under way, as waiting.py's first table says."""
        mirrors = self.mirrors.values()
        if not mirrors:
            raise OperatorError("catalog.no_source")
        has_own_search = may_use_own_search and any(not it.mirror.failure for it in self._own_searches)
        for mirror in mirrors:
            mirror.refresh_if_due(skip_backoff=not self.has_data)
            await mirror.wait_for_corrections()

        last_chance = time.monotonic() + waiting.outlasting(self._timeout)
        while awaited := [mirror for mirror in mirrors if not mirror.done_waiting.is_set()]:
            if has_own_search or self.has_data:
                deadline = max(mirror.busy_since or 0 for mirror in awaited) + waiting.LOAD_SECONDS
            else:
                deadline = last_chance
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                return
            events = [mirror.done_waiting.wait for mirror in awaited]
            await wait_for_first(events, min(seconds_left, waiting.LOAD_SECONDS))

    async def wait_until_read(self) -> None:
        """As `wait_for_snapshots`, for a command that needs every server: it waits as long as the sources take."""
        await self.wait_for_snapshots()
        while any(mirror.busy_since is not None for mirror in self.mirrors.values()):  # noqa: ASYNC110
            await asyncio.sleep(waiting.LOAD_POLL_SECONDS)

    async def details(self, server_id: int) -> ListingDetails:
        """The record with this id, whatever its status. It is the same object for as long as it is cached."""
        if self._details is None:
            raise CallerError("catalog.no_ids")
        return await self._details.get(server_id)

    def forget(self, server_id: int) -> None:
        """Has the next `details` ask the source, however lately it was asked."""
        if self._details:
            self._details.forget(server_id)

    async def ask_own_searches(self, keywords: Sequence[str]) -> dict[Mirror, list[Listing]]:
        """What each source that has no snapshot finds by its own search. One that fails is left out."""
        seconds = waiting.FALLBACK_SECONDS if self.has_data else self._timeout
        answers = {}
        for search in self._own_searches:
            if search.mirror.snapshot is None and (found := await search.find(keywords, seconds)) is not None:
                answers[search.mirror] = found
        return answers

    async def ask_loading_sources(self, name: str) -> Listing | None:
        """A listing that the first copy of its source has not reached yet."""
        for mirror in self.mirrors.values():
            if not mirror.is_loading:
                continue
            with suppress(TimeoutError, UpstreamError):
                async with asyncio.timeout(waiting.FALLBACK_SECONDS):
                    if listing := await mirror.source.server_by_name(name):
                        return listing
        return None

    async def _take_in(self, source_name: str, snapshot: Snapshot | None) -> None:
        await self._publish(source_name, snapshot)
        if self._details and self._details.mirror.source.name == source_name:
            self._details.take_in(snapshot)


class _OwnSearch:
    """One source's own search, behind a short cache."""

    def __init__(self, api: SearchApi, mirror: Mirror, background: Background) -> None:
        self.mirror = mirror
        self._api = api
        self._results: LoadingCache[str, list[Listing]] = LoadingCache(
            f"{mirror.source.name}_search", waiting.FALLBACK_TTL_SECONDS, background
        )

    @property
    def is_ready(self) -> bool:
        """Whether it is known to stand in for a snapshot that is on its way."""
        return self._api.has_answered and self.mirror.is_loading

    async def find(self, keywords: Iterable[str], seconds: float) -> list[Listing] | None:
        """The listings that contain any of the keywords, or None if the source answered for none in time."""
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
        distinct = {listing.handle: listing for reply in replies for listing in reply}
        return [listing for listing in distinct.values() if not self.mirror.is_withdrawn(listing.id)]
