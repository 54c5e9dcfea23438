"""A bounded thread pool for each kind of heavy work on untrusted input, so that it cannot starve other calls.

    _CHECKS = ThreadPool("checking a config")
    report = await _CHECKS.run(check, text, client)

A pool bounds how many threads one kind of work can take, how much of it may wait, and how long its caller waits.
Python cannot interrupt a thread, so the work itself must be bounded too: limit its input before it starts, and
call `check_deadline` in any loop that may still run long.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, ParamSpec, TypeVar

from mcp_hub_mcp.errors import BusyError

P = ParamSpec("P")
T = TypeVar("T")

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)

_LARGE_BYTES = 200_000  # JSON of this size, all in tiny values, takes about 20 ms to walk
_LARGE_RESULTS = ThreadPoolExecutor(1, "large results")


class ThreadPool:
    """A bounded thread pool for one kind of work. `activity` completes "This server is busy …".

    `max_jobs` counts running and waiting jobs, and `seconds` covers both the wait and the work. One thread is
    the default: Python code gains nothing from more, and each competes with the event loop for the GIL.
    """

    def __init__(self, activity: str, *, threads: int = 1, max_jobs: int = 64, seconds: float = 20) -> None:
        self._activity = activity
        self._max_jobs = max_jobs
        self._seconds = seconds
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=activity)
        self._jobs: set[Future[Any]] = set()

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """The result of `work(*args, **kwargs)`. Raises `BusyError` at a full queue or at the deadline."""
        if len(self._jobs) >= self._max_jobs:
            raise self._busy_error()
        context = copy_context()
        context.run(_deadline.set, time.monotonic() + self._seconds)
        job = self._executor.submit(context.run, partial(work, *args, **kwargs))
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)  # a job whose caller has left counts until it ends
        try:
            async with asyncio.timeout(self._seconds):
                return await asyncio.wrap_future(job)
        except TimeoutError:
            if job.cancel():  # it never got a thread
                raise self._busy_error() from None
            raise BusyError("runtime.pool_timeout", activity=self._activity, seconds=self._seconds) from None

    def _busy_error(self) -> BusyError:
        return BusyError("runtime.pool_full", activity=self._activity)


async def run_by_size(size: int, work: Callable[[], T]) -> T:
    """Runs `work` on a result of `size` bytes: at once if that is small, and otherwise in a thread.

    Unlike a `ThreadPool` it never turns work away, so the result of a tool that has already run is not lost.
    """
    if size < _LARGE_BYTES:
        return work()
    return await asyncio.wrap_future(_LARGE_RESULTS.submit(work))


def check_deadline() -> None:
    """Ends work in a pool once its caller has stopped waiting for it. Outside a pool it does nothing."""
    if time.monotonic() > _deadline.get():
        raise TimeoutError
