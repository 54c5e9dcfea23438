"""An MCP Registry, v0.1: copied once, page by page, and then asked only for what has changed."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from typing import Self
from urllib.parse import quote

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.catalog.sources.registry.records import RegistryRow, is_server_name, read_row
from mcp_hub_mcp.catalog.sources.registry.sync import PageQuery, Sync
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url

MAX_SERVERS = 100_000
_MAX_PAGES = 10_000  # of one sync
_SAVE_SECONDS = 30  # the longest time between two snapshots of a copy that is under way
_MAX_RETRY_AFTER_SECONDS = 60  # a longer one is reported as an outage, and the mirror waits it out
_UNREADABLE = "sent a list with no readable server in it"


class Registry(CatalogSource):
    """An MCP Registry: the official one, or another with its API."""

    name = "registry"
    title = "registry"
    refresh_seconds: float = 3600  # as the official registry asks of those who copy it

    def __init__(self, url: str, settings: Settings) -> None:
        self._servers_url = re.sub(r"/v0(\.1)?(/servers)?$", "", url) + "/v0.1/servers"
        token = settings.registry_token.get_secret_value() if settings.registry_token else None
        # What one token may see says nothing about another.
        self._snapshot_key = f"{self._servers_url} {token}" if token else self._servers_url
        self._upstream = Upstream(
            self.name,
            "The registry",
            "MCP_HUB_REGISTRY_URL",
            url,
            settings,
            token,
            token_setting="MCP_HUB_REGISTRY_TOKEN",
        )

    @property
    def origin(self) -> str:
        return f"{self.name} at {parse_url(self._servers_url).host_and_port.lower()}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._upstream.__aexit__()

    @property
    def snapshot_key(self) -> str:
        return self._snapshot_key

    async def check(self) -> None:
        await self._page({"limit": 1})

    async def sample(self) -> tuple[int, int]:
        """How many servers on the first page of a copy can be read, and how many cannot."""
        rows, _ = await self._page(Sync(None).query)
        readable = sum(1 for row in rows if row.server)
        if rows and not readable:
            raise UpstreamError(self._upstream.say(_UNREADABLE))
        return readable, len(rows) - readable

    async def read(self, last: Snapshot | None) -> AsyncIterator[Snapshot]:
        sync = Sync(last)
        saved_cursor, saved_count, saved_at = sync.cursor, len(sync.servers), time.monotonic()
        try:
            async for _ in self._read_pages(sync):
                # Each snapshot is indexed and written whole, so one for every page would be quadratic.
                has_doubled = len(sync.servers) >= max(1, 2 * saved_count)
                if has_doubled or time.monotonic() > saved_at + _SAVE_SECONDS:
                    yield sync.snapshot()
                    saved_cursor, saved_count, saved_at = sync.cursor, len(sync.servers), time.monotonic()
        except UpstreamError:
            if sync.servers and sync.cursor not in ("", saved_cursor):
                yield sync.snapshot()  # so that the next attempt goes on from here
            raise
        if sync.is_first_copy and sync.malformed and not sync.servers:
            raise UpstreamError(self._upstream.say(_UNREADABLE))
        yield sync.snapshot()

    async def server_by_name(self, name: str) -> Listing | None:
        """The latest version, unless it is deleted."""
        if not is_server_name(name):
            return None
        try:
            reply = await self._upstream.read(f"{self._servers_url}/{quote(name, safe='')}/versions/latest")
        except BadReplyError as error:
            if error.status == 404:
                return None
            raise
        row = await asyncio.to_thread(read_row, reply)
        if row.key != name:
            raise UpstreamError(
                self._upstream.say(f"sent a malformed record for {name}", "Tell its operator")
            )
        return None if row.deleted else row.server

    async def _read_pages(self, sync: Sync) -> AsyncIterator[None]:
        """Takes `sync` to the end of the list, yielding after each page but the last."""
        seen_cursors: set[str] = set()
        while True:
            rows, cursor = await self._next_page(sync, is_first=not seen_cursors)
            if cursor in seen_cursors or len(seen_cursors) >= _MAX_PAGES:
                raise UpstreamError(self._upstream.say("sends pages without end", "Tell its operator"))
            if sync.count_with(rows) > MAX_SERVERS:
                problem = f"has more than the limit of {MAX_SERVERS:,} servers"
                raise UpstreamError(self._upstream.say(problem, "Set MCP_HUB_REGISTRY_URL to a smaller one"))
            for row in rows:
                await self._apply(row, sync)
            sync.cursor = cursor
            if not cursor:
                return
            seen_cursors.add(cursor)
            yield

    async def _next_page(self, sync: Sync, *, is_first: bool) -> tuple[list[RegistryRow], str]:
        """The page at the cursor. It is asked for again after an expired cursor or a short Retry-After."""
        try:
            return await self._page(sync.query)
        except BadReplyError as error:
            retry_after = error.retry_after or 0
            if is_first and sync.cursor and error.status in (400, 422):
                sync.cursor = ""  # one kept from an earlier sync may have expired
            elif not is_first and error.status == 429 and 0 < retry_after <= _MAX_RETRY_AFTER_SECONDS:
                await asyncio.sleep(retry_after)  # being slowed down is part of a long copy
            else:
                raise
        return await self._page(sync.query)

    async def _apply(self, row: RegistryRow, sync: Sync) -> None:
        """Takes in a row, so that `sync` holds the latest version of its server, or none if all are deleted."""
        if row.server is None:
            if row.deleted:
                sync.malformed.discard(row.key)
            else:
                sync.malformed.add(row.key)
        elif row.deleted:
            if row.key in sync.servers:  # an earlier version may be the latest one now
                await self._fetch_latest(row.key, sync)
        elif row.latest or (row.latest is None and sync.is_first_copy):  # a first copy asks for no others
            sync.servers[row.key] = row.server
        elif row.latest is None:
            await self._fetch_latest(row.key, sync)

    async def _fetch_latest(self, name: str, sync: Sync) -> None:
        try:
            latest = await self.server_by_name(name)
        except UpstreamRefusedError:  # the list was just read, so only this record is refused
            latest = None
        if latest:
            sync.servers[name] = latest
        else:
            sync.servers.pop(name, None)

    async def _page(self, query: PageQuery) -> tuple[list[RegistryRow], str]:
        """The rows of one page, and the cursor of the next, which is empty after the last."""
        missing = self._upstream.say("has no MCP Registry API under /v0.1", "Check MCP_HUB_REGISTRY_URL")
        try:
            reply = await self._upstream.read(self._servers_url, query)
        except BadReplyError as error:
            if error.status == 429:
                limited = self._upstream.say("is limiting our requests (HTTP 429)", "It will be asked again")
                raise BadReplyError(limited, 429, retry_after=error.retry_after) from None
            if error.status == 404:
                raise UpstreamError(missing) from None
            raise
        if not isinstance(reply, dict) or "servers" not in reply:
            raise UpstreamError(missing)
        rows = [] if reply["servers"] is None else reply["servers"]  # Go writes an empty list as null
        if not isinstance(rows, list):
            raise UpstreamError(missing)
        metadata = reply.get("metadata")
        cursor = metadata.get("nextCursor") if isinstance(metadata, dict) else None
        translated = await asyncio.to_thread(lambda: [read_row(row) for row in rows])
        return translated, str(cursor or "")
