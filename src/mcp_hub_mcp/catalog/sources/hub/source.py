"""The Hub as a source: its read routes, and what it takes to get true answers out of them."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any, Self
from urllib.parse import urlsplit

from mcp_hub_mcp.catalog.model import Feedback, Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource, MalformedRecordError, RecordApi, SearchApi
from mcp_hub_mcp.catalog.sources.hub.api import HubApi, is_unknown_server
from mcp_hub_mcp.catalog.sources.hub.comments import read_feedback
from mcp_hub_mcp.catalog.sources.hub.known_records import KnownRecords
from mcp_hub_mcp.catalog.sources.hub.records import read_listing, secrets_of
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream, UpstreamTimeoutError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.thread_pools import ThreadPool, check_deadline
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

_LIST_SECONDS = 120  # 3,000 servers take the Hub 52 s
_PAGE_SIZES = (500, 370, 230)  # chosen so that their pages seldom end at the same row
_MAX_SERVERS = 100_000

# For the replies that calls wait for. The list is read by one task, which can hold only one shared thread.
_READING = ThreadPool("reading the Hub's records", threads=2, max_jobs=1000)


class Hub(CatalogSource):
    """The company's MCP Hub. It is also its own `RecordApi` and `SearchApi`."""

    name = "hub"
    title = "Hub"

    def __init__(self, url: str, settings: Settings) -> None:
        token = settings.api_token.get_secret_value() if settings.api_token else None
        self.refresh_seconds = settings.refresh_seconds
        self._origin = f"{self.name} at {parse_url(url).host_and_port.lower()}"
        self._web_url = settings.web_url or f"{urlsplit(url).scheme}://{parse_url(url).host_and_port.lower()}"
        self.publish_url = f"{self._web_url}/submit"
        # What one token may see says nothing about another.
        self._snapshot_key = f"{url} {token} {self._web_url}"
        self._upstream = Upstream(
            self.name, "The Hub", "MCP_HUB_URL", url, settings, token, token_setting="MCP_HUB_API_TOKEN"
        )
        self._background = Background()
        self._api = HubApi(url, self._upstream, self._background)
        self._known_records = KnownRecords(self._web_url)
        self._exposed_secrets: dict[int | None, frozenset[str]] = {}  # by id, to hide them in comments too

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._upstream.__aexit__()

    @property
    def snapshot_key(self) -> str:
        return self._snapshot_key

    @property
    def origin(self) -> str:
        return self._origin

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
        listed = await asyncio.to_thread(self._known_records.read_list, records)
        if total and not listed:
            raise UpstreamError(self._upstream.say("sent a list with no readable server in it"))
        by_id = {server.id: server for server in [*await self._unapproved_servers(last), *listed]}
        servers = tuple(sorted(by_id.values(), key=lambda server: server.id or 0))
        yield Snapshot(
            servers, time.time(), skipped=total - len(listed), read_seconds=time.monotonic() - started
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
        """Rows that tie on the sort key can swap pages. Counting shows it, and another page size finds them."""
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
        raise UpstreamError(self._upstream.say("sends pages without end", "Tell its operator"))

    async def _unapproved_servers(self, last: Snapshot | None) -> list[Listing]:
        """Pending and rejected servers. A Hub that keeps them to itself still has a catalog to serve."""
        try:
            pending = await self._list(status="pending", limit=0)
            rejected = await self._list(status="rejected", limit=0)
        except UpstreamError as error:
            logger.debug("Unapproved servers were not refreshed. %s", error)
            return [server for server in last.servers if not server.approved] if last else []
        servers = await asyncio.to_thread(_read_servers, pending + rejected)
        return [server for server in servers if not server.approved]

    # Single records

    @property
    def record_api(self) -> RecordApi:
        return self

    async def server_by_id(self, server_id: int) -> Listing | None:
        try:
            reply = await self._api.fetch(dict, f"/mcp-servers/{server_id}")
        except BadReplyError as error:
            if is_unknown_server(error):
                return None
            raise
        server = self._known_records.find(reply.json) if reply.is_small else None
        if server is None:
            server = await _READING.run(read_listing, reply.json, self._web_url)
        if server is None or server.id != server_id:
            problem = f"sent a malformed record for server {server_id}"
            raise MalformedRecordError(
                self._upstream.say(problem, "Tell its operator, or pick another server")
            )
        if server.has_exposed_secret:
            self._exposed_secrets[server_id] = await _READING.run(secrets_of, reply.json)
        return _without_favorites(server)

    async def favorites_count(self, server_id: int) -> int | None:
        reply = await self._api.fetch(dict, f"/mcp-servers/{server_id}/favorites/count")
        count = reply.json.get("favorites_count")
        return count if type(count) is int else None

    async def feedback(self, server: Listing) -> Feedback:
        reply = await self._api.fetch(list, f"/comments/mcp-servers/{server.id}/comments?limit=0")
        secrets = self._exposed_secrets.get(server.id, frozenset())
        if reply.is_small:
            return read_feedback(reply.json, server.author_id, secrets)
        return await _READING.run(read_feedback, reply.json, server.author_id, secrets)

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
            raise UpstreamError(self._upstream.say("sent a search result with no list of servers"))
        servers = await _READING.run(_read_servers, records, self._web_url)
        return [_without_favorites(server) for server in servers if server.approved]


def _read_servers(records: Iterable[object], web_url: str = "") -> list[Listing]:
    """The servers of the records that can be read."""
    servers = []
    for record in records:
        check_deadline()
        if server := read_listing(record, web_url):
            servers.append(server)
    return servers


def _without_favorites(server: Listing) -> Listing:
    """Outside its list, the Hub says that every server has 0 favourites."""
    return replace(server, favorites_count=None)
