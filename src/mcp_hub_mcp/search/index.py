"""A corpus that can be searched and changed at the same time, while its vectors arrive in the background."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Generic, ParamSpec, Self, TypeVar

import numpy as np

from mcp_hub_mcp.errors import BusyError, ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import wait_for_first
from mcp_hub_mcp.search.embedding.embedder import Embedder
from mcp_hub_mcp.search.embedding.vectors import VectorStore, digest_of
from mcp_hub_mcp.search.keyword_file import KeywordFile
from mcp_hub_mcp.search.ranking import Query, Ranking, rank
from mcp_hub_mcp.search.scoring import PROSE, QueryVectors, Style
from mcp_hub_mcp.search.table import Entry, PassageTable, PendingPassage

logger = logging.getLogger(__name__)

T = TypeVar("T")
Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

# Work is done in batches, so that a search waits for one batch at most.
_ENTRIES_PER_PUT = 100
_CHARACTERS_PER_PUT = 200_000
_VECTORS_PER_LOAD = 1000
_VECTORS_PER_SAVE = 64

_SEARCH_WAIT_SECONDS = 30  # how long a search waits for the table
_LOG_INTERVAL_SECONDS = 10


class Index(Generic[T]):
    """One corpus, searchable by keywords and by meaning.

    `name` is for the log and `/ready`. Without a `store`, vectors are kept in the cache folder. A `keyword_file`
    spares a restart the indexing of unchanged texts, if the first `put` has all the entries.
    """

    def __init__(
        self,
        embedder: Embedder,
        name: str,
        *,
        style: Style = PROSE,
        store: VectorStore | None = None,
        keyword_file: Path | None = None,
    ) -> None:
        self._keyword_file = KeywordFile(keyword_file) if keyword_file else None
        self._embedder = embedder
        self._name = name
        self._style = style
        self._store = embedder.cache if store is None else store
        self._table: PassageTable[T] = PassageTable()
        # Two locks guard the table. Callers queue on the first, so that they hold no thread while they wait.
        # The second is needed because a cancelled call gives up the first while its thread runs on.
        self._queue_lock = asyncio.Lock()
        self._thread_lock = threading.Lock()
        self._task: asyncio.Task[None] | None = None  # embeds the pending passages
        self._idle = asyncio.Event()  # that task is done, or has crashed and waits for its restart
        self._idle.set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Ends the background work. Searches still answer."""
        self._closed = True
        self._idle.set()
        if self._task:
            self._task.cancel()

    async def aclose(self) -> None:
        """As `close`, and waits until the work has ended."""
        self.close()
        if self._task:
            await asyncio.wait([self._task])

    @property
    def progress(self) -> tuple[int, int]:
        """How many passages have a vector, and how many there are."""
        return self._table.embedded_count, self._table.passage_count

    @property
    def indexing(self) -> bool:
        """True until the vectors are all there, or the model is off, or it or the indexing has failed."""
        state = self._embedder.status.state
        return state == "loading" or (state == "ready" and not self._idle.is_set())

    async def settled(self) -> None:
        """Waits until `indexing` is false."""
        while self.indexing:
            await self._embedder.until("ready", "failed", "off")
            await wait_for_first([self._idle.wait, partial(self._embedder.until, "failed", "off")])

    def knows(self, word: str) -> bool:
        """Whether keyword search has met the word. Safe in any thread."""
        return self._table.keywords.knows(word)

    async def put(self, entries: Sequence[Entry[T]]) -> None:
        """Adds or replaces entries, and loads their stored vectors. The others are embedded in the background."""
        try:
            if self._keyword_file and entries:
                await self._run_locked(self._keyword_file.restore, self._table, entries)
            for batch in _entry_batches(entries):
                await self._run_locked(self._table.put, batch)
            if self._keyword_file:
                await self._run_locked(self._keyword_file.save, self._table)
            if self._embedder.status.state == "ready":
                keys = (entry.key for entry in entries)
                await self._load_stored(await self._run_locked(self._table.pending, keys))
        finally:
            self._start_embedding()  # also for the batches that a cancelled call had already put

    async def remove(self, keys: Iterable[Hashable]) -> None:
        await self._run_locked(self._table.remove, list(keys))

    async def search(self, query: Query[T]) -> Ranking[T]:
        """Ranks the entries, by keywords alone where the model or a vector is missing."""
        embedded, total = self.progress
        vectors = await self._embed_query(query) if embedded else None
        try:
            async with asyncio.timeout(_SEARCH_WAIT_SECONDS):
                ranking = await self._run_locked(lambda: rank(self._table, query, vectors, self._style))
        except TimeoutError:
            raise BusyError("ranking.busy") from None
        return replace(ranking, notice=self._notice(embedded, total, by_meaning=vectors is not None))

    @property
    def _needs_vectors(self) -> bool:
        embedded, total = self.progress
        return embedded < total and self._embedder.status.state != "off"

    async def _embed_query(self, query: Query[T]) -> QueryVectors | None:
        """The vectors of the query's text, its needs and its phrases, or None if the model gave no answer."""
        wordings = list(dict.fromkeys(query.wordings or [query.text]))
        vectors = await self._embedder.embed([*wordings, *query.needs, *query.phrases])
        if vectors is None or self._embedder.scale is None:
            return None
        wording_vectors, other_vectors = np.split(vectors, [len(wordings)])
        text_vector = wording_vectors.sum(axis=0)
        text_vector /= np.linalg.norm(text_vector)
        return QueryVectors(np.vstack([text_vector, other_vectors]), self._embedder.scale)

    def _notice(self, embedded: int, total: int, *, by_meaning: bool) -> Message | None:
        """Why a ranking rests wholly or partly on keywords alone, or None if it does not."""
        match self._embedder.status.state:
            case "off":
                return Message("ranking.model_off")
            case "loading":
                return Message("ranking.model_loading")
            case "failed" if self._embedder.identity:  # so it was ready once
                return Message("ranking.model_stopped")
            case "failed":
                return Message("ranking.model_not_loaded")
        if embedded and not by_meaning:
            return Message("ranking.model_late")
        if embedded < total:
            return Message("ranking.partly_indexed", embedded=embedded, total=total)
        return None

    def _start_embedding(self) -> None:
        is_running = self._task is not None and not self._task.done()
        if self._needs_vectors and not self._closed and not is_running:
            self._idle.clear()
            self._task = self._embedder.background.keep_running(f"indexing {self._name}", self._run_embedding)

    async def _run_embedding(self) -> None:
        self._idle.clear()  # again, for a restart after a crash
        try:
            await self._embed_all_pending()
        finally:
            self._idle.set()

    async def _embed_all_pending(self) -> None:
        started = last_logged = time.monotonic()
        while self._needs_vectors:
            status = await self._embedder.until("ready", "off")
            if status.state == "off":
                return
            pending = await self._load_stored(await self._run_locked(self._table.pending))
            for batch in _batches(pending, _VECTORS_PER_SAVE):
                # Meanwhile an entry may have gone, or another process may have stored its vectors.
                missing = await self._load_stored(await self._run_locked(self._table.still_pending, batch))
                if not await self._embed_and_store(missing):
                    break
                if time.monotonic() - last_logged > _LOG_INTERVAL_SECONDS:
                    logger.info("Indexing %s by meaning: %d of %d texts", self._name, *self.progress)
                    last_logged = time.monotonic()
        # A short run, which logged no progress, does not log its end at INFO either.
        level = logging.DEBUG if last_logged == started else logging.INFO
        logger.log(level, "Indexed %s by meaning: %d texts", self._name, self._table.embedded_count)

    async def _load_stored(self, passages: Sequence[PendingPassage]) -> list[PendingPassage]:
        """Gives the passages the vectors that the store has, and returns those for which it has none."""
        assert self._embedder.scale
        vector_bytes = self._embedder.scale.mean_vector.nbytes
        missing = []
        for batch in _batches(passages, _VECTORS_PER_LOAD):
            digests = [digest_of(passage.text) for passage in batch]
            try:
                stored = await self._store.load(self._embedder.identity, digests)
            except ExpectedError as error:
                logger.warning("Stored vectors of %s could not be read: %s", self._name, error)
                stored = {}
            found = []
            for passage, digest in zip(batch, digests, strict=True):
                vector = stored.get(digest, b"")
                if len(vector) == vector_bytes:
                    found.append((passage, np.frombuffer(vector, "<f4")))
                else:
                    missing.append(passage)
            await self._run_locked(self._table.set_vectors, found)
        return missing

    async def _embed_and_store(self, passages: Sequence[PendingPassage]) -> bool:
        """Gives the passages new vectors. Returns False if the model stopped on the way."""
        vectors = {}
        for text in dict.fromkeys(passage.text for passage in passages):
            answer = await self._embedder.embed([text], background=True)
            if answer is None:
                return False
            vectors[text] = answer[0]
        # Only for entries that are still there, so that a deleted text leaves no vector behind.
        remaining = await self._run_locked(self._table.still_pending, passages)
        if remaining:
            try:
                by_digest = {
                    digest_of(passage.text): vectors[passage.text].tobytes() for passage in remaining
                }
                await self._store.save(self._embedder.identity, by_digest)
            except ExpectedError as error:
                logger.warning("Vectors of %s could not be stored: %s", self._name, error)
            embedded = [(passage, vectors[passage.text]) for passage in remaining]
            await self._run_locked(self._table.set_vectors, embedded)
        return True

    async def _run_locked(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Calls `work` in a worker thread, while nothing else uses the table."""

        def locked() -> Result:
            with self._thread_lock:
                return work(*args, **kwargs)

        async with self._queue_lock:
            return await asyncio.to_thread(locked)


def rank_once(entries: Iterable[Entry[T]], query: Query[T], style: Style = PROSE) -> Ranking[T]:
    """A ranking by keywords alone, with no index kept."""
    table: PassageTable[T] = PassageTable()
    table.put(entries)
    return rank(table, query, None, style)


def _entry_batches(entries: Sequence[Entry[T]]) -> Iterator[Sequence[Entry[T]]]:
    """Batches that are bounded in text as well as in entries, since one entry may be a thousand times another."""
    start = characters = 0
    for end, entry in enumerate(entries, 1):
        characters += sum(map(len, entry.keywords or entry.passages))
        if end - start == _ENTRIES_PER_PUT or characters >= _CHARACTERS_PER_PUT or end == len(entries):
            yield entries[start:end]
            start, characters = end, 0


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
