"""One Hub server, read from the Hub itself through a short cache, or from the last good data in an outage."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from mcp_hub_mcp.catalog.mirror import Mirror, outage_notice
from mcp_hub_mcp.catalog.model import Rating, Server
from mcp_hub_mcp.catalog.sources.hub.source import Hub, MalformedRecordError
from mcp_hub_mcp.catalog.view import View
from mcp_hub_mcp.errors import BusyError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import Cache

_FRESH_SECONDS = 60
_BRIEF_SECONDS = 3  # how long we wait when there is something else to show, and keep what is incomplete


@dataclass(frozen=True, slots=True, eq=False)  # by identity, so that what is rendered from one can be kept
class Entry:
    server: Server
    rating: Rating | None = None
    notices: tuple[str, ...] = ()


class HubDetails:
    """Reads single records, and corrects the mirror's snapshot where one contradicts it."""

    def __init__(
        self, hub: Hub, mirror: Mirror, view: Callable[[], View], deadline: float, background: Background
    ) -> None:
        self._hub, self._mirror, self._view, self._deadline = hub, mirror, view, deadline
        self._entries: Cache[int, Entry | None] = Cache("details", self._lifetime, background)
        self._ratings: Cache[int, Rating | None] = Cache("ratings", hub.refresh_seconds, background)
        self._list_checks: Cache[None, None] = Cache("hub_access", 0, background)  # only merges them
        self._refused: set[int] = set()  # listed servers whose records may not be shown, even in an outage
        self._outage: tuple[UpstreamError, float] | None = None

    async def get(self, server_id: int) -> Entry | None:
        self._mirror.ask()
        if isinstance(self._mirror.failure, UpstreamRefusedError):
            self._entries.clear()
        if self._entries.is_fresh(server_id):
            return await self._entries.get(server_id, self._load)

        has_spare = self._last_good(server_id) is not None
        if has_spare and self._outage and time.monotonic() < self._outage[1]:
            return self._instead(server_id, self._outage[0])  # a Hub that is down gets time to come back
        seconds = min(_BRIEF_SECONDS, self._deadline) if has_spare else self._deadline + 1
        try:
            async with asyncio.timeout(seconds):
                return await self._entries.get(server_id, self._load)
        except UpstreamRefusedError:
            raise
        except (MalformedRecordError, BusyError) as error:
            return self._instead(server_id, error)
        except UpstreamError as error:
            failure = error
        except TimeoutError:
            failure = UpstreamError(
                f"The Hub timed out: no answer within {seconds:g} s. Try again in a moment."
            )
        self._outage = (failure, time.monotonic() + min(_BRIEF_SECONDS, self._hub.refresh_seconds))
        return self._instead(server_id, failure)

    def forget_changed(self, view: View) -> None:
        """A newer snapshot outranks the cache, or details and lists would disagree."""
        for server_id, entry in self._entries.items():
            if entry is None or entry.server != view.by_id.get(server_id):
                self._entries.discard(server_id)

    def _lifetime(self, entry: Entry | None) -> float:
        return min(
            _FRESH_SECONDS if entry and not entry.notices else _BRIEF_SECONDS, self._hub.refresh_seconds
        )

    async def _load(self, server_id: int) -> Entry | None:
        try:
            server = await self._hub.server(server_id)
        except UpstreamRefusedError as error:
            self._entries.discard(server_id)
            if server_id in self._view().by_id:
                self._refused.add(server_id)
            await self._list_checks.get(None, lambda _: self._check_list())
            raise UpstreamRefusedError(
                f"The record of server {server_id} is not open to us. {error}"
            ) from None
        self._refused.discard(server_id)
        self._outage = None
        self._correct_snapshot(server_id, server)
        if server is None or not server.approved:
            return Entry(server) if server else None

        notices: list[str] = []
        favorites, rating = await asyncio.gather(
            self._favorites(server_id, notices), self._rating(server_id, notices)
        )
        return Entry(replace(server, favorites_count=favorites), rating, tuple(notices))

    async def _check_list(self) -> None:
        """Drops the catalog if the Hub refuses us its list too. One record's refusal says nothing of the rest."""
        try:
            await self._hub.check_list()
        except UpstreamRefusedError as error:
            await self._mirror.fail(error)
            raise
        except UpstreamError:
            pass  # an outage is no refusal

    def _correct_snapshot(self, server_id: int, server: Server | None) -> None:
        """Makes lists, searches and the checker agree with this record on its status and how it is reached."""
        listed = self._view().by_id.get(server_id)
        if listed is None:
            if server and not server.approved:
                self._mirror.correct(server_id, server)
        elif server is None:
            self._mirror.correct(server_id, None)
        elif server.approved:
            if not listed.approved or server.launches != listed.launches:
                self._mirror.correct(server_id, replace(server, favorites_count=listed.favorites_count))
        elif server.status != listed.status:
            # People's configs hold the launches that we listed, whatever the record says now.
            earlier = tuple(launch for launch in listed.launches if launch not in server.launches)
            self._mirror.correct(server_id, replace(server, launches=server.launches + earlier))

    async def _favorites(self, server_id: int, notices: list[str]) -> int | None:
        listed = self._view().by_id.get(server_id)
        count = listed.favorites_count if listed else None
        if count is not None and not self._mirror.stale:
            return count
        try:
            async with asyncio.timeout(_BRIEF_SECONDS - 1):
                return await self._hub.favorites(server_id)
        except (UpstreamError, TimeoutError):
            notices.append(
                f"The favourite count is {'unknown' if count is None else 'old'}: the Hub did not send it."
            )
            return count

    async def _rating(self, server_id: int, notices: list[str]) -> Rating | None:
        try:
            async with asyncio.timeout(_BRIEF_SECONDS - 1):
                return await self._ratings.get(server_id, self._hub.rating)
        except (UpstreamError, BusyError, TimeoutError):
            notices.append("The rating is unknown: the Hub did not send it.")
            return None

    def _last_good(self, server_id: int) -> tuple[Entry, float] | None:
        if server_id in self._refused:
            return None
        if (kept := self._entries.last(server_id)) and kept[0]:
            return kept[0], kept[1]
        if self._mirror.snapshot and (listed := self._view().by_id.get(server_id)):
            notices = ("The rating is unknown.",) if listed.approved else ()
            return Entry(listed, notices=notices), self._mirror.snapshot.age
        return None

    def _instead(self, server_id: int, failure: UpstreamError | BusyError) -> Entry:
        if (last := self._last_good(server_id)) is None:
            raise failure
        entry, age = last
        return replace(entry, notices=(outage_notice(failure, age), *entry.notices))
