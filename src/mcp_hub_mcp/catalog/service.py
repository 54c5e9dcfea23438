"""The catalog as the tools see it: all sources behind one set of questions."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from mcp_hub_mcp.catalog.details import Entry, HubDetails
from mcp_hub_mcp.catalog.mirror import Mirror
from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.catalog.search.servers import Finder, Hit, Keep, rank_by_words
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.catalog.sources import Source
from mcp_hub_mcp.catalog.sources.hub.source import Hub
from mcp_hub_mcp.catalog.sources.registry.source import Registry
from mcp_hub_mcp.catalog.view import View, folded
from mcp_hub_mcp.errors import BusyError, CallerError, OperatorError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.background import Background, wait_for_first
from mcp_hub_mcp.runtime.cache import Cache
from mcp_hub_mcp.runtime.workers import Lane
from mcp_hub_mcp.search import keywords_of

_BRIEF_SECONDS = 2  # how long a load may hold up calls that have another way to answer
_DIRECT_KEYWORDS = 4
_DIRECT_QUERY_CHARS = 40  # the Hub looks for a query as one literal string
_DIRECT_RANKING = Lane("ranking the Hub's search results", max_jobs=1000)


@dataclass(frozen=True, slots=True)
class Findings:
    hits: Sequence[Hit]
    nearest_only: bool
    notices: tuple[str, ...]


class Catalog:
    """The servers of all sources, to browse, search and look up.

    `sources` come in order of precedence. Snapshots are kept in `folder`, if there is one.
    """

    def __init__(
        self, sources: Sequence[Source], finder: Finder, folder: Path | None, deadline: float
    ) -> None:
        self._background = background = Background()
        self.mirrors = {source.name: Mirror(source, folder, self._publish, background) for source in sources}
        self.finder = finder
        self.view = View()
        self._deadline = deadline
        self._hub = next((source for source in sources if isinstance(source, Hub)), None)
        self._registry = next((source for source in sources if isinstance(source, Registry)), None)
        self._details: HubDetails | None = None
        if self._hub:
            self._details = HubDetails(
                self._hub, self.mirrors["hub"], lambda: self.view, deadline, background
            )
        self._direct: Cache[str, list[Server]] = Cache("hub_search", 60, background)
        self._published: dict[str, tuple[Server, ...]] = dict.fromkeys(self.mirrors, ())
        self._publishing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        for name, mirror in self.mirrors.items():
            self._background.keep_running(f"refreshing the {name} snapshot", mirror.run)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()

    @property
    def ready(self) -> bool:
        answers_directly = self._hub is not None and self._hub.located and self.mirrors["hub"].loading
        return self._has_data or answers_directly

    @property
    def indexing(self) -> bool:
        return self.finder.indexing or any(mirror.loading for mirror in self.mirrors.values())

    async def browse(self) -> tuple[View, tuple[str, ...]]:
        """Everything we hold, with notices of what is old or missing. Having nothing is an error."""
        await self._settle(patiently=True)
        if not self._has_data:
            raise self._absence()
        return self.view, self._notices()

    async def search(self, query: str, keep: Keep | None = None) -> Findings:
        await self._settle()
        direct = await self._ask_the_hub(_direct_keywords(query))
        if direct is None:
            matches = await self.finder.find(query, keep)
            return Findings(
                matches.hits, matches.nearest_only, (*self._notices(), *filter(None, [matches.notice]))
            )
        from_hub = await _DIRECT_RANKING.run(rank_by_words, direct, query, keep)
        others = await self.finder.find(
            query, lambda server: server.id is None and (not keep or keep(server))
        )
        notice = (
            "The Hub's catalog is not loaded yet, so this is from its own search, which matches only literal words "
            "in names, descriptions and tags. A server may be missing: search again in a minute."
        )
        return Findings([*from_hub.hits, *others.hits], False, (notice, *self._notices(but="hub")))

    async def by_id(self, server_id: int) -> Entry:
        if self._details is None:
            raise CallerError(
                "Ids belong to Hub servers, and this deployment has no Hub. Give the server's name."
            )
        if entry := await self._details.get(server_id):
            return entry
        raise CallerError(
            f"Server {server_id} was not found in the Hub. Find its id with search_mcp_servers."
        )

    async def by_name(self, name: str) -> Entry | list[Server]:
        """The server with this name, or the candidates if several approved ones have it."""
        await self._settle()
        direct = await self._ask_the_hub([] if self.view.named(name) else [name]) or []
        named = [server for server in direct if folded(server.name) == folded(name)] or self.view.named(name)
        if not named and (server := await self._ask_the_registry(name.strip())):
            return Entry(server)
        if not named:
            near = [hit.server.name for hit in (await self.finder.find(name)).hits[:3]]
            hint = f" The nearest names are {near}." if near else ""
            problem = f"No server named {name!r} was found.{hint} Use search_mcp_servers to find it."
            raise CallerError(" ".join((problem, *self._notices())))
        server = named[0]
        if len(named) > 1 and server.approved:
            return named
        if server.id is not None:
            return await self.by_id(server.id)
        return Entry(server, notices=tuple(self.mirrors[server.source].notices()))

    @property
    def _has_data(self) -> bool:
        return any(mirror.snapshot for mirror in self.mirrors.values())

    def _notices(self, but: str = "") -> tuple[str, ...]:
        return tuple(
            notice for name, mirror in self.mirrors.items() if name != but for notice in mirror.notices()
        )

    def _absence(self) -> UpstreamError:
        return UpstreamError(" ".join(str(mirror.absence()) for mirror in self.mirrors.values()))

    async def _settle(self, *, patiently: bool = False) -> None:
        """Give loads under way a moment, counted from their start so that a slow one delays few calls."""
        if not self.mirrors:
            raise OperatorError(
                "This server has no catalog. Its operator must set MCP_HUB_URL or MCP_HUB_REGISTRY_URL."
            )
        for mirror in self.mirrors.values():
            mirror.ask(urgently=not self._has_data)
            await mirror.wait_for_corrections()
        deadline = time.monotonic() + self._deadline + 1
        patiently = patiently or not self._hub or bool(self.mirrors["hub"].failure)  # no other way to answer
        while waiting := [mirror for mirror in self.mirrors.values() if not mirror.settled.is_set()]:
            soon = max(mirror.busy_since or 0 for mirror in waiting) + _BRIEF_SECONDS
            seconds = (deadline if patiently and not self._has_data else soon) - time.monotonic()
            if seconds <= 0:
                return
            await wait_for_first([mirror.settled.wait for mirror in waiting], min(seconds, _BRIEF_SECONDS))

    async def _ask_the_hub(self, keywords: Iterable[str]) -> list[Server] | None:
        """What the Hub's own search finds while we have no snapshot of it. None means: use the snapshots."""
        hub = self._hub
        if hub and not self.mirrors["hub"].snapshot:
            if isinstance(self.mirrors["hub"].failure, UpstreamRefusedError):
                self._direct.clear()
            elif not self.mirrors["hub"].failure or hub.located:
                found: list[list[Server]] = []
                # One at a time: the Hub is busy with our list, and what has arrived by the deadline is kept.
                with suppress(TimeoutError, UpstreamError, BusyError):
                    async with asyncio.timeout(_BRIEF_SECONDS if self._has_data else self._deadline):
                        for keyword in dict.fromkeys(keywords):
                            found.append(await self._direct.get(keyword, hub.containing))
                if found:
                    servers = {server.id: server for server in chain(*found)}.values()
                    return [server for server in servers if not self.mirrors["hub"].is_withdrawn(server.id)]
        if not self._has_data:
            raise self._absence()
        return None

    async def _ask_the_registry(self, name: str) -> Server | None:
        """A server that the first copy has not reached yet."""
        if self._registry and self.mirrors["registry"].loading:
            with suppress(TimeoutError, UpstreamError):
                async with asyncio.timeout(_BRIEF_SECONDS):
                    return await self._registry.server(name)
        return None

    async def _publish(self, source: str, snapshot: Snapshot | None) -> None:
        async with self._publishing:
            servers = snapshot.servers if snapshot else ()
            if await asyncio.to_thread(servers.__eq__, self._published[source]):
                return
            published = self._published | {source: servers}
            view = await asyncio.to_thread(View, tuple(chain(*published.values())))
            await self.finder.index(view.servers)
            self.view, self._published = view, published
            if self._details and source == "hub":
                self._details.forget_changed(view)


def _direct_keywords(query: str) -> Iterator[str]:
    """What to give the Hub's own search. It is lazy, since a search of the snapshot needs none of it."""
    if len(query) <= _DIRECT_QUERY_CHARS:
        yield query
    yield from keywords_of(query)[:_DIRECT_KEYWORDS]
