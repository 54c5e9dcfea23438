"""The catalog as the tools see it: browse, search and look up the servers of all sources."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from mcp_hub_mcp.catalog import waiting
from mcp_hub_mcp.catalog.details import DetailsReader
from mcp_hub_mcp.catalog.fallback import FallbackSearch
from mcp_hub_mcp.catalog.model import Change, Server, ServerDetails, ServerFilter, Verification
from mcp_hub_mcp.catalog.sources import CatalogSource
from mcp_hub_mcp.discovery.search.results import SearchResults
from mcp_hub_mcp.discovery.usage.events import InstallRequest, Search
from mcp_hub_mcp.errors import CallerError, ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.runtime import metrics
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.history.service import History
from mcp_hub_mcp.trust.service import MergedSources
from mcp_hub_mcp.trust.view import View, folded

if TYPE_CHECKING:  # it brings numpy, which listing the tools does not need
    from mcp_hub_mcp.discovery.search.servers import CatalogSearch
    from mcp_hub_mcp.discovery.usage.recorder import UsageRecorder

_SUGGESTED_NAMES = 3
_CHANGES_IN_DETAILS = 5
_MAX_NOTED_HITS = 100


class Catalog:
    """The servers of all sources. waiting.py says how long each method waits for a slow source.

    `sources` come in order of precedence. The history is kept in `store`, and snapshots in `folder`, if there is
    one. `timeout` is the time limit of one request to a source. Without `usage`, no query is kept.
    """

    def __init__(
        self,
        sources: Sequence[CatalogSource],
        search: "CatalogSearch",
        store: Store,
        folder: Path | None,
        timeout: float,
        usage: "UsageRecorder | None" = None,
    ) -> None:
        self._usage = usage
        self._search = search
        self._timeout = timeout
        self._background = Background()
        self._history = History(store, {source.name: source.origin for source in sources})
        self._merged = MergedSources(sources, search, self._history, folder, self._background)
        self.mirrors = self._merged.mirrors
        self.publish_url = next((source.publish_url for source in sources if source.publish_url), "")
        # Set when the gateway is on: says for a caller (the owner) how each of some servers can be used.
        self.ways_to_use: Callable[[Sequence[Server], str], Awaitable[Sequence[str]]] | None = None
        # Cached, since tools in turn cache what they render by the identity of the details.
        self._details_with_evidence = lru_cache(maxsize=256)(self._add_evidence)
        self._details: DetailsReader | None = None
        self._fallbacks: list[FallbackSearch] = []
        for mirror in self.mirrors.values():
            if record_api := mirror.source.record_api:
                if self._details:
                    raise ValueError("Only one source can have a record_api, since ids would be ambiguous.")
                self._details = DetailsReader(record_api, mirror, self._merged, timeout, self._background)
            if search_api := mirror.source.search_api:
                self._fallbacks.append(FallbackSearch(search_api, mirror, self._background))

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        for name, mirror in self.mirrors.items():
            self._background.keep_running(f"refreshing the {name} snapshot", mirror.run)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()

    @property
    def ready(self) -> bool:
        """Whether a search can be answered."""
        return self._merged.has_data or any(fallback.is_ready for fallback in self._fallbacks)

    @property
    def indexing(self) -> bool:
        """Whether a search may find more, or rank better, a little later."""
        return self._search.indexing or any(mirror.is_loading for mirror in self.mirrors.values())

    @property
    def embedding_progress(self) -> tuple[int, int]:
        """How many of the catalog's texts are embedded, and how many there are."""
        return self._search.progress

    async def browse(self) -> tuple[View, tuple[str, ...]]:
        """Every server, with notices of what is old or missing. Having no data at all is an error."""
        await self._wait_for_snapshots(may_fall_back=False)
        self._merged.require_data()
        return self._merged.view, self._merged.notices()

    async def load(self) -> tuple[View, tuple[str, ...]]:
        """As `browse`, for a command that needs every server: it waits for as long as the sources take."""
        while True:
            with suppress(UpstreamError):
                await self.browse()
            if all(mirror.busy_since is None for mirror in self.mirrors.values()):
                await self._merged.sync_history()
                return await self.browse()
            await asyncio.sleep(waiting.LOAD_POLL_SECONDS)

    async def search(self, query: str, keep: ServerFilter | None = None) -> SearchResults:
        """The approved servers that fit `query` and pass `keep`, best first."""
        await self._wait_for_snapshots(may_fall_back=True)
        if any(fallback.is_needed for fallback in self._fallbacks):
            answers = await self._ask_fallbacks(self._search.literal_keywords(query))
            if answers:
                return await self._search_with_fallbacks(query, keep, answers)
        self._merged.require_data()
        results = await self._search.find(query, keep)
        return replace(results, notices=self._merged.notices() + results.notices)

    async def by_id(self, server_id: int) -> ServerDetails:
        """The server with this id, whatever its status."""
        if self._details is None:
            raise CallerError(
                "Ids belong to Hub servers, and this deployment has no Hub. Give the server's name."
            )
        await self._merged.catch_up()
        details = await self._details.get(server_id)
        return self._details_with_evidence(details, self._history.version, self._merged.rebuilds)

    async def by_name(self, name: str) -> ServerDetails | list[Server]:
        """The server with this name, or the candidates if several approved ones have it."""
        await self._wait_for_snapshots(may_fall_back=True)
        named = await self._servers_named(name)
        if not named:
            if uncopied := await self._ask_loading_sources(name.strip()):
                return ServerDetails(uncopied)
            raise await self._unknown_name_error(name)
        server = named[0]
        if len(named) > 1 and server.approved:
            return named
        if server.id is not None:
            return await self.by_id(server.id)
        notices = tuple(self.mirrors[server.source].notices())
        return ServerDetails(server, notices=notices, changes=self._latest_changes(server))

    # Usage

    def note_search(
        self,
        owner: str,
        query: str,
        results: SearchResults,
        shown: Sequence[Server],
        *,
        is_first_page: bool,
        is_filtered: bool,
    ) -> None:
        """Notes that a person was shown these servers of the `results`. Every surface calls it for each page."""
        found_nothing = not results.hits or results.nearest_only
        if is_first_page:
            metrics.SEARCHES.labels("no_match" if found_nothing else "match").inc()
        if self._usage:
            keys = tuple(server.key for server in shown[:_MAX_NOTED_HITS])
            is_unmet = found_nothing and is_first_page and not is_filtered
            self._usage.note_search(Search(owner, time.time(), query, keys, is_unmet))

    def note_install_request(self, owner: str, servers: Iterable[Server], client: str) -> None:
        """Notes that a person asked for these servers' configs, whether or not they have one."""
        if self._usage:
            for server in servers:
                self._usage.note_request(InstallRequest(owner, time.time(), server.key, client))

    # The history

    @property
    def history_began_at(self) -> datetime | None:
        """When the first launches were accepted, unseen."""
        return self._history.began_at

    async def changes(self, since: datetime | None = None) -> tuple[list[Change], tuple[str, ...]]:
        """What has changed, newest first, and notices. A public registry's changes follow the company's own."""
        view, notices = await self.browse()
        await self.require_history()
        history = self._history
        if history.failure:
            notices += (f"The latest changes may be missing. {history.failure}",)
        if history.began_at and (since is None or since < history.began_at):
            notices += (f"The history begins at {history.began_at:%Y-%m-%d %H:%M} UTC.",)
        shown = [
            change
            for change in history.changes
            if (since is None or change.noticed_at >= since) and _may_be_shown(change, view)
        ]
        return sorted(shown, key=lambda change: change.source not in view.in_house_sources), notices

    async def require_history(self) -> None:
        """Raises unless the accepted launches are known, as far as the store ever answered."""
        history = self._history
        if not history.is_loaded and not history.failure:
            await self._merged.sync_history()
        if not history.is_loaded:
            await self._merged.catch_up()
            raise OperatorError(f"This server keeps no history of the catalog. {history.failure}")
        await self._merged.show_history()

    async def save_history(self) -> ExpectedError | None:
        """Waits until all that this process has seen is in the store, and gives the failure if it is not."""
        for mirror in self.mirrors.values():
            await mirror.wait_for_corrections()
        await self._merged.sync_history()
        return self._history.failure

    async def accept_launches(self, server: Server) -> None:
        """Makes the launches of this `server` object the accepted ones."""
        await self._history.accept(server)
        await self._merged.sync_history()

    async def record_verifications(self, results: Sequence[tuple[Server, Verification]]) -> None:
        for server, verification in results:
            self._history.note_verification(server, verification)
        if self._history.failure:
            await self._merged.show_history()  # they are saved once the store is back
        elif results:
            await self._merged.sync_history()

    def with_evidence(self, server: Server) -> Server:
        """`server` with the evidence that there is now."""
        return self._merged.annotator.annotate(server)

    def _add_evidence(self, details: ServerDetails, *cache_key: object) -> ServerDetails:
        server = self.with_evidence(details.server)
        return replace(details, server=server, changes=self._latest_changes(server))

    def _latest_changes(self, server: Server) -> tuple[Change, ...]:
        return tuple(self._history.changes_of(server)[:_CHANGES_IN_DETAILS])

    # Waiting for the sources, and doing without them

    async def _wait_for_snapshots(self, *, may_fall_back: bool) -> None:
        if not self.mirrors:
            raise OperatorError(
                "This server has no catalog. Its operator must set MCP_HUB_URL or MCP_HUB_REGISTRY_URL."
            )
        await self._merged.catch_up()
        has_fallback = may_fall_back and any(not fallback.mirror.failure for fallback in self._fallbacks)
        await waiting.wait_for_snapshots(self.mirrors.values(), self._timeout, has_fallback=has_fallback)

    async def _ask_fallbacks(self, keywords: Sequence[str]) -> dict[FallbackSearch, list[Server]]:
        """What each source that has no snapshot finds by its own search. One that fails is left out."""
        seconds = waiting.FALLBACK_SECONDS if self._merged.has_data else self._timeout
        answers = {}
        for fallback in self._fallbacks:
            if fallback.is_needed and (servers := await fallback.find(keywords, seconds)) is not None:
                answers[fallback] = list(map(self.with_evidence, servers))
        return answers

    async def _search_with_fallbacks(
        self, query: str, keep: ServerFilter | None, answers: dict[FallbackSearch, list[Server]]
    ) -> SearchResults:
        """Ranks what the fallbacks found, and puts the hits from the other sources' snapshots after it."""
        answered_sources = {fallback.mirror.source.name for fallback in answers}

        def keep_of_others(server: Server) -> bool:
            return server.source not in answered_sources and (keep is None or keep(server))

        found = [server for servers in answers.values() for server in servers]
        first = await self._search.rank_unindexed(found, query, keep)
        others = await self._search.find(query, keep_of_others)
        notices = tuple(fallback.notice for fallback in answers)
        notices += self._merged.notices(except_for=answered_sources)
        return SearchResults([*first.hits, *others.hits], notices=notices)

    async def _servers_named(self, name: str) -> list[Server]:
        """From the snapshots or, if they lack the name, from the search of a source that has none yet."""
        answers = {} if self._merged.view.named(name) else await self._ask_fallbacks([name])
        if not answers:
            self._merged.require_data()
        found = [server for servers in answers.values() for server in servers]
        named = [server for server in found if folded(server.name) == folded(name)]
        return named or self._merged.view.named(name)  # a snapshot may have arrived meanwhile

    async def _ask_loading_sources(self, name: str) -> Server | None:
        """A server that the first copy of its source has not reached yet."""
        for mirror in self.mirrors.values():
            if not mirror.is_loading:
                continue
            with suppress(TimeoutError, UpstreamError):
                async with asyncio.timeout(waiting.FALLBACK_SECONDS):
                    if server := await mirror.source.server_by_name(name):
                        return server
        return None

    async def _unknown_name_error(self, name: str) -> CallerError:
        results = await self._search.find(name)
        nearest = [hit.server.name for hit in results.hits[:_SUGGESTED_NAMES]]
        hint = f" The nearest names are {nearest}." if nearest else ""
        problem = f"No server named {name!r} was found.{hint} Use search_mcp_servers to find it."
        return CallerError(" ".join((problem, *self._merged.notices())))


def _may_be_shown(change: Change, view: View) -> bool:
    """Of a server that is no longer approved, only its coming and going is told."""
    if change.server_id is None or change.kind in ("added", "withdrawn"):
        return True
    server = view.by_id.get(change.server_id)
    return server is not None and server.approved
