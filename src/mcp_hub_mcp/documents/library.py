"""The folder's documents, kept in step with it. Answers come from memory: no caller's text becomes a path."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from mcp_hub_mcp.documents.cache import Cache
from mcp_hub_mcp.documents.folder import File, Listing, list_folder
from mcp_hub_mcp.documents.model import Document, Outcome, Skipped
from mcp_hub_mcp.documents.reader import Reader
from mcp_hub_mcp.documents.search import Finder
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.search import Embedder

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 60  # seconds between two listings
_CPU_SHARE, _TIME_SHARE = 0.02, 0.3  # what listing may take: a large or distant folder is listed less often
_PATIENCE_SECONDS = 8  # how long after the start a call still waits for the first reading
# Files are parsed one at a time, but the next one does not wait for one that takes longer than this.
_SLOW_SECONDS, _MOST_WORKERS = 2, 3
_RETRY_SECONDS = 900  # before a file that could not be read is tried again


class _Changes(NamedTuple):
    listing: Listing
    due: list[str]  # new or changed, smallest last
    gone: set[str]
    pause: float


class _Job(NamedTuple):
    source: str
    file: File


_Jobs = dict[asyncio.Task[Outcome], _Job]  # the files being parsed


class Library:
    """The documents of one folder, and the background task that follows its changes."""

    def __init__(self, folder: Path, embedder: Embedder, cache_dir: Path) -> None:
        self.folder = folder.absolute()
        self.finder = Finder(embedder)
        self.documents: dict[str, Document] = {}
        self.skipped: dict[str, Skipped] = {}
        self.ignored: dict[str, str] = {}  # hidden files and the like, each with the reason
        self.failed = False  # a fault of ours stopped the last update, so the documents may be out of date
        self.problem: str | None = None  # why the folder itself cannot be read
        self.reading = True  # some files are new or changed, and not read yet
        self._cache_dir = cache_dir
        self._cache = Cache(cache_dir, self.folder)
        self._reader = Reader(self._cache)
        self._known: dict[str, File] = {}  # as each was when it was last read
        self._retry_at: dict[str, float] = {}
        self._logged_counts: tuple[int, int, int] | None = None
        self._read_once = asyncio.Event()
        self._background = Background()

    async def __aenter__(self) -> Self:
        self._impatient_at = time.monotonic() + _PATIENCE_SECONDS
        await self._background.__aenter__()
        self._background.keep_running("reading the documents", self._follow)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__(*exc_info)
        await self._reader.rest()
        await self.finder.aclose()

    async def consult(self, *, patient: bool = False) -> None:
        """Comes before an answer, so that a client which starts the server and asks at once gets a full one."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if patient else self._impatient_at - time.monotonic()):
                await self._read_once.wait()
        if self.problem:
            raise OperatorError(self.problem)
        if self.failed and (patient or not self.documents):
            raise OperatorError(
                "The documents could not be read, by a fault in this server. Its log says why."
            )

    async def _follow(self) -> None:
        while True:
            try:
                pause = await self._update()
                await self._reader.rest()
            except Exception:
                self.failed = True
                raise
            else:
                self.failed = False
            finally:
                self.reading = False
                self._read_once.set()
            await asyncio.sleep(pause)

    async def _update(self) -> float:
        """Reads whatever has changed, and returns how long to wait before looking again."""
        jobs: _Jobs = {}
        async with asyncio.TaskGroup() as group:
            while True:
                changes = await asyncio.to_thread(self._changes, set(jobs.values()))
                self.reading = self.reading or bool(changes.due or changes.gone)
                if await self._catch_up(changes, group, jobs):
                    break
        if self.reading and not self.problem:
            await asyncio.to_thread(self._cache.keep_only, changes.listing.files.values())
            counts = len(self.documents), self.finder.progress[1], len(self.skipped)
            if counts != self._logged_counts:  # the log itself may be in the folder, and count as a change
                logger.info("Documents in %s: %d indexed in %d chunks, %d skipped", self.folder, *counts)
                self._logged_counts = counts
        return changes.pause

    def _changes(self, running: set[_Job]) -> _Changes:
        started, cpu = time.monotonic(), time.thread_time()
        try:
            listing = list_folder(self.folder, self._cache_dir)
        except OperatorError as error:
            if str(error) != self.problem:
                logger.warning("%s It is picked up as soon as it can be read.", error)
            listing, self.problem = Listing(self.folder), str(error)
        else:
            if self.problem:
                self.reading, self.problem = True, None
        for source in sorted(listing.ignored.keys() - self.ignored.keys()):
            logger.info("Ignored %s: %s.", source, listing.ignored[source])
        self.ignored = listing.ignored
        files, now = listing.files, time.monotonic()
        due = [
            source
            for source, file in files.items()
            if (self._known.get(source) != file or self._retry_at.get(source, now) < now)
            and (source, file) not in running
        ]
        due.sort(key=lambda source: files[source].size, reverse=True)
        gone = {*self.documents, *self.skipped} - files.keys() - listing.refused.keys()
        pause = max((time.thread_time() - cpu) / _CPU_SHARE, (now - started) / _TIME_SHARE, _SHORTEST_PAUSE)
        return _Changes(listing, due, gone, min(pause, _LONGEST_PAUSE))

    async def _catch_up(self, changes: _Changes, group: asyncio.TaskGroup, jobs: _Jobs) -> bool:
        """False if it is time to list the folder again first, so that a deletion need not wait."""
        listing, due, gone, pause = changes
        deadline = time.monotonic() + pause
        for task, job in list(jobs.items()):
            if listing.files.get(job.source) != job.file:
                task.cancel()
                del jobs[task]
        for source in (*gone, *listing.refused):
            self._known.pop(source, None)
            await self._record(source, listing.refused.get(source))
        while due or jobs:
            if due and len(jobs) < _MOST_WORKERS:
                job = _Job(source := due.pop(), listing.files[source])
                jobs[group.create_task(self._read(listing.root, job.file))] = job
            done, _ = await asyncio.wait(jobs, timeout=_SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                source, file = jobs.pop(task)
                await self._record(source, task.result())
                self._known[source] = file
            if time.monotonic() > deadline:
                break
        return not (due or jobs)

    async def _read(self, root: Path, file: File) -> Outcome:
        try:
            outcome = await self._reader.read(root, file)
        except Exception:  # whatever one file brings about, the others are still read
            logger.exception("Reading %r failed", file.path)
            return Skipped("reading it met a fault in this server, which is in the log", lasting=False)
        return replace(outcome, modified=file.modified) if isinstance(outcome, Document) else outcome

    async def _record(self, source: str, outcome: Outcome | None) -> None:
        if isinstance(outcome, Document):
            self.documents[source] = outcome
            await self.finder.put(source, outcome)
        elif self.documents.pop(source, None):
            await self.finder.put(source, None)
        before = self.skipped.pop(source, None)
        self._retry_at.pop(source, None)
        if isinstance(outcome, Skipped):
            self.skipped[source] = outcome
            if outcome != before:
                logger.warning("Skipped %s: %s.", source, outcome.reason)
            if not outcome.lasting:
                # The first time it may only have been locked by the program that was saving it.
                self._retry_at[source] = time.monotonic() + (_RETRY_SECONDS if before else _LONGEST_PAUSE)
