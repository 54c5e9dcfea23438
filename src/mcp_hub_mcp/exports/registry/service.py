"""Answers the MCP Registry API's requests from the catalog. Anyone may send them, so each must cost little."""

import asyncio
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from mcp_hub_mcp.discovery.search.servers import CatalogSearch
from mcp_hub_mcp.errors import BusyError, ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.exports.accepted import approved_in, hub_mirror, view_with_hub, with_gateway
from mcp_hub_mcp.exports.registry.edition import Edition, Row, page, write_rows
from mcp_hub_mcp.exports.registry.query import RowQuery, cursor_after
from mcp_hub_mcp.exports.registry.rows import registry_name
from mcp_hub_mcp.install.server_urls import ServerUrls
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.trust.decision import as_accepted, block_of
from mcp_hub_mcp.trust.service import AssessedCatalog
from mcp_hub_mcp.trust.view import View

logger = logging.getLogger(__name__)

# Searches share the model with those of people who have signed in, and must not crowd them out.
_SEARCHES_AT_ONCE = 2
_MAX_WAITING_SEARCHES = 64
_ROWS_PER_TURN = 50  # so that a page need not wait for another request that wants every row
_PART_OF_A_NAME = re.compile(
    r"[./-]"
)  # `internal.mcp` is one, while `hub` may be a word that someone looks for


class ServedRegistry:
    """The Hub's approved servers as a registry. Each method returns a JSON body, or None for "not found".

    `site_url` is the public address of this deployment's site, to which the rows link.
    """

    def __init__(
        self,
        catalog: AssessedCatalog,
        index: CatalogSearch,
        site_url: str | None,
        urls: ServerUrls | None = None,
    ) -> None:
        hub_mirror(catalog)  # so that start-up fails if there is no Hub
        self._catalog = catalog
        self._index = index
        self._site_url = site_url
        self._urls = urls
        self._rules = urls and urls.rules  # those that the edition was made with
        self._edition = Edition()
        self._view: View | None = None  # the one that the edition was made from
        self._updating = asyncio.Lock()
        self._writing = asyncio.Lock()
        self._searching = asyncio.Semaphore(_SEARCHES_AT_ONCE)
        self._searches = 0
        self._outage = Outage(logger, "The registry's routes answer 503.")

    async def servers(self, parameters: Mapping[str, str]) -> bytes:
        query = RowQuery.read(parameters)
        edition = await self._current()
        if query.version != "latest":  # only a written row knows its version
            await self._write(edition.rows)
        if query.search:
            return await self._found(query, edition)
        return await self._paged(edition.after(query.after), query)

    async def versions(self, name: str, parameters: Mapping[str, str]) -> bytes | None:
        """A list of one version, since only the accepted launch is served."""
        row = await self._row(name, RowQuery.read(parameters))
        return page([row]) if row else None

    async def version(self, name: str, version: str, parameters: Mapping[str, str]) -> bytes | None:
        row = await self._row(name, replace(RowQuery.read(parameters), version=version))
        return row.encoded if row else None

    async def kiro_document(self) -> bytes:
        edition = await self._current()
        await self._write(edition.rows)
        return edition.kiro_document

    async def _row(self, name: str, query: RowQuery) -> Row | None:
        row = (await self._current()).by_name.get(name)
        await self._write([row] if row else [])
        return row if row and query.wants(row) else None

    async def _found(self, query: RowQuery, edition: Edition) -> bytes:
        """The API has `search` match a part of a name. Galleries send it what people type, which gets our search."""
        text = query.search.lower()
        by_name = [row for row in edition.after(query.after) if text in registry_name(row.server_id)]
        if not edition.named(text) and by_name and _PART_OF_A_NAME.search(text):
            return await self._paged(by_name, query)
        # In one page: from the second on, VS Code leaves out the search.
        fitting = await self._search(query.search, query.limit, edition)
        found = {row.server_id: row for row in (*fitting, *by_name)}
        return await self._page(list(islice(filter(query.wants, found.values()), query.limit)))

    async def _paged(self, rows: Iterable[Row], query: RowQuery) -> bytes:
        wanted = list(islice(filter(query.wants, rows), query.limit + 1))
        if len(wanted) <= query.limit:
            return await self._page(wanted)
        return await self._page(wanted[:-1], cursor_after(wanted[-2]))

    async def _page(self, rows: Sequence[Row], next_cursor: str = "") -> bytes:
        await self._write(rows)
        return page(rows, next_cursor)

    async def _write(self, rows: Sequence[Row]) -> None:
        """Writes those that nobody has asked for before, in one thread at a time."""
        unwritten = [row for row in rows if not row.is_written]
        for start in range(0, len(unwritten), _ROWS_PER_TURN):
            async with self._writing:
                await asyncio.to_thread(write_rows, unwritten[start : start + _ROWS_PER_TURN])

    async def _search(self, text: str, limit: int, edition: Edition) -> list[Row]:
        """The servers that fit. A gallery cannot say that a server is only the nearest, so it gets none of those."""
        if named := edition.named(text):
            return [named]
        if self._searches >= _MAX_WAITING_SEARCHES:
            raise BusyError("export.busy")
        self._searches += 1
        try:
            async with self._searching:
                results = await self._index.find(text, lambda server: server.id in edition.by_id)
        finally:
            self._searches -= 1
        return [edition.by_id[hit.server.id] for hit in results.hits[:limit] if hit.fits]

    async def _current(self) -> Edition:
        """The edition of the catalog as it is now, or as it last was if the Hub is down."""
        try:
            view = await view_with_hub(self._catalog)
        except UpstreamError as error:
            raise self._public_error(error, "export.no_catalog") from None
        if self._is_outdated(view):
            async with self._updating:  # first come, first served, so an older view never replaces a newer
                if self._is_outdated(view):
                    await self._update(view)
        return self._edition

    def _is_outdated(self, view: View) -> bool:
        return view is not self._view or (self._urls and self._urls.rules) is not self._rules

    async def _update(self, view: View) -> None:
        rules = self._urls and self._urls.rules
        servers = [server for server in approved_in(view) if not block_of(server)]
        blocked_ids = {server.id for server in approved_in(view) if server.id and block_of(server)}
        # A server first seen while the store was down has no accepted launch yet. The others are still served.
        known = [with_gateway(server, self._urls) for server in servers if as_accepted(server)]
        try:
            if servers and not known:
                await self._catalog.require_history()
                raise OperatorError("export.history_not_read")
            withdrawn_ids = await self._withdrawn_ids() if self._view is None else set()
        except ExpectedError as error:
            raise self._public_error(error, "export.no_history") from None
        self._edition = await asyncio.to_thread(
            self._edition.updated, known, withdrawn_ids | blocked_ids, self._site_url
        )
        self._view, self._rules = view, rules
        self._outage.end()

    async def _withdrawn_ids(self) -> set[int]:
        """The servers that were withdrawn before this process began. An edition notices the later ones itself."""
        changes, _ = await self._catalog.changes()
        return {it.server_id for it in changes if it.kind == "withdrawn" and it.server_id is not None}

    def _public_error(self, error: ExpectedError, code: str) -> OperatorError:
        """The cause goes only to the log, since it names the Hub's address or a folder."""
        self._outage.note(error)
        return OperatorError(code)
