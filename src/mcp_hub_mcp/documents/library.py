"""The folder's documents, kept in step with it. They are served from RAM, so no argument is used as a path."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from mcp_hub_mcp.documents.cache import ParseCache
from mcp_hub_mcp.documents.folder import File, FolderListing, list_folder
from mcp_hub_mcp.documents.model import Document, ParseOutcome, Skipped
from mcp_hub_mcp.documents.reader import ParserPool
from mcp_hub_mcp.documents.search import DocumentSearch
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.search import Embedder

logger = logging.getLogger(__name__)

# The pause between two listings, in seconds. A large or distant folder is listed less often, so that listing
# takes at most these shares of a core and of the time.
_SHORTEST_PAUSE = 1
_LONGEST_PAUSE = 60
_CPU_SHARE = 0.02
_TIME_SHARE = 0.3

_FIRST_READ_WAIT_SECONDS = 8  # how long after the start a call still waits for the first reading
# Files are parsed one at a time, but the next one does not wait for one that takes longer than this.
_SLOW_SECONDS = 2
_MAX_WORKERS = 3
_RETRY_SECONDS = 900  # before a file that could not be read is tried again


class _Changes(NamedTuple):
    """How a new listing of the folder differs from what has been read."""

    listing: FolderListing
    to_read: list[str]  # new or changed. The smallest is last, and is read first
    gone: set[str]
    pause: float  # seconds until the next listing


class _Job(NamedTuple):
    """A file to be parsed, under the name by which it is cited."""

    source: str
    file: File


_Jobs = dict[asyncio.Task[ParseOutcome], _Job]  # the files being parsed


class Library:
    """The documents of one folder, and the background task that follows its changes."""

    def __init__(self, folder: Path, embedder: Embedder, cache_dir: Path) -> None:
        self.folder = folder.absolute()
        self.search = DocumentSearch(embedder)
        self.documents: dict[str, Document] = {}
        self.skipped: dict[str, Skipped] = {}
        self.ignored: dict[str, Message] = {}  # hidden files and the like, each with the reason
        self.failed = False  # a fault of ours stopped the last update, so the documents may be out of date
        self.reading = True  # some files are new or changed, and not read yet
        self._folder_outage = Outage(logger, "The documents are picked up as soon as they can be read.")
        self._cache_dir = cache_dir
        self._cache = ParseCache(cache_dir, self.folder)
        self._parsers = ParserPool(self._cache)
        self._last_read: dict[str, File] = {}  # as each was when it was last read
        self._retry_at: dict[str, float] = {}
        self._logged_counts: tuple[int, int, int] | None = None
        self._read_once = asyncio.Event()
        self._background = Background()

    async def __aenter__(self) -> Self:
        self._wait_deadline = time.monotonic() + _FIRST_READ_WAIT_SECONDS
        await self._parsers.__aenter__()
        await self._background.__aenter__()
        self._background.keep_running("reading the documents", self._watch_folder)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__(*exc_info)
        await self._parsers.__aexit__(*exc_info)
        await self.search.aclose()

    @property
    def folder_error(self) -> Message | None:
        """Why the folder itself cannot be read."""
        failure = self._folder_outage.failure
        return failure.message if failure else None

    async def wait_until_loaded(self, *, indefinitely: bool = False) -> None:
        """Waits for the first reading of the folder, and raises `OperatorError` if there is nothing to answer from.

        Unless told otherwise it waits only during the first seconds after start-up. That is enough for a client
        which starts the server and asks at once to get a full answer.
        """
        seconds = None if indefinitely else self._wait_deadline - time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._read_once.wait()
        if reason := self.folder_error:
            raise OperatorError(reason)
        if self.failed and (indefinitely or not self.documents):
            raise OperatorError("documents.fault")

    async def _watch_folder(self) -> None:
        while True:
            try:
                pause = await self._update()
                await self._parsers.stop_idle_workers()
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
                changes = await asyncio.to_thread(self._find_changes, set(jobs.values()))
                self.reading = self.reading or bool(changes.to_read or changes.gone)
                if await self._catch_up(changes, group, jobs):
                    break
        if self.reading and not self.folder_error:
            await asyncio.to_thread(self._cache.keep_only, changes.listing.files.values())
            counts = len(self.documents), self.search.progress[1], len(self.skipped)
            if counts != self._logged_counts:  # the log itself may be in the folder, and count as a change
                logger.info("Documents in %s: %d indexed in %d chunks, %d skipped", self.folder, *counts)
                self._logged_counts = counts
        return changes.pause

    def _find_changes(self, running: set[_Job]) -> _Changes:
        """Lists the folder and compares. It blocks, and runs in a thread."""
        started, cpu_started = time.monotonic(), time.thread_time()
        try:
            listing = list_folder(self.folder, self._cache_dir)
        except OperatorError as error:
            self._folder_outage.note(error)
            listing = FolderListing(self.folder)
        else:
            if self.folder_error:
                self.reading = True
            self._folder_outage.end()
        for source in sorted(listing.ignored.keys() - self.ignored.keys()):
            logger.info("Ignored %s: %s.", source, listing.ignored[source])
        self.ignored = listing.ignored
        files, now = listing.files, time.monotonic()
        to_read = [
            source
            for source, file in files.items()
            if (self._last_read.get(source) != file or self._retry_at.get(source, now) < now)
            and (source, file) not in running
        ]
        to_read.sort(key=lambda source: files[source].size, reverse=True)
        gone = {*self.documents, *self.skipped} - files.keys() - listing.refused.keys()
        cpu_seconds, wall_seconds = time.thread_time() - cpu_started, now - started
        pause = max(cpu_seconds / _CPU_SHARE, wall_seconds / _TIME_SHARE, _SHORTEST_PAUSE)
        return _Changes(listing, to_read, gone, min(pause, _LONGEST_PAUSE))

    async def _catch_up(self, changes: _Changes, group: asyncio.TaskGroup, jobs: _Jobs) -> bool:
        """Applies the changes, and returns whether all are done.

        It stops early when it is time to list the folder again, so that a deletion need not wait for slow files.
        """
        listing, to_read, gone, pause = changes
        deadline = time.monotonic() + pause
        for task, job in list(jobs.items()):
            if listing.files.get(job.source) != job.file:
                task.cancel()
                del jobs[task]
        for source in (*gone, *listing.refused):
            self._last_read.pop(source, None)
            await self._record(source, listing.refused.get(source))
        while to_read or jobs:
            if to_read and len(jobs) < _MAX_WORKERS:
                source = to_read.pop()
                job = _Job(source, listing.files[source])
                jobs[group.create_task(self._read(listing.root, job.file))] = job
            done, _ = await asyncio.wait(jobs, timeout=_SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                source, file = jobs.pop(task)
                await self._record(source, task.result())
                self._last_read[source] = file
            if time.monotonic() > deadline:
                break
        return not (to_read or jobs)

    async def _read(self, root: Path, file: File) -> ParseOutcome:
        try:
            outcome = await self._parsers.read(root, file)
        except Exception:  # whatever one file brings about, the others are still read
            logger.exception("Reading %r failed", file.path)
            return Skipped(Message("skipped.fault"), lasting=False)
        return replace(outcome, modified=file.modified) if isinstance(outcome, Document) else outcome

    async def _record(self, source: str, outcome: ParseOutcome | None) -> None:
        """Makes an outcome the file's current state. None says that the file is gone."""
        if isinstance(outcome, Document):
            self.documents[source] = outcome
            await self.search.put(source, outcome)
        elif self.documents.pop(source, None):
            await self.search.put(source, None)
        before = self.skipped.pop(source, None)
        self._retry_at.pop(source, None)
        if isinstance(outcome, Skipped):
            self.skipped[source] = outcome
            if outcome != before:
                logger.warning("Skipped %s: %s.", source, outcome.reason)
            if not outcome.lasting:
                # The first time it may only have been locked by the program that was saving it.
                delay = _RETRY_SECONDS if before else _LONGEST_PAUSE
                self._retry_at[source] = time.monotonic() + delay
