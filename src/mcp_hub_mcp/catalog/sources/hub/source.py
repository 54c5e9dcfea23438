"""The Hub's read routes, and what it takes to get true answers out of them."""

import asyncio
import logging
import math
import re
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, Self, TypeVar

from mcp_hub_mcp.catalog.model import Rating, Server
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources.hub.records import read_rating, read_server
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import Cache
from mcp_hub_mcp.runtime.upstream import BadReplyError, Upstream, UpstreamTimeoutError
from mcp_hub_mcp.runtime.workers import Lane, check_deadline
from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")

_LIST_SECONDS = 120  # 3,000 servers take the Hub 52 s
_PAGE_SIZES = (500, 370, 230)
_MAX_SERVERS = 100_000

# For what callers ask for. The list is read by one task, which can hold only one of the shared threads.
_REPLIES = Lane("reading the Hub's records", threads=2, max_jobs=1000)


class MalformedRecordError(UpstreamError):
    """One server's fault, and no outage."""


class Hub:
    """A client of the Hub's REST API, and the catalog's source for its servers."""

    name, label = "hub", "The Hub"

    def __init__(self, url: str, settings: Settings) -> None:
        token = settings.api_token.get_secret_value() if settings.api_token else None
        self.key = f"{url} {token}"  # what one token may see says nothing about another
        self.refresh_seconds = settings.refresh_seconds
        self._url = url
        self._upstream = Upstream(self.name, self.label, "MCP_HUB_URL", url, settings, token)
        self._background = Background()
        self._bases: Cache[str, str] = Cache("hub_address", math.inf, self._background)

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()
        await self._upstream.__aexit__()

    @property
    def located(self) -> bool:
        return self._bases.last(self._url) is not None

    async def base(self) -> str:
        """Where the API is. Like the URL that was set, it may hold a password."""
        return await self._bases.get(self._url, self._locate)

    async def check(self) -> None:
        self._bases.clear()
        await self.base()

    async def check_list(self) -> None:
        """Raises `UpstreamRefusedError` if we may no longer read the list of servers."""
        await self._read(list, "/mcp-servers/", {"status": "approved", "limit": 1})

    async def read(self, last: Snapshot | None) -> AsyncIterator[Snapshot]:
        if last is not None:
            await self.check()  # a stalled Hub shows here in seconds; the list is allowed minutes
        records, total = await self._listed("approved")
        found = await asyncio.to_thread(_servers_in, records)
        if total and not found:
            raise UpstreamError(self._upstream.say("sent a list with no readable server in it"))
        servers = {server.id: server for server in [*await self._unapproved(last), *found]}
        ordered = tuple(sorted(servers.values(), key=lambda server: server.id or 0))
        yield Snapshot(ordered, time.time(), skipped=total - len(found))

    async def server(self, server_id: int) -> Server | None:
        try:
            record = await self._read(dict, f"/mcp-servers/{server_id}")
        except BadReplyError as error:
            if _is_unknown_server(error):
                return None
            raise
        server = await _REPLIES.run(read_server, record)
        if server is None or server.id != server_id:
            problem = f"sent a malformed record for server {server_id}"
            raise MalformedRecordError(
                self._upstream.say(problem, "Tell its operator, or pick another server")
            )
        return replace(server, favorites_count=None)  # outside the list, the Hub always says 0

    async def favorites(self, server_id: int) -> int | None:
        count = (await self._read(dict, f"/mcp-servers/{server_id}/favorites/count")).get("favorites_count")
        return count if type(count) is int else None

    async def rating(self, server_id: int) -> Rating | None:
        comments = await self._read(list, f"/comments/mcp-servers/{server_id}/comments", {"limit": 0})
        return await _REPLIES.run(read_rating, comments)

    async def containing(self, keyword: str) -> list[Server]:
        """The approved servers with `keyword` in their name, description or a tag."""
        literal = re.sub(r"[%_\\]", r"\\\g<0>", keyword.replace("\0", ""))  # it goes into SQL's LIKE as it is
        if not literal.strip():
            return []  # the Hub would send everything
        reply = await self._read(dict, "/mcp-servers/search", body={"keyword": literal, "status": "approved"})
        if not isinstance(records := reply.get("mcp_servers"), list):
            raise UpstreamError(self._upstream.say("sent a search result with no list of servers"))
        servers = await _REPLIES.run(_servers_in, records)
        return [replace(server, favorites_count=None) for server in servers if server.approved]

    async def _unapproved(self, last: Snapshot | None) -> list[Server]:
        """Pending and rejected servers. A Hub that keeps them to itself still has a catalog to serve."""
        try:
            lists = [
                await self._read(list, "/mcp-servers/", {"status": status, "limit": 0})
                for status in ("pending", "rejected")
            ]
        except UpstreamError as error:
            logger.debug("Unapproved servers were not refreshed. %s", error)
            return [server for server in last.servers if not server.approved] if last else []
        servers = await asyncio.to_thread(_servers_in, chain(*lists))
        return [server for server in servers if not server.approved]

    async def _listed(self, status: str) -> tuple[list[Any], int]:
        """The records, and how many there should be. One request if possible, because pages lose rows."""
        try:
            records = await self._read(list, "/mcp-servers/", {"status": status, "limit": 0}, _LIST_SECONDS)
            return records, len(records)
        except (UpstreamTimeoutError, BadReplyError) as error:
            if isinstance(error, BadReplyError) and error.status not in (413, 504):
                raise
            logger.info("Reading the Hub page by page. %s", error)

        # Rows that tie on the sort key can swap pages. Counting shows it, and another page size finds them.
        found: dict[str, Any] = {}
        for size in _PAGE_SIZES:
            total = 0
            async for page in self._pages(status, size):
                found |= {str(record.get("id")): record for record in page if isinstance(record, dict)}
                total += len(page)
            if len(found) >= total:
                break
        return list(found.values()), max(total, len(found))

    async def _pages(self, status: str, size: int) -> AsyncIterator[list[Any]]:
        previous_ids = None
        for offset in range(0, _MAX_SERVERS, size):
            query: dict[str, str | int] = {"status": status, "sort": "created_at", "limit": size}
            page = await self._read(list, "/mcp-servers/", query | {"offset": offset}, _LIST_SECONDS)
            ids = [record.get("id") for record in page if isinstance(record, dict)]
            if ids and ids == previous_ids:  # something on the way ignores the offset
                break
            yield page
            if len(page) != size:
                return
            previous_ids = ids
        raise UpstreamError(self._upstream.say("sends pages without end", "Tell its operator"))

    async def _read(
        self,
        shape: type[T],
        path: str,
        query: Mapping[str, str | int] | None = None,
        seconds: float = 0,
        body: object = None,
    ) -> T:
        base = await self.base()
        try:
            reply = await self._upstream.read(base + path, query, body=body, seconds=seconds)
        except BadReplyError as error:
            if error.status in (200, 404) and not _is_unknown_server(error):
                self._bases.clear()  # the API may have moved behind a gateway, or out from behind one
            raise
        if not isinstance(reply, shape):
            raise UpstreamError(self._upstream.say("sent JSON of an unexpected shape"))
        return reply

    async def _locate(self, url: str) -> str:
        """The API is at /api/v1, or at /api behind the Hub's nginx, which answers other paths with HTML."""
        root = re.sub(r"/api(/v1)?$", "", url)
        bases = dict.fromkeys(
            [f"{root}/api/v1" if url == root else url, f"{root}/api/v1", f"{root}/api", root]
        )
        errors: list[UpstreamError] = []
        for base in bases:
            try:
                if isinstance(await self._upstream.read(f"{base}/mcp-servers/top-users", {"limit": 1}), list):
                    return base
            except UpstreamRefusedError as error:
                errors.insert(0, error)
            except BadReplyError as error:
                if error.status >= 429:
                    raise
                if error.status != 404:
                    errors.append(error)
        problem = "has no Hub API under /api/v1 or /api"
        raise errors[0] if errors else UpstreamError(self._upstream.say(problem, "Check MCP_HUB_URL"))


def _servers_in(records: Iterable[object]) -> list[Server]:
    """The servers of the records that can be read."""
    servers = []
    for record in records:
        check_deadline()
        if server := read_server(record):
            servers.append(server)
    return servers


def _is_unknown_server(error: BadReplyError) -> bool:
    """A plain "Not Found" is a wrong path instead."""
    return error.status == 404 and b"server not found" in error.body.lower()
