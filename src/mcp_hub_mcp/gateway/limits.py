"""Limits on calls in flight, so that a slow server ties up only its own callers, and no user takes all of one."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from mcp_hub_mcp.errors import BusyError

CALLS_PER_SERVER = 64
CALLS_PER_USER = 16  # to one server
_WAIT_SECONDS = 5


class CallLimits:
    """Semaphores for the calls in flight to each server. No limit spans servers, since a slow one could fill it."""

    def __init__(self) -> None:
        # A semaphore lasts as long as a call holds it or waits for it.
        self._semaphores: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def place(self, owner: str, server: str) -> AsyncIterator[None]:
        """Counts one call against both limits. Raises `BusyError` if either stays full for some seconds."""
        users_own = await self._acquire((owner, server), CALLS_PER_USER, "forwarding.user_limit")
        try:
            servers_own = await self._acquire(server, CALLS_PER_SERVER, "forwarding.server_limit")
            try:
                yield
            finally:
                servers_own.release()
        finally:
            users_own.release()

    async def _acquire(self, key: Hashable, limit: int, busy_code: str) -> asyncio.Semaphore:
        semaphore = self._semaphores.setdefault(key, asyncio.Semaphore(limit))
        try:
            async with asyncio.timeout(_WAIT_SECONDS if semaphore.locked() else None):
                await semaphore.acquire()
        except TimeoutError:
            raise BusyError(busy_code, limit=limit) from None
        return semaphore
