"""The Hub as a source: reads its list, single records and search, and works around their faults."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterable
from functools import partial
from typing import Any, Self

from mcp_hub_mcp.catalog.model import Feedback, Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import (
    CatalogSource,
    FeedbackReader,
    MalformedRecordError,
    RecordApi,
    SearchApi,
)
from mcp_hub_mcp.catalog.sources.hub.api import HubApi, is_unknown_server
from mcp_hub_mcp.catalog.sources.hub.comments import read_feedback
from mcp_hub_mcp.catalog.sources.hub.known_records import is_read_from, read_list
from mcp_hub_mcp.catalog.sources.hub.records import read_listing, secrets_of
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.net.upstream import BadReplyError, JsonReply, Upstream, UpstreamTimeoutError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.thread_pools import ThreadPool, check_deadline
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

_LIST_SECONDS = 120  # 3,000 servers take the Hub 52 s
_PAGE_SIZES = (500, 370, 230)  # chosen so that their pages seldom end at the same row
_MAX_SERVERS = 100_000

# Translates the replies that tool calls wait for, so that many large ones cannot fill asyncio's default pool.
# The whole list does use that pool: one task reads it, so it takes one thread at most.
_READING = ThreadPool("reading the Hub's records", threads=2, max_jobs=1000)


class Hub(CatalogSource):
    """The company's MCP Hub. It is also its own `RecordApi` and `SearchApi`."""

    name = "hub"
    title = "Hub"

    def __init__(self, url: str, settings: Settings) -> None:
        token = settings.api_token.get_secret_value() if settings.api_token else None
        self.refresh_seconds = settings.refresh_seconds
        address = parse_url(url)
        host = address.host_and_port.lower()
        self.origin = f"{self.name} at {host}"
        self._web_url = settings.web_url or f"{address.scheme}://{host}"
        self.publish_url = f"{self._web_url}/submit"
        # Each token has its own snapshot, since another may be shown other servers.
        self.snapshot_key = f"{url} {token} {self._web_url}"
        self._upstream = Upstream(
            self.name, "The Hub", "MCP_HUB_URL", url, settings, token, token_setting="MCP_HUB_API_TOKEN"
        )
        self._background = Background()
        self._api = HubApi(url, self._upstream, self._background)
        self._exposed_secrets: dict[int | None, frozenset[str]] = {}  # by id, to hide them in comments too

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._upstream.__aexit__()

    async def base(self) -> str:
        """The URL at which the API was found. Like the one that was set, it may hold a password."""
        return await self._api.base_url()

    async def check(self) -> None:
        self._api.forget_base_url()
        await self._api.base_url()

    # The list

    async def read(self, last: Snapshot | None) -> AsyncIterator[Snapshot]:
        if last is not None:
            await self.check()  # a stalled Hub shows here in seconds, while the list is allowed minutes
        started = time.monotonic()
        records, total = await self._approved_records()
        listed = await asyncio.to_thread(read_list, records, last.servers if last else (), self._web_url)
        if total and not listed:
            raise UpstreamError(self._upstream.message("upstream.nothing_readable"))
        by_id = {listing.id: listing for listing in [*await self._unapproved_listings(last), *listed]}
        listings = tuple(sorted(by_id.values(), key=lambda listing: listing.id or 0))
        yield Snapshot(
            listings, time.time(), skipped=total - len(listed), read_seconds=time.monotonic() - started
        )

    async def _list(self, *, seconds: float = 0, **query: str | int) -> list[Any]:
        """One request for the list of servers. A `limit` of 0 means all of them."""
        reply = await self._api.fetch(list, "/mcp-servers/", query, seconds=seconds)
        return list(reply.json)

    async def _approved_records(self) -> tuple[list[Any], int]:
        """The records, and how many there should be. It takes one request if it can, because pages lose rows."""
        try:
            records = await self._list(status="approved", limit=0, seconds=_LIST_SECONDS)
        except (UpstreamTimeoutError, BadReplyError) as error:
            is_too_much_at_once = isinstance(error, UpstreamTimeoutError) or error.status in (413, 504)
            if not is_too_much_at_once:
                raise
            logger.info("Reading the Hub page by page. %s", error)
        else:
            return records, len(records)
        return await self._approved_records_by_page()

    async def _approved_records_by_page(self) -> tuple[list[Any], int]:
        """Reads page by page. Rows that tie on the sort key can swap pages, so that one comes twice and one never.

        Fewer ids than rows shows that. The list is then read again with another page size.
        """
        by_id: dict[str, Any] = {}
        for page_size in _PAGE_SIZES:
            row_count = 0
            async for page in self._pages(page_size):
                by_id |= {str(record.get("id")): record for record in page if isinstance(record, dict)}
                row_count += len(page)
            if len(by_id) >= row_count:
                break
        return list(by_id.values()), max(row_count, len(by_id))

    async def _pages(self, size: int) -> AsyncIterator[list[Any]]:
        previous_ids = None
        for offset in range(0, _MAX_SERVERS, size):
            page = await self._list(
                status="approved", sort="created_at", limit=size, offset=offset, seconds=_LIST_SECONDS
            )
            ids = [record.get("id") for record in page if isinstance(record, dict)]
            if ids and ids == previous_ids:  # something on the way ignores the offset
                break
            yield page
            if len(page) != size:
                return
            previous_ids = ids
        raise UpstreamError(self._upstream.message("upstream.endless_pages"))

    async def _unapproved_listings(self, last: Snapshot | None) -> list[Listing]:
        """Pending and rejected servers. If the Hub will not give them, those of the last snapshot stay."""
        try:
            pending = await self._list(status="pending", limit=0)
            rejected = await self._list(status="rejected", limit=0)
        except UpstreamError as error:
            logger.debug("Unapproved servers were not refreshed. %s", error)
            return [listing for listing in last.servers if not listing.approved] if last else []
        listings = await asyncio.to_thread(_read_listings, pending + rejected)
        return [listing for listing in listings if not listing.approved]

    # Single records

    @property
    def record_api(self) -> RecordApi:
        return self

    async def server_by_id(self, server_id: int, known: Listing | None = None) -> Listing | None:
        try:
            reply = await self._api.fetch(dict, f"/mcp-servers/{server_id}")
        except BadReplyError as error:
            if is_unknown_server(error):
                return None
            raise
        listing = known
        if not (known and reply.is_small and is_read_from(known, reply.json)):
            listing = await _READING.run(read_listing, reply.json, self._web_url)
        if listing is None or listing.id != server_id:
            raise MalformedRecordError(self._upstream.message("hub.malformed_record", id=server_id))
        if listing.has_exposed_secret:
            self._exposed_secrets[server_id] = await _READING.run(secrets_of, reply.json)
        return listing

    async def favorites_count(self, server_id: int) -> int | None:
        reply = await self._api.fetch(dict, f"/mcp-servers/{server_id}/favorites/count")
        count = reply.json.get("favorites_count")
        return count if type(count) is int else None

    async def comments(self, server_id: int) -> FeedbackReader:
        reply = await self._api.fetch(list, f"/comments/mcp-servers/{server_id}/comments?limit=0")
        return partial(self._read_feedback, reply)

    async def _read_feedback(self, reply: JsonReply, listing: Listing) -> Feedback:
        secrets = self._exposed_secrets.get(listing.id, frozenset())
        if reply.is_small:
            return read_feedback(reply.json, listing.author_id, secrets)
        return await _READING.run(read_feedback, reply.json, listing.author_id, secrets)

    async def check_list_access(self) -> None:
        await self._list(status="approved", limit=1)

    # The Hub's own search

    @property
    def search_api(self) -> SearchApi:
        return self

    @property
    def has_answered(self) -> bool:
        return self._api.is_located

    async def servers_containing(self, keyword: str) -> list[Listing]:
        # The Hub puts the keyword into SQL's LIKE as it is, so wildcards are escaped here.
        literal = re.sub(r"[%_\\]", r"\\\g<0>", keyword.replace("\0", ""))
        if not literal.strip():
            return []  # the Hub would send everything
        body = {"keyword": literal, "status": "approved"}
        reply = await self._api.fetch(dict, "/mcp-servers/search", body=body)
        records = reply.json.get("mcp_servers")
        if not isinstance(records, list):
            raise UpstreamError(self._upstream.message("hub.malformed_search_result"))
        listings = await _READING.run(_read_listings, records, self._web_url)
        # Outside its list, the Hub says that every server has 0 favourites.
        return [listing.with_favorites(None) for listing in listings if listing.approved]


def _read_listings(records: Iterable[object], web_url: str = "") -> list[Listing]:
    """The listings of the records that can be read."""
    listings = []
    for record in records:
        check_deadline()
        if listing := read_listing(record, web_url):
            listings.append(listing)
    return listings
