"""Background tasks that cannot die unnoticed: a crash is logged, shown in `/ready`, and restarted if asked.

    async with Background() as background:
        background.keep_running("catalog refresh", mirror.run)
        background.start("relayed message", partial(deliver, body))

A name says what kind of work it is. `/ready` shows it to anyone, so it holds no user's data.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Self

logger = logging.getLogger(__name__)

Work = Callable[[], Awaitable[object]]

# The pause before a restart doubles with each crash, from the first of these to the second.
_MIN_PAUSE_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 30.0
_CLEANUP_SECONDS = 5  # how long a cancelled task may take before it is cancelled once more
_CRASH_REPORT_SECONDS = 60  # longer than any pause, so that a task which keeps crashing stays reported

_open_groups: set["Background"] = set()


class Background:
    """A task group for the lifetime of a service. One task's crash spares the others, and leaving cancels all."""

    def __init__(self) -> None:
        self._group = asyncio.TaskGroup()
        self._tasks: set[asyncio.Task[None]] = set()
        self._crashed_at: dict[str, float] = {}
        self._closing = False

    async def __aenter__(self) -> Self:
        await self._group.__aenter__()
        _open_groups.add(self)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._closing = True
        _open_groups.discard(self)
        try:
            # Cancel until none is left: Python 3.11's `wait_for`, which libraries use, can swallow a cancellation.
            while running := [task for task in self._tasks if task.cancel()]:
                await asyncio.wait(running, timeout=_CLEANUP_SECONDS)
        finally:
            # The group is not told of the body's exception, which it would wrap in an ExceptionGroup.
            await self._group.__aexit__(None, None, None)

    def start(self, name: str, work: Work) -> asyncio.Task[None]:
        """Runs `work()` once. The task may be awaited or cancelled, and never raises what `work` did."""
        return self._spawn(name, work, restart=False)

    def keep_running(self, name: str, work: Work) -> asyncio.Task[None]:
        """As `start`, but after each crash `work()` is called again, with a growing pause, until it returns."""
        return self._spawn(name, work, restart=True)

    def _spawn(self, name: str, work: Work, *, restart: bool) -> asyncio.Task[None]:
        if self._closing:  # a call that outlived the shutdown: its task is cancelled, as the others were
            task = asyncio.create_task(asyncio.sleep(0), name=name)
            task.cancel()
            return task
        task = self._group.create_task(self._supervise(name, work, restart), name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _supervise(self, name: str, work: Work, restart: bool) -> None:
        pause = _MIN_PAUSE_SECONDS
        while True:
            started = time.monotonic()
            try:
                await work()
                return
            except Exception:
                self._crashed_at[name] = time.monotonic()
                if not restart or self._closing:
                    logger.exception("The background task '%s' crashed.", name)
                    return
                if time.monotonic() - started > _CRASH_REPORT_SECONDS:
                    pause = _MIN_PAUSE_SECONDS
                logger.exception("The background task '%s' crashed, and restarts in %g s.", name, pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)


def crashed_tasks() -> list[str]:
    """The names of this process's background tasks that crashed within the last minute."""
    since = time.monotonic() - _CRASH_REPORT_SECONDS
    names: set[str] = set()
    for group in _open_groups:
        names.update(name for name, crashed_at in group._crashed_at.items() if crashed_at > since)
    return sorted(names)


async def wait_for_first(waits: Iterable[Work], seconds: float | None = None) -> None:
    """Waits until one of `waits` returns or `seconds` have passed, and cancels the rest."""

    async def run(wait: Work) -> None:
        await wait()

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run(wait)) for wait in waits]
        await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
