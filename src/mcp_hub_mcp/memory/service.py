"""Storing, finding, listing and deleting the memories of many owners."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from mcp_hub_mcp.errors import CallerError, ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.memory import keys, passages, reads, writes
from mcp_hub_mcp.memory.model import Memory, holds
from mcp_hub_mcp.memory.owner_index import PATIENCE_SECONDS, Shelf
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.search import Embedder, Match, Query, digest_of
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

_PROBE_SECONDS, _RETRY_SECONDS = 5, 1
_FILTER_SECONDS = 5  # for one search


def check_privacy(settings: Settings, *, shared: bool) -> None:
    """`shared` says that people on other machines can call the server."""
    if shared and not (settings.authenticates or settings.memory_shared):
        raise OperatorError(
            "Other machines can reach this server and it has no authentication, so all callers would share one "
            "memory. Set MCP_HUB_TOKENS or MCP_HUB_OIDC_ISSUER to give each their own, "
            "or MCP_HUB_MEMORY_SHARED=true to share it."
        )


class Memories:
    """Every owner's memories: the store, and a search index for each owner who searches.

    Indexes stay within `cache_bytes`, except for the one last used. `preload` names an owner to start on.
    """

    def __init__(self, store: Store, embedder: Embedder, cache_bytes: int, preload: str | None) -> None:
        self.reachable = True
        self._store, self._embedder = store, embedder
        self._cache_bytes, self._preload = cache_bytes, preload
        self._shelves: OrderedDict[str, Shelf] = OrderedDict()  # the last used comes last
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._probe(tolerating=UpstreamError)  # a store that only the operator can mend stops start-up
        await self._background.__aenter__()
        self._background.keep_running("checking the memory store", self._watch)
        if self._preload and self.reachable:
            self._shelf(self._preload).follow()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__(*exc_info)
        await asyncio.gather(*(shelf.aclose() for shelf in self._shelves.values()))

    @property
    def indexing(self) -> bool:
        return any(shelf.indexing for shelf in self._shelves.values())

    @property
    def loaded(self) -> int:
        return len(self._shelves)

    async def put(
        self, owner: str, key: str, content: str, metadata: dict[str, Any] | None
    ) -> tuple[writes.Outcome, Memory]:
        """Text and vectors are committed together, so on return every process finds it by either."""
        vectors, complete = await self._vectors(owner, passages.meanings(keys.composed(key), content))
        written = await self._store.write(writes.put, owner, key, content, metadata, vectors)
        if owner in self._shelves or not complete:
            self._shelf(owner).follow()
        return written

    async def find(
        self, owner: str, text: str, limit: int, threshold: float, metadata: dict[str, Any] | None
    ) -> tuple[list[Match[Memory]], str | None]:
        """The best matches, and a notice if meaning did not count in full."""
        keep = _filter(metadata) if metadata else None
        ranking = await self._shelf(owner).search(Query(text, keep, limit, exact=keys.spellings(text)))
        self._trim()
        return [match for match in ranking.matches if match.relevance >= threshold], ranking.notice

    async def newest(self, owner: str, limit: int, offset: int) -> reads.Page:
        return await self._store.read(reads.newest, owner, limit, offset)

    async def history(self, owner: str, key: str, limit: int, offset: int) -> reads.Page:
        return await self._store.read(reads.history, owner, key, limit, offset)

    async def delete(self, owner: str, key: str) -> int:
        """How many values were removed."""
        if removed := await self._store.write(writes.delete, owner, key):
            await self._store.scrub()
            if owner in self._shelves:
                self._shelves[owner].follow()
        return removed

    async def _vectors(self, owner: str, texts: list[str]) -> tuple[list[writes.Vector], bool]:
        """Those that can be had soon, and whether no more are to come."""
        if self._embedder.status.state != "ready":
            return [], self._embedder.status.state == "off"
        model, wanted = self._embedder.identity, {digest_of(text): text for text in texts}
        found = await self._store.read(reads.vectors, owner, model, list(wanted))
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                for digest, text in wanted.items():
                    if digest not in found and (made := await self._embedder.embed([text])) is not None:
                        found[digest] = made.tobytes()
        return [writes.Vector(model, *pair) for pair in found.items()], len(found) == len(wanted)

    def _shelf(self, owner: str) -> Shelf:
        if owner not in self._shelves:
            self._shelves[owner] = Shelf(owner, self._store, self._embedder, self._background)
        self._shelves.move_to_end(owner)
        return self._shelves[owner]

    def _trim(self) -> None:
        excess = sum(shelf.size for shelf in self._shelves.values()) - self._cache_bytes
        while excess > 0 and len(self._shelves) > 1:
            _, shelf = self._shelves.popitem(last=False)
            shelf.close()
            excess -= shelf.size

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_PROBE_SECONDS if self.reachable else _RETRY_SECONDS)
            self._trim()  # shelves also grow in the background
            await self._probe(tolerating=ExpectedError)

    async def _probe(self, tolerating: type[ExpectedError]) -> None:
        try:
            await self._store.read(reads.revision, "")
        except tolerating as error:
            if self.reachable:
                logger.warning("%s", error)
            self.reachable = False
        except Exception:
            self.reachable = False  # a store that could not be checked must not pass for ready
            raise
        else:
            if not self.reachable:
                logger.info("%s can be read again", self._store.location)
            self.reachable = True


def _filter(wanted: dict[str, Any]) -> Callable[[Memory], bool]:
    """A test for one search. Long lists are compared item by item, so it gives up after a while."""
    spent = 0.0

    def keep(memory: Memory) -> bool:
        nonlocal spent
        if spent > _FILTER_SECONDS:
            raise CallerError("The metadata filter takes too long on these memories. Filter by fewer values.")
        started = time.monotonic()
        passes = holds(memory.value.metadata, wanted)
        spent += time.monotonic() - started
        return passes

    return keep
