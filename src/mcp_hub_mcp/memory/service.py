"""Storing, finding, listing and deleting the memories of many owners."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from mcp_hub_mcp.errors import CallerError, ExpectedError, OperatorError, UpstreamError
from mcp_hub_mcp.memory import passages, reads, writes
from mcp_hub_mcp.memory.model import Memory, canonical_key, key_spellings, matches_filter
from mcp_hub_mcp.memory.owner_index import EMBEDDING_WAIT_SECONDS, OwnerIndex
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.search import Embedder, Match, Query, digest_of
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 5  # between two checks of the store
_RETRY_SECONDS = 1  # the same, while it cannot be reached
_FILTER_SECONDS = 5  # for one search


def check_privacy(settings: Settings, *, shared: bool) -> None:
    """Refuses to start where strangers would share one memory by accident.

    `shared` says that people on other machines can call the server.
    """
    if shared and not (settings.authenticates or settings.memory_shared):
        raise OperatorError("memory.shared_by_strangers")


class Memories:
    """Every owner's memories: the store, and a search index for each owner who searches.

    The indexes together stay within `cache_bytes`, except that the one last used is always kept. `preload` names
    an owner whose index is built at start-up.
    """

    def __init__(self, store: Store, embedder: Embedder, cache_bytes: int, preload: str | None) -> None:
        self.reachable = True
        self._store, self._embedder = store, embedder
        self._cache_bytes, self._preloaded_owner = cache_bytes, preload
        self._indexes: OrderedDict[str, OwnerIndex] = OrderedDict()  # the last used comes last
        self._background = Background()
        self._outage = Outage(logger, "Memories are unavailable for now.")

    async def __aenter__(self) -> Self:
        # An unreachable database may come back, so it does not stop start-up. A wrong format or path does.
        await self._check_store(tolerated=UpstreamError)
        await self._background.__aenter__()
        self._background.keep_running("checking the memory store", self._monitor)
        if self._preloaded_owner and self.reachable:
            self._index_of(self._preloaded_owner).refresh_in_background()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__(*exc_info)
        await asyncio.gather(*(index.aclose() for index in self._indexes.values()))

    @property
    def indexing(self) -> bool:
        return any(index.indexing for index in self._indexes.values())

    @property
    def loaded(self) -> int:
        """How many owners have an index in RAM."""
        return len(self._indexes)

    async def put(
        self, owner: str, key: str, content: str, metadata: dict[str, Any] | None
    ) -> tuple[writes.WriteOutcome, Memory]:
        """Stores a memory. Its text and vectors are committed together, so every process then finds it by either."""
        vectors, complete = await self._embed(owner, passages.embedding_texts(canonical_key(key), content))
        written = await self._store.write(writes.put, owner, key, content, metadata, vectors)
        if owner in self._indexes or not complete:
            self._index_of(owner).refresh_in_background()
        return written

    async def find(
        self, owner: str, text: str, limit: int, threshold: float, metadata: dict[str, Any] | None
    ) -> tuple[list[Match[Memory]], Message | None]:
        """The best matches, and a notice if the ranking had to do without some vectors."""
        keep = _metadata_filter(metadata) if metadata else None
        ranking = await self._index_of(owner).search(Query(text, keep, limit, exact=key_spellings(text)))
        self._evict_indexes()
        return [match for match in ranking.matches if match.relevance >= threshold], ranking.notice

    async def newest(self, owner: str, limit: int, offset: int) -> reads.MemoryPage:
        return await self._store.read(reads.newest, owner, limit, offset)

    async def history(self, owner: str, key: str, limit: int, offset: int) -> reads.MemoryPage:
        return await self._store.read(reads.history, owner, key, limit, offset)

    async def delete(self, owner: str, key: str) -> int:
        """Deletes a memory for good, and returns how many values it had."""
        if removed := await self._store.write(writes.delete, owner, key):
            await self._store.scrub()
            if owner in self._indexes:
                self._indexes[owner].refresh_in_background()
        return removed

    async def _embed(self, owner: str, texts: list[str]) -> tuple[list[writes.Vector], bool]:
        """The vectors of those texts that can be embedded soon, and whether none is left to make later."""
        if self._embedder.status.state != "ready":
            return [], self._embedder.status.state == "off"
        model = self._embedder.identity
        wanted = {digest_of(text): text for text in texts}
        found = await self._store.read(reads.vectors, owner, model, list(wanted))
        with suppress(TimeoutError):
            async with asyncio.timeout(EMBEDDING_WAIT_SECONDS):
                for digest, text in wanted.items():
                    if digest in found:
                        continue
                    vector = await self._embedder.embed([text])
                    if vector is not None:
                        found[digest] = vector.tobytes()
        vectors = [writes.Vector(model, digest, data) for digest, data in found.items()]
        return vectors, len(found) == len(wanted)

    def _index_of(self, owner: str) -> OwnerIndex:
        """An owner's index, which is made if need be and becomes the last used."""
        if owner not in self._indexes:
            self._indexes[owner] = OwnerIndex(owner, self._store, self._embedder, self._background)
        self._indexes.move_to_end(owner)
        return self._indexes[owner]

    def _evict_indexes(self) -> None:
        """Drops the least recently used indexes until the rest fit."""
        excess = sum(index.estimated_bytes for index in self._indexes.values()) - self._cache_bytes
        while excess > 0 and len(self._indexes) > 1:
            _, index = self._indexes.popitem(last=False)
            index.close()
            excess -= index.estimated_bytes

    async def _monitor(self) -> None:
        while True:
            await asyncio.sleep(_PROBE_SECONDS if self.reachable else _RETRY_SECONDS)
            self._evict_indexes()  # indexes also grow in the background
            await self._check_store(tolerated=ExpectedError)

    async def _check_store(self, tolerated: type[ExpectedError]) -> None:
        """Sets `reachable` by reading from the store. Errors of the `tolerated` kind are logged, not raised."""
        try:
            await self._store.read(reads.revision, "")
        except tolerated as error:
            self._outage.note(error)
            self.reachable = False
        except Exception:
            self.reachable = False  # a store that could not be checked must not pass for ready
            raise
        else:
            if not self.reachable:
                logger.info("%s can be read again", self._store.location)
            self._outage.end()
            self.reachable = True


def _metadata_filter(wanted: dict[str, Any]) -> Callable[[Memory], bool]:
    """The filter for one search. It gives up after a while, since long lists are compared item by item."""
    spent = 0.0

    def keep(memory: Memory) -> bool:
        nonlocal spent
        if spent > _FILTER_SECONDS:
            raise CallerError("memory.slow_filter")
        started = time.monotonic()
        passes = matches_filter(memory.value.metadata, wanted)
        spent += time.monotonic() - started
        return passes

    return keep
