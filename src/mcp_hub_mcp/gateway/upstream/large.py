"""Bounds the memory that large messages take together. A small one never waits here."""

import asyncio
from contextlib import ExitStack
from weakref import WeakValueDictionary

LARGE_BYTES = 2**20
MAX_MESSAGE_BYTES = 16 * 2**20

_READ_AT_ONCE = 5
_READ_AT_ONCE_PER_SERVER = 2  # so that two slow ones still leave a place


class LargeMessages:
    """A few are read at once, and the others are left in their sockets. One at a time is parsed and worked on,
    since parsed JSON can take twenty times its bytes. Both last until the `memory` that was given is closed.
    """

    def __init__(self) -> None:
        self._reading = asyncio.Semaphore(_READ_AT_ONCE)
        self._reading_from: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._working = asyncio.Lock()

    async def wait_to_read(self, server: str, memory: ExitStack) -> None:
        servers_own = self._reading_from.setdefault(server, asyncio.Semaphore(_READ_AT_ONCE_PER_SERVER))
        for places in (servers_own, self._reading):
            await places.acquire()
            memory.callback(places.release)

    async def wait_to_parse(self, memory: ExitStack) -> None:
        await self._working.acquire()
        memory.callback(self._working.release)
