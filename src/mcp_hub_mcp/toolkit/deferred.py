"""A service that opens after its tools have been listed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from mcp_hub_mcp.runtime.background import wait_for_first

Service = TypeVar("Service")


@dataclass(frozen=True)
class Deferred(Generic[Service]):
    _is_wanted: asyncio.Event
    _opened: asyncio.Future[Service]

    async def get(self) -> Service:
        """Opens the service at once, if that has not begun, and waits for it."""
        self._is_wanted.set()
        return await asyncio.shield(self._opened)


@asynccontextmanager
async def deferred(
    opening: AbstractAsyncContextManager[Service], seconds: float
) -> AsyncIterator[Deferred[Service]]:
    """Enters `opening` after `seconds`, or when it is first wanted. If that fails, so does the block."""
    is_wanted, is_closing = asyncio.Event(), asyncio.Event()
    opened: asyncio.Future[Service] = asyncio.get_running_loop().create_future()

    async def keep_open() -> None:
        await wait_for_first([is_wanted.wait, is_closing.wait], seconds)
        if not is_closing.is_set():
            async with opening as service:
                opened.set_result(service)
                await is_closing.wait()

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_open())
            yield Deferred(is_wanted, opened)
            is_closing.set()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None  # so that an expected one is printed as one line
