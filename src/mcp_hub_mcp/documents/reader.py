"""Has files parsed by worker processes, unless the cache has the result. Workers run only while there is work."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

from mcp_hub_mcp.documents.cache import ParseCache, deserialize
from mcp_hub_mcp.documents.folder import File
from mcp_hub_mcp.documents.model import ParseOutcome, Skipped
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.child import Child, spawn

logger = logging.getLogger(__name__)

PARSE_SECONDS = 60
_START_SECONDS = 60
_PARSERS = (
    *("anydoc", "bs4", "chardet", "lxml", "markdown_it", "markdownify"),
    *("openpyxl", "pptx", "pypdfium2", "w3lib"),
)


def require_parsers() -> None:
    """Raises `ModuleNotFoundError` if a parser is missing. It imports none, since only the worker uses them."""
    for name in _PARSERS:
        if not find_spec(name):
            raise ModuleNotFoundError(name=name)


class _Worker(NamedTuple):
    """A parser process, and the stack whose closing ends it."""

    process: Child
    lifetime: AsyncExitStack


class ParserPool:
    """Turns files into outcomes, and owns the worker processes."""

    def __init__(self, cache: ParseCache) -> None:
        self._cache = cache
        self._idle: list[_Worker] = []
        self._stopping: list[asyncio.Task[None]] = []
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        try:
            await self.stop_idle_workers()
        finally:
            await self._background.__aexit__(*exc_info)

    async def read(self, root: Path, file: File) -> ParseOutcome:
        """A file's outcome. One that will hold as long as the file is unchanged is cached."""
        if cached := await asyncio.to_thread(self._cache.load, file):
            return cached
        logger.debug("Parsing %r", file.path)
        try:
            outcome = await asyncio.to_thread(deserialize, await self._parse(root, file))
        except TimeoutError:
            return Skipped(Message("skipped.parser_timed_out", seconds=PARSE_SECONDS), lasting=False)
        except OSError as error:
            return Skipped(Message("skipped.parser_not_started", problem=error.strerror), lasting=False)
        except OperatorError as error:
            logger.debug("The parser failed: %s", error)
            return Skipped(Message("skipped.parser_crashed"), lasting=False)
        if not isinstance(outcome, Skipped) or outcome.lasting:
            await asyncio.to_thread(self._cache.save, file, outcome)
        return outcome

    async def stop_idle_workers(self) -> None:
        """Ends the idle workers, which gives their memory back."""
        # In the background, so that if this call is cancelled the next one still waits for them to end.
        for worker in self._idle:
            self._stopping.append(self._background.start("stopping a parser", worker.lifetime.aclose))
        self._idle.clear()
        if self._stopping:
            await asyncio.wait(self._stopping)
            self._stopping.clear()

    async def _parse(self, root: Path, file: File) -> bytes:
        """Has a worker parse the file. One that answers is kept for the next file, and any other is ended."""
        worker = self._idle.pop() if self._idle else await _start_worker()
        async with worker.lifetime:
            worker.process.send(json.dumps([str(root), file.path]).encode())
            async with asyncio.timeout(PARSE_SECONDS):
                answer = await worker.process.receive()
            self._idle.append(_Worker(worker.process, worker.lifetime.pop_all()))
        return answer


async def _start_worker() -> _Worker:
    async with AsyncExitStack() as lifetime:
        process = await lifetime.enter_async_context(spawn("documents.worker", str(PARSE_SECONDS)))
        async with asyncio.timeout(_START_SECONDS):
            await process.receive()  # the empty frame that says it is up
        return _Worker(process, lifetime.pop_all())
