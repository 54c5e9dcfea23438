"""Reads one server's record from its source through a short cache, or from the last good data in an outage."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.catalog.model import Feedback, Listing, ListingDetails
from mcp_hub_mcp.catalog.reconciliation import corrections_from
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import MalformedRecordError, RecordApi
from mcp_hub_mcp.errors import BusyError, CallerError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.messages import Message, ago
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import Cached, LoadingCache

T = TypeVar("T")


class DetailsReader:
    """Looks servers up by id, and corrects the snapshot where a record contradicts it.

    waiting.py explains the time limits.
    """

    def __init__(self, api: RecordApi, mirror: Mirror, timeout: float, background: Background) -> None:
        self._api = api
        self.mirror = mirror
        self._listed: dict[int | None, Listing] = {}  # the latest snapshot's, by id
        self._timeout = timeout
        self._source = source = mirror.source
        # None stands for an id that the source does not know.
        self._details: LoadingCache[int, ListingDetails | None] = LoadingCache(
            "details", self._time_to_live, background
        )
        # None stands for a server that turned out not to be approved.
        self._feedback: LoadingCache[int, Feedback | None] = LoadingCache(
            "ratings", lambda feedback: source.refresh_seconds if feedback else 0, background
        )
        # These two keep nothing: they only make requests that coincide share one.
        self._favorites: LoadingCache[int, int | None] = LoadingCache("favorites", 0, background)
        self._access_checks: LoadingCache[None, None] = LoadingCache(f"{source.name}_access", 0, background)
        self._refused_ids: set[int] = set()  # listed servers that may not be shown, even in an outage
        self._outage: UpstreamError | None = None
        self._outage_until = 0.0

    async def get(self, server_id: int) -> ListingDetails:
        self.mirror.refresh_if_due()
        if self.mirror.is_refused:
            self._details.clear()
        if self._details.is_fresh(server_id):
            details = await self._details.get(server_id, self._load)
        else:
            details = await self._load_or_use_old_copy(server_id)
        if details is None:
            raise CallerError("catalog.unknown_id", id=server_id, source=self._source.title)
        return details

    # The cache

    def _time_to_live(self, details: ListingDetails | None) -> float:
        is_complete = details is not None and not details.notices
        seconds = waiting.RECORD_TTL_SECONDS if is_complete else waiting.INCOMPLETE_RECORD_TTL_SECONDS
        return min(seconds, self._source.refresh_seconds)

    def forget(self, server_id: int) -> None:
        self._details.discard(server_id)

    def take_in(self, snapshot: Snapshot | None) -> None:
        """Drops the cached records that differ from a new snapshot, or details and lists would disagree."""
        self._listed = {listing.id: listing for listing in snapshot.servers} if snapshot else {}
        for server_id, details in self._details.items():
            if details is None or details.listing != self._listed.get(server_id):
                self._details.discard(server_id)

    # Outages

    async def _load_or_use_old_copy(self, server_id: int) -> ListingDetails | None:
        if self._old_copy(server_id) is None:
            seconds = waiting.outlasting(self._timeout)
        elif self._outage and time.monotonic() < self._outage_until:
            return self._old_copy_or_raise(server_id, self._outage)  # the source gets time to come back
        else:
            seconds = min(waiting.RECORD_SECONDS, self._timeout)

        try:
            async with asyncio.timeout(seconds):
                return await self._details.get(server_id, self._load)
        except UpstreamRefusedError:
            raise  # what we may no longer read, we may no longer show
        except (MalformedRecordError, BusyError) as error:  # neither says that the source is down
            return self._old_copy_or_raise(server_id, error)
        except UpstreamError as error:
            outage = error
        except TimeoutError:
            outage = UpstreamError("catalog.timeout", source=self._source.title, seconds=seconds)
        self._outage = outage
        self._outage_until = time.monotonic() + min(waiting.OUTAGE_SECONDS, self._source.refresh_seconds)
        return self._old_copy_or_raise(server_id, outage)

    def _old_copy(self, server_id: int) -> Cached[ListingDetails] | None:
        """The last good data: an expired entry of the cache, or else what the snapshot has."""
        if server_id in self._refused_ids:
            return None
        cached = self._details.peek(server_id)
        if cached and cached.value:
            return Cached(cached.value, cached.age)
        listed = self._listed.get(server_id)
        if self.mirror.snapshot and listed:
            notices = (Message("catalog.no_rating"),) if listed.approved else ()
            return Cached(ListingDetails(listed, notices=notices), self.mirror.snapshot.age)
        return None

    def _old_copy_or_raise(self, server_id: int, failure: UpstreamError | BusyError) -> ListingDetails:
        old = self._old_copy(server_id)
        if old is None:
            raise failure
        stale = Message("catalog.stale", age=ago(old.age), cause=failure.message)
        return replace(old.value, notices=(stale, *old.value.notices))

    # Reading from the source

    async def _load(self, server_id: int) -> ListingDetails | None:
        """The record and what it lacks, asked for together so that the caller waits for one round trip.

        The favourite count takes a request only if the snapshot's is not fresh.
        """
        listed = self._listed.get(server_id)
        favorites = listed.favorites_count if listed else None
        record = asyncio.create_task(self._read_record(server_id))
        comments = self._feedback.request(server_id, partial(self._read_feedback, record))
        count = None
        if favorites is None or self.mirror.is_due:
            count = self._favorites.request(server_id, self._api.favorites_count)

        listing = await record
        if listing is None:
            return None
        if not listing.approved:
            return ListingDetails(listing)
        if awaited := [extra for extra in (comments, count) if extra and not extra.done()]:
            await asyncio.wait(awaited, timeout=waiting.RECORD_EXTRAS_SECONDS)

        notices = []
        if count and _has_arrived(count):
            favorites = count.result()
        elif count:
            code = "catalog.favorites_unknown" if favorites is None else "catalog.favorites_old"
            notices.append(Message(code, source=self._source.title))
        feedback = comments.result() if _has_arrived(comments) else None
        if feedback is None:
            notices.append(Message("catalog.rating_not_sent", source=self._source.title))
        return ListingDetails(listing.with_favorites(favorites), feedback or Feedback(), tuple(notices))

    async def _read_record(self, server_id: int) -> Listing | None:
        try:
            listing = await self._api.server_by_id(server_id, self._listed.get(server_id))
        except UpstreamRefusedError as error:
            self._details.discard(server_id)
            if self._listed.get(server_id):
                self._refused_ids.add(server_id)
            await self._access_checks.get(None, lambda _: self._check_list_access())
            raise UpstreamRefusedError("catalog.record_refused", id=server_id, cause=error.message) from None
        self._refused_ids.discard(server_id)
        self._outage = None
        if corrections := corrections_from(server_id, self._listed.get(server_id), listing):
            self.mirror.correct(corrections)
        return listing

    async def _read_feedback(self, record: Awaitable[Listing | None], server_id: int) -> Feedback | None:
        read = await self._api.comments(server_id)
        listing = await record
        return await read(listing) if listing and listing.approved else None

    async def _check_list_access(self) -> None:
        """Drops the catalog if the list is refused too. One record's refusal says nothing of the rest."""
        try:
            await self._api.check_list_access()
        except UpstreamRefusedError as error:
            await self.mirror.record_failure(error)
            raise
        except UpstreamError:
            pass  # an outage is no refusal


def _has_arrived(answer: asyncio.Future[T]) -> bool:
    return answer.done() and not answer.cancelled() and answer.exception() is None
