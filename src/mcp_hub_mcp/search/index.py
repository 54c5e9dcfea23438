"""A corpus that can be searched and changed at the same time, while its vectors arrive in the background."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, Self, TypeVar

import numpy as np

from mcp_hub_mcp.errors import BusyError, ExpectedError
from mcp_hub_mcp.runtime.background import wait_for_first
from mcp_hub_mcp.search.embedding.embedder import Embedder
from mcp_hub_mcp.search.embedding.vectors import VectorStore, digest_of
from mcp_hub_mcp.search.ranking import Query, Ranking, rank
from mcp_hub_mcp.search.scoring import PROSE, Meaning, Style
from mcp_hub_mcp.search.table import Entry, Gap, Table
from mcp_hub_mcp.search.text import keywords_of

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
A = TypeVar("A")

# Work comes in steps, so that a search waits for one step at most.
_ENTRIES_A_STEP, _LOADS_A_STEP, _TEXTS_A_STEP = 100, 1000, 64
_CHARACTERS_A_STEP = 200_000
_SEARCH_SECONDS = 30  # how long a search waits for its turn
_LOG_SECONDS = 10


class Index(Generic[T]):
    """One corpus, searchable by keywords and by meaning.

    `name` is for the log and `/ready`. Without a `store`, vectors are kept in the cache folder.
    """

    def __init__(
        self, embedder: Embedder, name: str, *, style: Style = PROSE, store: VectorStore | None = None
    ) -> None:
        self._embedder, self._name, self._style = embedder, name, style
        self._store = embedder.cache if store is None else store
        self._table: Table[T] = Table()
        # Callers queue on the first, so that they hold no thread while they wait. The second is for the
        # thread of a cancelled call, which runs on.
        self._turn, self._lock = asyncio.Lock(), threading.Lock()
        self._task: asyncio.Task[None] | None = None
        self._resting = asyncio.Event()  # no embedding is under way: it is done, or waits for a restart
        self._resting.set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def close(self) -> None:
        """Ends the background work. Searches still answer."""
        self._closed = True
        self._resting.set()
        if self._task:
            self._task.cancel()

    async def aclose(self) -> None:
        """As `close`, and waits until the work has ended."""
        self.close()
        if self._task:
            await asyncio.wait([self._task])

    @property
    def progress(self) -> tuple[int, int]:
        """Passages with a vector, and all passages."""
        return self._table.done, self._table.total

    @property
    def indexing(self) -> bool:
        """True until the vectors are all there, or the model is off, or it or the indexing has failed."""
        state = self._embedder.status.state
        return state == "loading" or (state == "ready" and not self._resting.is_set())

    async def settled(self) -> None:
        """Waits while `indexing`."""
        while self.indexing:
            await self._embedder.until("ready", "failed", "off")
            await wait_for_first([self._resting.wait, partial(self._embedder.until, "failed", "off")])

    def knows(self, word: str) -> bool:
        """Whether keyword search has met the word. Safe in any thread."""
        return self._table.keywords.knows(word)

    async def put(self, entries: Sequence[Entry[T]], *, wait: bool = False) -> None:
        """Adds or replaces entries. With `wait` they are embedded on return, if the model is ready."""
        try:
            for step in _entry_steps(entries):
                await self._in_turn(self._table.put, step)
            if self._embedder.status.state == "ready":
                gaps = await self._in_turn(self._table.gaps, (entry.key for entry in entries))
                gaps = await self._load(gaps)
                if wait:
                    await self._embed(gaps, background=False)
        finally:
            if self._incomplete and not self._closed and (self._task is None or self._task.done()):
                self._resting.clear()
                self._task = self._embedder.background.keep_running(f"indexing {self._name}", self._catch_up)

    async def remove(self, keys: Iterable[Hashable]) -> None:
        await self._in_turn(self._table.remove, list(keys))

    async def search(self, query: Query[T]) -> Ranking[T]:
        done, total = self.progress
        meaning = await self._meaning_of(query) if done else None
        try:
            async with asyncio.timeout(_SEARCH_SECONDS):
                ranking = await self._in_turn(
                    lambda table: rank(table, query, meaning, self._style), self._table
                )
        except TimeoutError:
            raise BusyError("This server is busy with other searches. Try again in a moment.") from None
        return replace(ranking, notice=self._notice(done, total, by_meaning=meaning is not None))

    @property
    def _incomplete(self) -> bool:
        return self._table.done < self._table.total and self._embedder.status.state != "off"

    async def _meaning_of(self, query: Query[T]) -> Meaning | None:
        # The text is read twice: as written, and as its needs or its bare keywords, free of phrasing.
        rereads = self._style.rereads and not query.needs
        bare = " ".join(await asyncio.to_thread(keywords_of, query.text)) if rereads else ""
        readings = list(dict.fromkeys((query.text, query.context or bare or query.text)))
        vectors = await self._embedder.embed([*readings, *query.needs])
        if vectors is None or self._embedder.scale is None:
            return None
        both = vectors[0] + vectors[len(readings) - 1] * np.float32(1 / 3 if query.context else 1)
        return Meaning(
            np.vstack([both / np.linalg.norm(both), vectors[len(readings) :]]), self._embedder.scale
        )

    def _notice(self, done: int, total: int, *, by_meaning: bool) -> str | None:
        match self._embedder.status.state:
            case "off":
                return "Ranked by keywords only: search by meaning is turned off."
            case "loading":
                return "Ranked by keywords only: the embedding model is still loading."
            case "failed" if self._embedder.identity:
                return "Ranked by keywords only: the embedding model stopped answering. The log says why."
            case "failed":
                return "Ranked by keywords only: the embedding model could not be loaded. The log says why."
        if done and not by_meaning:
            return "Ranked by keywords only: the embedding model did not answer in time."
        if done < total:
            return (
                f"Ranked partly by keywords only: {done:,} of {total:,} texts are indexed by meaning so far."
            )
        return None

    async def _catch_up(self) -> None:
        self._resting.clear()
        try:
            await self._fill_gaps()
        finally:
            self._resting.set()

    async def _fill_gaps(self) -> None:
        started = logged = time.monotonic()
        while self._incomplete:
            if (await self._embedder.until("ready", "off")).state == "off":
                return
            gaps = await self._load(await self._in_turn(self._table.gaps, None))
            for step in _steps(gaps, _TEXTS_A_STEP):
                # Meanwhile an entry may have gone, or another process may have stored its vectors.
                missing = await self._load(await self._in_turn(self._table.still_open, step))
                if not await self._embed(missing, background=True):
                    break
                if time.monotonic() - logged > _LOG_SECONDS:
                    logger.info("Indexing %s by meaning: %d of %d texts", self._name, *self.progress)
                    logged = time.monotonic()
        level = logging.DEBUG if logged == started else logging.INFO
        logger.log(level, "Indexed %s by meaning: %d texts", self._name, self._table.done)

    async def _load(self, gaps: Sequence[Gap]) -> list[Gap]:
        """Fills what the store has, and returns the rest."""
        assert self._embedder.scale
        size = self._embedder.scale.background.nbytes
        missing: list[Gap] = []
        for step in _steps(gaps, _LOADS_A_STEP):
            digests = [digest_of(gap.text) for gap in step]
            try:
                stored = await self._store.load(self._embedder.identity, digests)
            except ExpectedError as error:
                logger.warning("Stored vectors of %s could not be read: %s", self._name, error)
                stored = {}
            pairs = [(gap, stored.get(digest, b"")) for gap, digest in zip(step, digests, strict=True)]
            missing += (gap for gap, vector in pairs if len(vector) != size)
            found = ((gap, np.frombuffer(vector, "<f4")) for gap, vector in pairs if len(vector) == size)
            await self._in_turn(self._table.fill, found)
        return missing

    async def _embed(self, gaps: Sequence[Gap], background: bool) -> bool:
        """False if the model stopped on the way."""
        vectors = {}
        for text in dict.fromkeys(gap.text for gap in gaps):
            if (answer := await self._embedder.embed([text], background=background)) is None:
                return False
            vectors[text] = answer[0]
        # Only for entries that are still there, so that a deleted text leaves no vector behind.
        if gaps := await self._in_turn(self._table.still_open, gaps):
            try:
                rows = {digest_of(gap.text): vectors[gap.text].tobytes() for gap in gaps}
                await self._store.save(self._embedder.identity, rows)
            except ExpectedError as error:
                logger.warning("Vectors of %s could not be stored: %s", self._name, error)
            await self._in_turn(self._table.fill, [(gap, vectors[gap.text]) for gap in gaps])
        return True

    async def _in_turn(self, work: Callable[[R], A], argument: R) -> A:
        def locked() -> A:
            with self._lock:
                return work(argument)

        async with self._turn:
            return await asyncio.to_thread(locked)


def rank_once(entries: Iterable[Entry[T]], query: Query[T], style: Style = PROSE) -> Ranking[T]:
    """A ranking by keywords alone, with no index kept."""
    table: Table[T] = Table()
    table.put(entries)
    return rank(table, query, None, style)


def _entry_steps(entries: Sequence[Entry[T]]) -> Iterator[Sequence[Entry[T]]]:
    """Steps that are bounded in text as well as in entries, since one entry may be a thousand times another."""
    start = characters = 0
    for end, entry in enumerate(entries, 1):
        characters += sum(map(len, entry.keywords or entry.passages))
        if end - start == _ENTRIES_A_STEP or characters >= _CHARACTERS_A_STEP or end == len(entries):
            yield entries[start:end]
            start, characters = end, 0


def _steps(items: Sequence[R], size: int) -> Iterator[Sequence[R]]:
    return (items[start : start + size] for start in range(0, len(items), size))
