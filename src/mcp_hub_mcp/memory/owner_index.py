"""One owner's search index. It only ever follows the store, so a write counts the same from any process."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.memory import passages, reads, writes
from mcp_hub_mcp.memory.model import Memory
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.search import NOTES, Embedder, Entry, Index, Query, Ranking, digest_of
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

# A client that starts the server and asks at once should get the full answer. A download takes too long for that.
PATIENCE_SECONDS = 10

# Measured for short notes with 384-wide vectors. Text is held several times: whole, to embed, as keywords.
_SHELF_BYTES, _PASSAGE_BYTES, _CHARACTER_BYTES = 50_000, 3_300, 4

_COMMON = 0.05  # the share of notes from which speaking of the user tells them apart no more

_STEP = 2000  # memories taken in at a time, so that the event loop is never held for long


class _Held(NamedTuple):
    revision: int
    digests: list[bytes]
    size: int
    personal: bool


class Shelf:
    """One owner's memories, ready to be searched.

    It is its own index's `VectorStore`, so that no vector of a memory reaches the cache folder.
    """

    def __init__(self, owner: str, store: Store, embedder: Embedder, background: Background) -> None:
        self.size = _SHELF_BYTES  # an estimate of the memory that it takes
        self._owner, self._store, self._background = owner, store, background
        self._index: Index[Memory] = Index(embedder, "memories", style=NOTES, store=self)
        self._held: dict[str, _Held] = {}  # by key
        self._revisions: dict[bytes, int] = {}  # by digest: the write to which a passage's vector belongs
        self._revision = self._personal = 0
        self._refreshing = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._stale = False
        self._patient_until = asyncio.get_running_loop().time() + PATIENCE_SECONDS

    @property
    def indexing(self) -> bool:
        return self._index.indexing or (self._follower is not None and not self._follower.done())

    def close(self) -> None:
        """Ends the background work. A search under way still answers."""
        self._index.close()
        if self._follower:
            self._follower.cancel()

    async def aclose(self) -> None:
        self.close()
        await self._index.aclose()
        if self._follower:
            await asyncio.wait([self._follower])

    def follow(self) -> None:
        """Catches up with the store in the background, so that the next search need not."""
        self._stale = True
        if self._follower is None or self._follower.done():
            self._follower = self._background.start("loading memories", self._follow)

    async def search(self, query: Query[Memory]) -> Ranking[Memory]:
        await self._refresh()
        if self._held and self._index.indexing:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._patient_until):
                    await self._index.settled()
            await self._refresh()
        if self._personal >= _COMMON * len(self._held):
            query = replace(query, text=passages.topic_of(query.text), context=query.text)
        return await self._index.search(replace(query, keywords=passages.telling_words(query.text)))

    async def load(self, model: str, digests: Sequence[bytes]) -> Mapping[bytes, bytes]:
        return await self._store.read(reads.vectors, self._owner, model, digests)

    async def save(self, model: str, vectors: Mapping[bytes, bytes]) -> None:
        rows = [
            (self._revisions[digest], writes.Vector(model, digest, data))
            for digest, data in vectors.items()
            if digest in self._revisions
        ]
        await self._store.write(writes.add_vectors, self._owner, rows)

    async def _follow(self) -> None:
        while self._stale:
            self._stale = False
            try:
                await self._refresh()
            except ExpectedError as error:  # the next search tries again, and reports it
                logger.warning("%s", error)

    async def _refresh(self) -> None:
        """Safe to cancel: the revision moves last, and each step can be repeated."""
        async with self._refreshing:
            if not (changes := await self._store.read(reads.changes, self._owner, self._revision)):
                return
            settled = not self._index.indexing
            for start in range(0, len(changes.written), _STEP):
                entries, held = await asyncio.to_thread(_prepare, changes.written[start : start + _STEP])
                for key, new in held.items():
                    self._forget(key)
                    self._held[key], self.size = new, self.size + new.size
                    self._personal += new.personal
                    self._revisions.update(dict.fromkeys(new.digests, new.revision))
                await self._index.put(entries)
            if len(self._held) != changes.total:
                gone = self._held.keys() - await self._store.read(reads.keys, self._owner)
                await self._index.remove(gone)
                for key in gone:
                    self._forget(key)
            if settled:  # a backlog is waited for once, and not again with each write that joins it
                self._patient_until = asyncio.get_running_loop().time() + PATIENCE_SECONDS
            self._revision = changes.revision

    def _forget(self, key: str) -> None:
        if old := self._held.pop(key, None):
            self.size -= old.size
            self._personal -= old.personal
            for digest in old.digests:
                if self._revisions.get(digest) == old.revision:
                    del self._revisions[digest]


def _prepare(written: Sequence[tuple[int, Memory]]) -> tuple[list[Entry[Memory]], dict[str, _Held]]:
    entries, held = [], {}
    for revision, memory in written:
        key, value = memory.key, memory.value
        texts = passages.meanings(key, value.content)
        words = passages.keywords(key, value.content, value.metadata)
        entries.append(Entry(key, memory, texts, words, order=-revision))  # of equal matches, the newest
        characters = len(value.content) + len(str(value.metadata))
        size = _PASSAGE_BYTES * len(texts) + _CHARACTER_BYTES * characters
        digests = [digest_of(text) for text in texts]
        held[key] = _Held(revision, digests, size, passages.is_about_the_user(value.content))
    return entries, held
