"""Running work in a transaction of whichever database is configured, off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, Self, TypeVar

from mcp_hub_mcp.errors import missing_extra
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage.database import Database, Transaction
from mcp_hub_mcp.storage.sqlite import SQLite

P = ParamSpec("P")
R = TypeVar("R")

Work = Callable[Concatenate[Transaction, P], R]

_READERS = 4


class Store:
    """The work is a function of `reads` or `writes`: `await store.write(writes.delete, owner, key)`."""

    def __init__(self, settings: Settings) -> None:
        self._database = _database_of(settings)
        self.place = self._database.place
        # Threads of its own, so that waiting for a busy database holds up no other toolset.
        self._readers = ThreadPoolExecutor(_READERS, "memory-read")
        self._writers = ThreadPoolExecutor(self._database.writers, "memory-write")
        self._preparing, self._prepared = threading.Lock(), False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for threads in (self._writers, self._readers):
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)
        self._database.close()

    async def read(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        done = self._readers.submit(self._run, lambda it: work(it, *args, **kwargs), write=False)
        return await asyncio.wrap_future(done)

    async def write(self, work: Work[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        done = self._writers.submit(self._run, lambda it: work(it, *args, **kwargs), write=True)
        return await asyncio.wrap_future(done)

    async def scrub(self) -> None:
        await asyncio.wrap_future(self._writers.submit(self._database.scrub))

    def _run(self, work: Callable[[Transaction], R], *, write: bool) -> R:
        with self._preparing:  # on first use, since a database server may come up after this one
            if not self._prepared:
                self._database.prepare()
                self._prepared = True
        with self._database.transaction(write=write) as transaction:
            return work(transaction)


def _database_of(settings: Settings) -> Database:
    if settings.database_url is None:
        return SQLite(settings.memory_dir)
    with missing_extra("postgres", "MCP_HUB_DATABASE_URL"):
        from mcp_hub_mcp.storage.postgres import Postgres
    return Postgres(settings.database_url.get_secret_value(), settings.ca_file)
