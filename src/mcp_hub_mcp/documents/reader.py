"""Gets a file's outcome from the cache, or else from a worker. Workers run only while there is work."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack
from importlib.util import find_spec
from pathlib import Path

from mcp_hub_mcp.documents.cache import Cache, unpacked
from mcp_hub_mcp.documents.folder import File
from mcp_hub_mcp.documents.model import Outcome, Skipped
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.child import Child, spawn

logger = logging.getLogger(__name__)

PARSE_SECONDS = 60
_START_SECONDS = 60
_PARSERS = (
    *("bs4", "chardet", "lxml", "mammoth", "markdown_it", "markdownify"),
    *("openpyxl", "pptx", "pypdfium2", "w3lib"),
)


def require_parsers() -> None:
    """Raises as an import would, without the cost of one: only the worker uses them."""
    for name in _PARSERS:
        if not find_spec(name):
            raise ModuleNotFoundError(name=name)


class Reader:
    """Turns files into outcomes, and owns the worker processes."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._idle: list[tuple[Child, AsyncExitStack]] = []
        self._ending: list[asyncio.Task[None]] = []

    async def read(self, root: Path, file: File) -> Outcome:
        if kept := await asyncio.to_thread(self._cache.load, file):
            return kept
        logger.debug("Parsing %r", file.path)
        try:
            outcome = await asyncio.to_thread(unpacked, await self._parse(root, file))
        except TimeoutError:
            return Skipped(f"parsing it took more than {PARSE_SECONDS} seconds", lasting=False)
        except OSError as error:
            return Skipped(f"the parser could not be started: {error.strerror}", lasting=False)
        except OperatorError as error:
            logger.debug("The parser failed: %s", error)
            return Skipped("the parser crashed on it, or ran out of memory", lasting=False)
        if not isinstance(outcome, Skipped) or outcome.lasting:
            await asyncio.to_thread(self._cache.save, file, outcome)
        return outcome

    async def rest(self) -> None:
        """Ends the idle workers, which gives their memory back."""
        # As tasks, so that if this call is cancelled the next one still sees them to their end.
        self._ending += [asyncio.create_task(lifetime.aclose()) for _, lifetime in self._idle]
        self._idle.clear()
        if self._ending:
            await asyncio.wait(self._ending)
            ended, self._ending = self._ending, []
            for task in ended:
                task.result()  # so that a failure is raised here, and not lost

    async def _parse(self, root: Path, file: File) -> bytes:
        worker, lifetime = self._idle.pop() if self._idle else (None, AsyncExitStack())
        async with lifetime:  # ends the worker, unless it answers
            if worker is None:
                starting = spawn("documents.worker", str(PARSE_SECONDS))
                worker = await lifetime.enter_async_context(starting)
                async with asyncio.timeout(_START_SECONDS):
                    await worker.receive()
            worker.send(json.dumps([str(root), file.path]).encode())
            async with asyncio.timeout(PARSE_SECONDS):
                answer = await worker.receive()
            self._idle.append((worker, lifetime.pop_all()))
        return answer
