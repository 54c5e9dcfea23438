"""An MCP Registry, v0.1: copied once, page by page, and then asked only for what has changed."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Self
from urllib.parse import quote

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources.registry.records import Row, is_name, read_row
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings

MAX_SERVERS = 100_000
_MAX_PAGES = 10_000  # of one walk
_OVERLAP_SECONDS = 3600  # a poll reaches this far back before the last, in case our clock is ahead
_SAVE_SECONDS = 30
_LONGEST_WAIT = 60  # a longer Retry-After is reported as an outage, and the mirror waits it out
_UNREADABLE = "sent a list with no readable server in it"

Query = dict[str, str | int]


class _Walk:
    """One pass over the registry's list, which a snapshot's bookmark lets another process go on with."""

    def __init__(self, last: Snapshot | None) -> None:
        mark = last.bookmark if last else {}
        self.servers = {server.name: server for server in last.servers} if last else {}
        self.malformed = set(mark.get("malformed", "").split())
        self.cursor = mark.get("cursor", "")
        self.started = float(mark.get("started", time.time()))
        self.since = last.taken_at if last and last.complete else None  # None for the first copy

    @property
    def query(self) -> Query:
        query: Query = {"limit": 100, "cursor": self.cursor} if self.cursor else {"limit": 100}
        if self.since is None:
            return query | {"version": "latest"}
        # All versions, since deleting the latest one may bring back the one before.
        since = datetime.fromtimestamp(self.since - _OVERLAP_SECONDS, UTC)
        return query | {"updated_since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}

    def snapshot(self) -> Snapshot:
        """It is as old as the walk's start: what changes during a walk may lie behind the cursor."""
        mark = {"malformed": " ".join(sorted(self.malformed))}
        is_polling = self.since is not None
        return Snapshot(
            tuple(self.servers[name] for name in sorted(self.servers)),
            taken_at=self.since if self.cursor and self.since is not None else self.started,
            skipped=len(self.malformed),
            complete=is_polling or not self.cursor,
            bookmark=mark | {"cursor": self.cursor, "started": str(self.started)} if self.cursor else mark,
        )


class Registry:
    name, label = "registry", "The registry"
    refresh_seconds: float = 3600  # as the official registry asks of those who copy it

    def __init__(self, url: str, settings: Settings) -> None:
        self._servers = re.sub(r"/v0(\.1)?(/servers)?$", "", url) + "/v0.1/servers"
        token = settings.registry_token.get_secret_value() if settings.registry_token else None
        # What one token may see says nothing about another.
        self.key = f"{self._servers} {token}" if token else self._servers
        self._upstream = Upstream(self.name, self.label, "MCP_HUB_REGISTRY_URL", url, settings, token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._upstream.__aexit__()

    async def check(self) -> None:
        await self._page({"limit": 1})

    async def sample(self) -> tuple[int, int]:
        """How many servers on the first page of a copy can be read, and how many cannot."""
        rows, _ = await self._page(_Walk(None).query)
        readable = sum(row.server is not None for row in rows)
        if rows and not readable:
            raise UpstreamError(self._upstream.say(_UNREADABLE))
        return readable, len(rows) - readable

    async def read(self, last: Snapshot | None) -> AsyncIterator[Snapshot]:
        walk = _Walk(last)
        saved_cursor, saved_count, saved_at = walk.cursor, len(walk.servers), time.monotonic()
        try:
            async for _ in self._pages(walk):
                # Each snapshot is indexed and written whole, so one for every page would be quadratic.
                if (
                    len(walk.servers) >= max(1, 2 * saved_count)
                    or time.monotonic() > saved_at + _SAVE_SECONDS
                ):
                    yield walk.snapshot()
                    saved_cursor, saved_count, saved_at = walk.cursor, len(walk.servers), time.monotonic()
        except UpstreamError:
            if walk.servers and walk.cursor not in ("", saved_cursor):
                yield walk.snapshot()
            raise
        if walk.since is None and walk.malformed and not walk.servers:
            raise UpstreamError(self._upstream.say(_UNREADABLE))
        yield walk.snapshot()

    async def server(self, name: str) -> Server | None:
        """The latest version, unless it is deleted."""
        if not is_name(name):
            return None
        try:
            reply = await self._upstream.read(f"{self._servers}/{quote(name, safe='')}/versions/latest")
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

    async def _pages(self, walk: _Walk) -> AsyncIterator[None]:
        """Takes `walk` to its end, pausing after each page but the last."""
        cursors: set[str] = set()
        while True:
            rows, cursor = await self._next_page(walk, is_first=not cursors)
            if cursor in cursors or len(cursors) >= _MAX_PAGES:
                raise UpstreamError(self._upstream.say("sends pages without end", "Tell its operator"))
            new = {
                row.key for row in rows if row.key not in walk.servers and not row.deleted
            } - walk.malformed
            if len(walk.servers) + len(walk.malformed) + len(new) > MAX_SERVERS:
                problem = f"has more than the limit of {MAX_SERVERS:,} servers"
                raise UpstreamError(self._upstream.say(problem, "Set MCP_HUB_REGISTRY_URL to a smaller one"))
            for row in rows:
                await self._apply(row, walk)
            walk.cursor = cursor
            if not cursor:
                return
            cursors.add(cursor)
            yield

    async def _next_page(self, walk: _Walk, *, is_first: bool) -> tuple[list[Row], str]:
        try:
            return await self._page(walk.query)
        except BadReplyError as error:
            if is_first and walk.cursor and error.status in (400, 422):
                walk.cursor = ""  # one kept from an earlier walk may have expired
            elif not is_first and error.status == 429 and 0 < (error.retry_after or 0) <= _LONGEST_WAIT:
                await asyncio.sleep(error.retry_after or 0)  # being slowed down is part of a long copy
            else:
                raise
        return await self._page(walk.query)

    async def _apply(self, row: Row, walk: _Walk) -> None:
        if row.server is None:
            (walk.malformed.discard if row.deleted else walk.malformed.add)(row.key)
            return
        is_held, is_polling = row.key in walk.servers, walk.since is not None
        if not row.deleted and (row.latest or (row.latest is None and not is_polling)):
            walk.servers[row.key] = row.server
        elif is_held if row.deleted else row.latest is None:
            # The row does not tell which version, if any, is the latest one now.
            try:
                latest = await self.server(row.key)
            except UpstreamRefusedError:  # the list was just read, so only this record is refused
                latest = None
            if latest:
                walk.servers[row.key] = latest
            else:
                walk.servers.pop(row.key, None)

    async def _page(self, query: Query) -> tuple[list[Row], str]:
        missing = self._upstream.say("has no MCP Registry API under /v0.1", "Check MCP_HUB_REGISTRY_URL")
        try:
            reply = await self._upstream.read(self._servers, query)
        except BadReplyError as error:
            if error.status == 429:
                limited = self._upstream.say("is limiting our requests (HTTP 429)", "It will be asked again")
                raise BadReplyError(limited, 429, retry_after=error.retry_after) from None
            if error.status == 404:
                raise UpstreamError(missing) from None
            raise
        # Go writes an empty list as null.
        rows = reply.get("servers", False) if isinstance(reply, dict) else False
        if not isinstance(rows, list | None):
            raise UpstreamError(missing)
        metadata = reply.get("metadata")
        cursor = metadata.get("nextCursor") if isinstance(metadata, dict) else None
        return await asyncio.to_thread(list, map(read_row, rows or ())), str(cursor or "")
