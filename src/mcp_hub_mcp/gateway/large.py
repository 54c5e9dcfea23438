"""Work on a server's message, kept off the event loop if the message is large."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_LARGE_BYTES = 100_000  # this many, all in tiny values, take about 10 ms to walk
# Not a `ThreadPool`, which turns work away when it is busy: the tool has run, so its result must not be lost.
_WORKER = ThreadPoolExecutor(1, "gateway results")


async def run_by_size(size: int, work: Callable[[], T]) -> T:
    if size < _LARGE_BYTES:
        return work()
    return await asyncio.wrap_future(_WORKER.submit(work))
