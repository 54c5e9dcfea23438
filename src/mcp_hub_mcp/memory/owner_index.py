"""One owner's search index. It learns of changes only from the store, so it sees the writes of every process."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.memory import passages, reads, writes
from mcp_hub_mcp.memory.model import Memory
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.search import NOTES, Embedder, Entry, Index, Query, Ranking, digest_of
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

# How long searches wait, in total, for one backlog of vectors. It is enough for the model to start, so that a
# client which starts the server and asks at once gets a full answer. It is not enough for a download.
EMBEDDING_WAIT_SECONDS = 10

# What an index takes in RAM, measured for short notes with 384-wide vectors.
# Text is kept several times: whole, as passages to embed, and as keywords.
_EMPTY_INDEX_BYTES = 50_000
_PASSAGE_BYTES = 3_300
_CHARACTER_BYTES = 4

_BATCH_SIZE = 2000  # memories taken in at a time, so that the event loop is never blocked for long


class _Indexed(NamedTuple):
    """What the index keeps count of for one memory."""

    revision: int
    digests: list[bytes]
    estimated_bytes: int


class OwnerIndex:
    """One owner's memories, ready to be searched.

    It is also the `VectorStore` of its index (`load` and `save`), so that the vectors of memories stay in the
    memory store and never reach the cache folder.
    """

    def __init__(self, owner: str, store: Store, embedder: Embedder, background: Background) -> None:
        self.estimated_bytes = _EMPTY_INDEX_BYTES
        self._owner, self._store, self._background = owner, store, background
        self._index: Index[Memory] = Index(embedder, "memories", style=NOTES, store=self)
        self._indexed: dict[str, _Indexed] = {}  # by key
        self._revision_by_digest: dict[bytes, int] = {}  # the write to which a passage's vector belongs
        self._revision = 0  # the store's, when the index last caught up
        self._refresh_lock = asyncio.Lock()
        self._refresh_task: asyncio.Task[None] | None = None
        self._stale = False
        self._backlog_deadline = asyncio.get_running_loop().time() + EMBEDDING_WAIT_SECONDS

    @property
    def indexing(self) -> bool:
        return self._index.indexing or (self._refresh_task is not None and not self._refresh_task.done())

    def close(self) -> None:
        """Ends the background work. A search under way still answers."""
        self._index.close()
        if self._refresh_task:
            self._refresh_task.cancel()

    async def aclose(self) -> None:
        self.close()
        await self._index.aclose()
        if self._refresh_task:
            await asyncio.wait([self._refresh_task])

    def refresh_in_background(self) -> None:
        """Catches up with the store in the background, so that the next search need not."""
        self._stale = True
        if self._refresh_task is None or self._refresh_task.done():
            self._refresh_task = self._background.start("loading memories", self._refresh_until_current)

    async def search(self, query: Query[Memory]) -> Ranking[Memory]:
        """Ranks the memories as they are stored now, after a limited wait for missing vectors."""
        await self._refresh()
        if self._indexed and self._index.indexing:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._backlog_deadline):
                    await self._index.settled()
            await self._refresh()  # takes in what was written during the wait
        return await self._index.search(query)

    async def load(self, model: str, digests: Sequence[bytes]) -> Mapping[bytes, bytes]:
        return await self._store.read(reads.vectors, self._owner, model, digests)

    async def save(self, model: str, vectors: Mapping[bytes, bytes]) -> None:
        rows = [
            (self._revision_by_digest[digest], writes.Vector(model, digest, data))
            for digest, data in vectors.items()
            if digest in self._revision_by_digest
        ]
        await self._store.write(writes.add_vectors, self._owner, rows)

    async def _refresh_until_current(self) -> None:
        while self._stale:
            self._stale = False
            try:
                await self._refresh()
            except ExpectedError as error:  # the next search tries again, and reports it
                logger.warning("%s", error)

    async def _refresh(self) -> None:
        """Applies the store's changes. It is safe to cancel: the revision moves last, and each step can be repeated."""
        async with self._refresh_lock:
            if not (changes := await self._store.read(reads.changes, self._owner, self._revision)):
                return
            had_backlog = self._index.indexing
            for start in range(0, len(changes.written), _BATCH_SIZE):
                batch = changes.written[start : start + _BATCH_SIZE]
                entries, records = await asyncio.to_thread(_entries_and_records, batch)
                for key, record in records.items():
                    self._remember(key, record)
                await self._index.put(entries)
            if len(self._indexed) != changes.total:  # deletions leave no record, and show only in the total
                gone = self._indexed.keys() - await self._store.read(reads.keys, self._owner)
                await self._index.remove(gone)
                for key in gone:
                    self._forget(key)
            if not had_backlog:  # later writes do not extend the deadline, or searches would keep waiting
                self._backlog_deadline = asyncio.get_running_loop().time() + EMBEDDING_WAIT_SECONDS
            self._revision = changes.revision

    def _remember(self, key: str, record: _Indexed) -> None:
        self._forget(key)
        self._indexed[key] = record
        self.estimated_bytes += record.estimated_bytes
        self._revision_by_digest.update(dict.fromkeys(record.digests, record.revision))

    def _forget(self, key: str) -> None:
        if old := self._indexed.pop(key, None):
            self.estimated_bytes -= old.estimated_bytes
            for digest in old.digests:
                if self._revision_by_digest.get(digest) == old.revision:
                    del self._revision_by_digest[digest]


def _entries_and_records(
    written: Sequence[tuple[int, Memory]],
) -> tuple[list[Entry[Memory]], dict[str, _Indexed]]:
    """The search entries for some memories, and each one's record by key."""
    entries, records = [], {}
    for revision, memory in written:
        key, value = memory.key, memory.value
        texts = passages.embedding_texts(key, value.content)
        words = passages.keyword_texts(key, value.content, value.metadata)
        entries.append(Entry(key, memory, texts, words, order=-revision))  # the newest wins a tie
        characters = len(value.content) + len(str(value.metadata))
        estimated_bytes = _PASSAGE_BYTES * len(texts) + _CHARACTER_BYTES * characters
        digests = [digest_of(text) for text in texts]
        records[key] = _Indexed(revision, digests, estimated_bytes)
    return entries, records
